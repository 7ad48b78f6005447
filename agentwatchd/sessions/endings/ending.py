"""Which ending a closing message has.

The readings are tried from the safest to the boldest, since a wrong nudge is worse than a missed one: what is
asked of the person comes before what the agent says that it will do, unless the agent says that last.
"""

from typing import NamedTuple

from agentwatchd.core.model.events import Ending
from agentwatchd.sessions.endings.closing import Closing, closing_of
from agentwatchd.sessions.endings.degenerate import is_degenerate
from agentwatchd.sessions.endings.prose import without_code
from agentwatchd.sessions.endings.request import Request

_MOST_READ = 40_000
_MANY_UNSTARTED = 3


class TodoState(NamedTuple):
    ticked: int = 0  # Items ticked off since the person's last prompt.
    open: int = 0
    unstarted: int = 0  # Open, and never started.
    fresh: bool = False  # It has open items, and changed since the person's last prompt.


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
    if request.stops and ending != "needs_person":
        return "needs_person" if ending == "offers" else "done"
    return ending


def _read(closing: Closing, request: Request, todos: TodoState, worked: bool) -> Ending:
    if not closing.lines:
        return "unclear"
    announces = _announces(closing, request, worked)
    if asked := _asked(closing, announces):
        return asked
    if closing.cues.find("background", *closing.said(1)[-3:]) and not (announces and _acts_last(closing)):
        return "done"
    if request.plan_only and not (announces and (closing.brief or _acts_last(closing))):
        return "needs_person"
    return "announces" if announces else _reported(closing, request, todos, worked)


def _acts_last(closing: Closing) -> bool:
    last = closing.lines[-1]
    return (
        last.kind == "paragraph"
        and closing.cues.find("acts", last.sentences[-1])
        and not closing.cues.find("not_now", last.sentences[-1])
        and not closing.cues.find("presents", last.sentences[-1])
    )


def _announces(closing: Closing, request: Request, worked: bool) -> bool:
    """True if the last thing that the agent says is what it does next."""
    find, last = closing.cues.find, closing.lines[-1]
    if last.kind == "item":
        return _leads_into_steps(closing)
    if last.kind not in ("paragraph", "heading"):
        return False
    if last.sentences[-1].endswith(":"):
        return True  # It introduces something that never came.
    # A sentence with no subject may as well be advice, or a part of an answer.
    terse = (
        closing.brief and not find("reader", *last.sentences[-2:]) and not find("all_done", *closing.opening)
    )
    for distance, sentence in enumerate(reversed(last.sentences[-3:])):
        if sentence.endswith("?") or find("presents", sentence):
            return False
        if find("acts", sentence) or (find("intends", sentence) and (distance < 2 or closing.brief)):
            if not find("not_now", sentence):
                return True
        elif terse and find("under_way", sentence):
            return not find("not_now", sentence)
        elif terse and worked and not request.question and find("instructs_itself", sentence):
            return not find("not_now", sentence) and not find("part_done", sentence)
        if find("done", sentence) or find("offer", sentence) or find("courtesy", sentence):
            return False
    return False


def _leads_into_steps(closing: Closing) -> bool:
    """True for "Let me fix both:" and a short list, where the list is not itself what was promised."""
    find = closing.cues.find
    lead, *steps = closing.lines[
        max((n for n, line in enumerate(closing.lines) if line.kind != "item"), default=0) :
    ]
    if lead.kind != "paragraph" or len(steps) > 6:
        return False
    sentence = lead.sentences[-1]
    return (
        (find("acts", sentence) or find("intends", sentence))
        and not (find("presents", sentence) or find("not_now", sentence) or find("reader", sentence))
        and not find("done", *(sentence for step in steps for sentence in step.sentences))
        and not any(said.endswith("?") for said in lead.sentences)
    )


def _asked(closing: Closing, announces: bool) -> Ending | None:
    """The ending of a message that turns to the person, or None if it does not."""
    find = closing.cues.find
    # What an agent says before it goes on to act is mostly its own reasoning.
    said = closing.said(1)[-2:] if announces else closing.said(2)
    questions = _questions(closing, announces)
    offers = [sentence for sentence in said[-3:] if sentence not in questions and find("offer", sentence)]
    if announces and _acts_last(closing):
        said, offers = said[-1:], []
    rest = [sentence for sentence in said if sentence not in offers and sentence not in questions]
    if find("waits", *rest) and any(find("waits", one) and not find("courtesy", one) for one in rest):
        return "needs_person"
    questions = [question for question in questions if not find("courtesy", question)]
    turned = questions + offers
    if len(questions) <= 1 and any(_offers_to_go_on(closing, sentence) for sentence in questions or offers):
        return "needs_person" if find("risk", *closing.said(2)[-4:]) else "offers"
    if questions:
        is_extra = len(questions) == 1 and find("extra", *questions) and not find("choice", *questions)
        return "done" if is_extra else "needs_person"
    if any(find("waits", offer) and not find("courtesy", offer) for offer in offers):
        return "needs_person"
    if not announces and find("proposes", *said, *_headings(closing)):
        return "needs_person"
    return "done" if turned and not (announces or find("remains", *rest)) else None


def _headings(closing: Closing) -> list[str]:
    return [line.sentences[0] for line in closing.lines if line.kind == "heading"]


def _questions(closing: Closing, announces: bool) -> list[str]:
    """The questions that are put to the person, and not rhetorical, quoted or a title."""
    find = closing.cues.find
    found = []
    later_paragraphs = 0
    for line in reversed(closing.lines[-1:] if announces else closing.lines):
        for index, sentence in enumerate(line.sentences):
            if not (
                sentence.endswith(("?", "? :", "?:")) or (line.kind != "row" and find("question", sentence))
            ):
                continue
            after = line.sentences[index + 1 :]
            if find("asks", sentence):
                is_put = later_paragraphs <= (0 if line.kind in ("quoted", "row") else 3)
            elif line.kind == "paragraph":
                is_put = later_paragraphs <= 1 and not announces and not find("self_answer", *after[:1])
            else:
                is_put = (
                    later_paragraphs == 0
                    and (line is closing.lines[-1] or line.kind == "item")
                    and line.kind != "quoted"
                )
            if is_put:
                found.append(sentence)
        later_paragraphs += line.kind == "paragraph"
    return found


def _offers_to_go_on(closing: Closing, sentence: str) -> bool:
    """True if all that the sentence asks is whether to go on with work that is under way."""
    find = closing.cues.find
    if find("choice", sentence):
        return False
    if find("go_on", sentence):
        return not find("proposes", *closing.said(2))
    return find("go_ahead", sentence) and _is_partial(closing)


def _is_partial(closing: Closing) -> bool:
    find, everything = closing.cues.find, closing.everything()
    if find("part_done", *closing.opening, *everything):
        return True
    return find("remains", *everything) and any(
        find("remains", sentence) and not find("set_aside", sentence) for sentence in everything
    )


def _reported(closing: Closing, request: Request, todos: TodoState, worked: bool) -> Ending:
    """The ending of a message that asks nothing and announces nothing."""
    find = closing.cues.find
    if request.question or find("all_done", *closing.opening, *closing.said(1)):
        return "done"
    if _is_partial(closing) or (todos.fresh and todos.ticked and todos.unstarted >= _MANY_UNSTARTED):
        return "progress"
    return "done" if not worked or find("done", *closing.opening, *closing.everything()) else "unclear"
