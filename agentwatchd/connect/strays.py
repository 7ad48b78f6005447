"""What an earlier `connect` left that the ledger does not know, as after the state directory was deleted."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from agentwatchd.connect.changes import AddItem, Change, SetKey, WriteFile, target
from agentwatchd.connect.documents import MISSING, Document
from agentwatchd.connect.files import read
from agentwatchd.connect.ledger import Applied, FileRecord, Ledger
from agentwatchd.connect.recipe import Site
from agentwatchd.connect.revision import digest
from agentwatchd.core.model.traits import SERVER_NAME


def find_strays(site: Site, ledger: Ledger, wanted: Sequence[Change]) -> list[Change]:
    """Our entries in the places that a recipe writes to, as they stand there.

    None, unless one of them names this state directory: the others would be another daemon's.
    """
    known = {target(change) for each in ledger.connections for change in each.changes}
    found: dict[object, Change] = {}
    for file in dict.fromkeys(change.file for change in wanted):
        for stray in _ours_in(file, site, [change for change in wanted if change.file == file]):
            if target(stray) not in known:
                found[target(stray)] = stray
    strays = list(found.values())
    traces = (stray.text if isinstance(stray, WriteFile) else stray.value for stray in strays)
    return strays if any(_names_our_files(trace, site) for trace in traces) else []


def record_strays(ledger: Ledger, strays: Sequence[Change]) -> None:
    """Write them into the ledger's files as ours, so that they are renewed or undone like any other."""
    for stray in strays:
        if isinstance(stray, WriteFile):
            ledger.files[stray.file] = FileRecord(original=None, digest=digest(stray.text), whole=True)
            continue
        record = ledger.files.setdefault(stray.file, FileRecord(original=None))
        record.digest = "unknown"  # So the text without our entries is worked out anew.
        record.applied.append(Applied(edit=stray))
        holders = (stray.keys[:depth] for depth in range(1, len(stray.keys) + isinstance(stray, AddItem)))
        record.created += [keys for keys in holders if keys not in record.created]


def unclaimed_settings(strays: Sequence[Change], wanted: Sequence[Change]) -> list[str]:
    """Plain settings beside the strays, of which nobody can tell any more whether the user had them."""
    files = {stray.file for stray in strays}
    return [
        f"{'.'.join(change.keys)} in {change.file}"
        for change in wanted
        if isinstance(change, SetKey) and change.file in files and SERVER_NAME not in change.keys
        if (content := read(change.file))
        and Document(change.file, content.text).get(change.keys) == change.value
    ]


def _ours_in(file: Path, site: Site, wanted: Sequence[Change]) -> Iterator[Change]:
    if (content := read(file)) is None:
        return
    if isinstance(whole := wanted[0], WriteFile):
        if SERVER_NAME in file.name or file.is_relative_to(site.state_dir) or content.text == whole.text:
            yield WriteFile(file, content.text, content.mode)
        return
    document = Document(file, content.text)
    for change in wanted:
        if isinstance(change, SetKey):
            if SERVER_NAME in change.keys and (held := document.get(change.keys)) is not MISSING:
                yield SetKey(file, change.keys, held)
        elif isinstance(change, AddItem):
            if SERVER_NAME in repr(change.value) and document.index(change.keys, change.value) is not None:
                yield change
            yield from _hooks_beside(change, document, site)


def _hooks_beside(change: AddItem, document: Document, site: Site) -> Iterator[AddItem]:
    """In every list of that table, since another release may have hooked other events."""
    table = document.get(change.keys[:-1])
    for key, items in table.items() if isinstance(table, dict) else ():
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and _names_our_files(item, site) and not _holds_others(item, site):
                yield AddItem(change.file, (*change.keys[:-1], key), item)


def _holds_others(group: dict[str, Any], site: Site) -> bool:
    """Whether the user has put a hook of their own into this group."""
    inner = (each for value in group.values() if isinstance(value, list) for each in value)
    return any(isinstance(each, dict) and not _names_our_files(each, site) for each in inner)


def _names_our_files(value: Any, site: Site) -> bool:
    if isinstance(value, dict | list):
        return any(
            _names_our_files(each, site) for each in (value.values() if isinstance(value, dict) else value)
        )
    folder = f"{site.forwarder.parent}/"
    in_a_command = shlex.quote(folder).strip("'")
    spellings = (folder, in_a_command, json.dumps(folder)[1:-1], json.dumps(in_a_command)[1:-1])
    return isinstance(value, str) and any(spelling in value for spelling in spellings)
