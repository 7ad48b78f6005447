"""A plan as the user reads it: a summary, or a diff with no secret in it."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from agentwatchd.connect.changes import AddItem, Edit
from agentwatchd.connect.files import Content
from agentwatchd.connect.plan import Plan

_HIDDEN = "<hidden>"
# The user's own keys may be on the lines around ours.
_SECRETS = (
    re.compile(r"""(Bearer )(?![${])[^\s"']+"""),
    re.compile(r"""(?i)((?:key|token|secret|password)["']?\s*[:=]\s*["'])(?:[^"'\\]|\\.)+"""),
)


def summary(plan: Plan) -> Iterator[str]:
    """A line for each of the user's files, naming what it gets."""
    theirs = [each for each in plan.rewrites if not each.file.is_relative_to(plan.state_dir)]
    for rewrite in theirs:
        record = plan.ledger.files.get(rewrite.file)
        gets = _in_words([each.edit for each in record.applied]) if record else ""
        yield f"{rewrite.action} {short_path(rewrite.file)}{f': {gets}' if gets else ''}"
    if not theirs:
        yield f"change only the daemon's own files in {short_path(plan.state_dir)}"


def short_path(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def _in_words(edits: list[Edit]) -> str:
    hooks = [edit for edit in edits if isinstance(edit, AddItem) and edit.keys[0] == "hooks"]
    others = dict.fromkeys(".".join(edit.keys) for edit in edits if edit not in hooks)
    return ", ".join([*([f"{len(hooks)} hook{'s' * (len(hooks) != 1)}"] if hooks else []), *others])


def preview(plan: Plan) -> Iterator[str]:
    for rewrite in plan.rewrites:
        before, after, verb = rewrite.before, rewrite.after, rewrite.action
        mode = f" (mode {after.mode:04o})" if after and (not before or before.mode != after.mode) else ""
        yield f"{verb} {rewrite.file}{mode}"
        if rewrite.file.is_relative_to(plan.state_dir) or (rewrite.file in plan.ours and verb != "change"):
            continue
        for line in list(difflib.unified_diff(_lines(before), _lines(after), n=2, lineterm=""))[2:]:
            yield _hide(line, plan.tokens)


def _lines(content: Content | None) -> list[str]:
    return content.text.removeprefix("\ufeff").splitlines() if content else []


def _hide(line: str, tokens: set[str]) -> str:
    for pattern in _SECRETS:
        line = pattern.sub(rf"\1{_HIDDEN}", line)
    for token in tokens:
        line = line.replace(token, _HIDDEN)
    return line
