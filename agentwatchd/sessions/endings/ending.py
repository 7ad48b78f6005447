"""Which ending a closing message has.

The readings are tried from the safest to the boldest, since a wrong nudge is worse than a missed one: what is
asked of the person comes before what the agent says that it will do, unless the agent says that last.
"""

from agentwatchd.core.model.events import Ending
from agentwatchd.sessions.endings.announcing import acts_last, ends_on_next_step
from agentwatchd.sessions.endings.asking import asked_ending
from agentwatchd.sessions.endings.closing import Closing, closing_of
from agentwatchd.sessions.endings.degenerate import is_degenerate
from agentwatchd.sessions.endings.prose import without_code
from agentwatchd.sessions.endings.reporting import TodoState, reported_ending
from agentwatchd.sessions.endings.request import Request

_MOST_READ = 40_000


def ending_of(message: str, request: Request, todos: TodoState, worked: bool) -> Ending:
    """The ending of a turn that closed with `message`. `worked` says whether the turn made tool calls."""
    text = without_code(message.rstrip(), _MOST_READ)
    if is_degenerate(text):
        return "degenerate"
    if not text.strip():
        ending: Ending = "announces" if worked else "unclear"
    elif text.endswith("</proposed_plan>"):  # How Codex puts a plan up for approval.
        ending = "needs_person"
    else:
        ending = _read(closing_of(text), request, todos, worked)
    # Whatever is left, the person has put it off.
    if request.stops and ending != "needs_person":
        return "needs_person" if ending == "offers" else "done"
    return ending


def _read(closing: Closing, request: Request, todos: TodoState, worked: bool) -> Ending:
    if not closing.lines:
        return "unclear"
    announces = ends_on_next_step(closing, request, worked)
    if asked := asked_ending(closing, request, todos, announces):
        return asked
    if announces and acts_last(closing):
        return "announces"
    if closing.cues.find("background", *closing.said(1)[-3:]):
        return "done"
    if request.plan_only and not (announces and closing.brief):
        return "needs_person"
    return "announces" if announces else reported_ending(closing, request, todos, worked)
