"""watchdog's own FSEvents observer on Linux: only its C module is replaced, by one that inotify feeds.

As FSEvents does, a stream covers the whole tree, names real paths, and says when its root is gone.
"""

import importlib.util
import os
import sys
import threading
from pathlib import Path

from watchdog import events
from watchdog.observers.inotify import InotifyObserver

from agentwatchd.sessions.files import watching

FLAGS = {"created": "is_created", "deleted": "is_removed", "modified": "is_modified", "moved": "is_renamed"}


class NativeEvent:
    def __init__(self, path, inode, flags, _id):
        self.path, self.inode, self._flags = path, inode, flags

    def __getattr__(self, flag):
        return flag in self._flags


class Stream(events.FileSystemEventHandler):
    tells_history = False  # FSEvents may report what happened just before the stream began.

    def __init__(self, paths, latency):
        self._root, self._stopped = os.path.realpath(paths[0]), threading.Event()

    def run(self, callback, started):
        self._callback = callback
        with InotifyObserver() as observer:
            observer.schedule(self, self._root, recursive=True)
            started()
            if self.tells_history:
                self.on_any_event(events.DirCreatedEvent(self._root))
            self._stopped.wait()

    def stop(self):
        self._stopped.set()

    def on_any_event(self, event):
        if event.event_type not in FLAGS or isinstance(event, events.DirModifiedEvent):
            return
        flags = {FLAGS[event.event_type], *["is_directory"] * event.is_directory}
        if event.src_path == self._root and "is_removed" in flags:
            flags = {"is_root_changed"}
        paths = [path for path in (event.src_path, event.dest_path) if path]
        try:
            inode = Path(paths[-1]).lstat().st_ino
        except FileNotFoundError:
            inode = 0
        if "is_created" in flags:  # APFS never uses a number twice, and watchdog relies on that.
            inode = object()
        self._callback(paths, [inode] * 2, [flags] * 2, [0] * 2)


def install(monkeypatch):
    monkeypatch.setitem(sys.modules, "_watchdog_fsevents", sys.modules[__name__])
    spec = importlib.util.find_spec("watchdog.observers.fsevents")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setattr(watching, "Observer", module.FSEventsObserver)
