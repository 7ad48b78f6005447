"""A plan as the user reads it: a diff with no secret in it."""

import difflib
import re
from collections.abc import Iterator

from agentwatchd.connect.files import Content
from agentwatchd.connect.plan import Plan

_HIDDEN = "<hidden>"
# The user's own keys may be on the lines around ours.
_SECRETS = (
    re.compile(r"""(Bearer )(?![${])[^\s"']+"""),
    re.compile(r"""(?i)((?:key|token|secret|password)["']?\s*[:=]\s*["'])(?:[^"'\\]|\\.)+"""),
)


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
