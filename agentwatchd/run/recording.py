"""Standard input, for a command that may have to be given its prompt again."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_STDIN = 0


@contextmanager
def recorded_input(copy: Path) -> Iterator[int | None]:
    """Gives a process its standard input: that file, or until it exists ours, which is copied to it."""
    if copy.exists():
        source = os.open(copy, os.O_RDONLY)
    elif stat.S_ISCHR(os.fstat(_STDIN).st_mode):  # A terminal, or the null device.
        yield None
        return
    else:
        source, sink = os.pipe()
        copy.touch(0o600)
        threading.Thread(target=_pass_on, args=(sink, copy), daemon=True).start()
    try:
        yield source
    finally:
        os.close(source)


def _pass_on(sink: int, copy: Path) -> None:
    with suppress(OSError), os.fdopen(sink, "wb") as onward, copy.open("wb") as kept:
        while chunk := os.read(_STDIN, 65536):
            for each in (kept, onward):
                each.write(chunk)
                each.flush()
