"""Works out one file's next content from what it holds, what we did to it before and what is wanted now."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from agentwatchd.connect.changes import AddItem, Edit, SetKey, WriteFile, target
from agentwatchd.connect.documents import MISSING, Document, same
from agentwatchd.connect.files import Content
from agentwatchd.connect.ledger import Applied, FileRecord
from agentwatchd.core.model.traits import SERVER_NAME


@dataclass
class Revision:
    content: Content | None
    record: FileRecord | None = None
    kept: list[str] = field(default_factory=list)
    """Things of ours that stay because the user has changed them."""


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def revise_whole(
    file: Path, current: Content | None, record: FileRecord | None, wanted: WriteFile | None
) -> Revision:
    original = record.original if record else current
    if wanted:
        record = FileRecord(original=original, digest=digest(wanted.text), mode=wanted.mode, whole=True)
        return Revision(Content(wanted.text, wanted.mode), record)
    if current and record and digest(current.text) != record.digest:
        return Revision(current, kept=[str(file)])
    return Revision(original)


def revise_settings(
    file: Path,
    current: Content | None,
    record: FileRecord | None,
    wanted: Sequence[Edit],
    tokens: Iterable[str],
) -> Revision:
    record = record.model_copy(deep=True) if record and current else FileRecord(original=current)
    kept = _refresh_original(file, current, record) if current and record.digest else []
    if not wanted:
        return Revision(record.original, kept=kept)

    document = Document(file, current.text if current else "")
    targets = [target(edit) for edit in wanted]
    _undo(document, record, [each for each in record.applied if target(each.edit) not in targets])
    for edit in wanted:
        _apply(document, record, edit)

    text = document.text
    mode = current.mode if current else 0o644
    if any(token in text for token in tokens):
        mode &= ~0o077
    record.digest, record.mode = digest(text), mode
    return Revision(Content(text, mode), record)


def _refresh_original(file: Path, current: Content, record: FileRecord) -> list[str]:
    """Carry what the user has changed since our last write into `record.original`."""
    original, kept = record.original, []
    mode = original.mode if original and current.mode == record.mode else current.mode
    if digest(current.text) != record.digest:
        document = Document(file, current.text)
        kept = _undo(document, record.model_copy(deep=True), record.applied)
        if original or document.text.strip() not in ("", "{}"):
            record.original = Content(document.text, mode)
    elif original:
        record.original = Content(original.text, mode)
    return [f"{keys} in {file}" for keys in kept]


def _still_ours(document: Document, edit: Edit) -> bool:
    held = document.get(edit.keys)
    # An entry under our own name is ours even when the user has tuned it: it may hold the token.
    return held is not MISSING and (SERVER_NAME in edit.keys or same(held, edit.value))


def _apply(document: Document, record: FileRecord, edit: Edit) -> None:
    earlier = next((each for each in record.applied if target(each.edit) == target(edit)), None)
    applied = Applied(edit=edit)
    missing = document.missing(edit.keys)
    if isinstance(edit, AddItem):
        if document.index(edit.keys, edit.value) is not None:
            return
        document.append(edit.keys, edit.value)
    else:
        if same(document.get(edit.keys), edit.value):
            if earlier:
                earlier.edit = edit
            return
        if earlier and _still_ours(document, earlier.edit):
            applied.replaced = earlier.replaced
        elif not missing:
            applied.replaced = document.source(edit.keys)
        document.put(edit.keys, edit.value)
        missing = missing[:-1]
    record.applied = [each for each in record.applied if each is not earlier] + [applied]
    record.created += [keys for keys in missing if keys not in record.created]


def _undo(document: Document, record: FileRecord, unwanted: Sequence[Applied]) -> list[str]:
    """Take edits out of the document and the record. Returns the keys that the user has changed since."""
    kept = []
    for applied in reversed(unwanted):
        edit = applied.edit
        held = document.get(edit.keys)
        if isinstance(edit, SetKey):
            if not _still_ours(document, edit):
                kept += [] if held is MISSING else [".".join(edit.keys)]
            elif applied.replaced is None:
                document.remove(edit.keys[:-1], edit.keys[-1])
            else:
                document.restore(edit.keys, applied.replaced)
        elif (index := document.index(edit.keys, edit.value)) is not None:
            document.remove(edit.keys, index)
        elif held is not MISSING and SERVER_NAME in repr(held):
            kept.append(".".join(edit.keys))
    for keys in sorted(record.created, key=len, reverse=True):
        if unwanted and document.get(keys) in ({}, []):
            document.remove(keys[:-1], keys[-1])
    record.applied = [each for each in record.applied if each not in unwanted]
    record.created = [keys for keys in record.created if document.get(keys) is not MISSING]
    return kept
