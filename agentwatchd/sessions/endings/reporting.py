"""Whether a message that only reports tells of all of the work, or of a part."""

from typing import NamedTuple

from agentwatchd.core.model.events import Ending
from agentwatchd.sessions.endings.closing import Closing
from agentwatchd.sessions.endings.request import Request

_MANY_UNSTARTED = 3


class TodoState(NamedTuple):
    ticked: int = 0  # Items ticked off since the person's last prompt.
    open: int = 0
    unstarted: int = 0  # Open, and never started.
    fresh: bool = False  # It has open items, and changed since the person's last prompt.


def reported_ending(closing: Closing, request: Request, todos: TodoState, worked: bool) -> Ending:
    """The ending of a message that asks nothing and announces nothing."""
    find, last = closing.cues.find, closing.said(1)
    if request.question or (find("all_done", *closing.opening, *last) and not find("part_done", *last)):
        return "done"
    ticking = todos.fresh and todos.ticked > 0
    if is_partial(closing) or (ticking and todos.unstarted >= _MANY_UNSTARTED):
        return "progress"
    if request.goes_on and find("next_step", *closing.said(2)):
        return "progress"
    if not worked or find("reader", *last[-2:]) or find("advises", *last[-2:]):
        return "done"
    # "Added it, and the tests pass" may be said of one item as well as of the whole list.
    if ticking and todos.open > 1 and todos.unstarted:
        return "unclear"
    is_report = not closing.brief and todos.open <= 1
    return "done" if is_report or find("done", *closing.opening, *closing.said()) else "unclear"


def is_partial(closing: Closing) -> bool:
    """True if the message says that a part is done, or that a part is left."""
    find, said = closing.cues.find, [*closing.of_kind("heading"), *closing.said(3)]
    if find("part_done", *closing.opening, *said) or find("open_item", *closing.of_kind("item", "row")):
        return True
    return any(not find("set_aside", sentence) for sentence in closing.cues.having("remains", said))
