"""What a message asks of the person: an answer, a deed, leave to go on, or nothing that they must give."""

from agentwatchd.core.model.events import Ending
from agentwatchd.sessions.endings.announcing import acts_last
from agentwatchd.sessions.endings.closing import Closing, Line
from agentwatchd.sessions.endings.reporting import TodoState, is_partial
from agentwatchd.sessions.endings.request import Request


def asked_ending(closing: Closing, request: Request, todos: TodoState, announces: bool) -> Ending | None:
    """The ending of a message that turns to the person, or None if it does not."""
    find, having = closing.cues.find, closing.cues.having
    acts = announces and acts_last(closing)
    # What an agent says before it goes on to act is mostly its own reasoning.
    said = closing.said(1)[-1 if acts else -2 :] if announces else closing.said(2)
    questions = _questions(closing, announces)
    offers = [sentence for sentence in having("offer", said[-3:]) if sentence not in questions]
    waits = [sentence for sentence in having("waits", said) if not find("courtesy", sentence)]
    if any(sentence not in offers + questions for sentence in waits) or (not acts and _hands_over(closing)):
        return "needs_person"
    questions = [question for question in questions if not find("courtesy", question)]
    goes_on = any(_offers_to_go_on(closing, sentence, request, todos) for sentence in questions or offers)
    if goes_on and len(questions) <= 1:
        return "needs_person" if find("risk", *closing.said(2)[-4:]) else "offers"
    if len(questions) == 1 and find("extra", *questions) and not find("choice", *questions):
        return "done"
    if questions or waits:
        return "needs_person"
    if not acts and find("proposes", *closing.opening, *said, *closing.of_kind("heading")):
        return "needs_person"
    return "done" if offers and not (announces or request.goes_on or find("remains", *said)) else None


def _hands_over(closing: Closing) -> bool:
    """True if the agent names an obstacle, and gives the reader an order that would remove it."""
    find, last = closing.cues.find, closing.said(2)[-3:] + closing.of_kind("item")[-3:]
    return find("orders", *last) and find("obstacle", *closing.said(3))


def _questions(closing: Closing, announces: bool) -> list[str]:
    """The questions that are put to the person, and are not rhetorical, quoted or a title."""
    find = closing.cues.find
    found = []
    later_paragraphs = 0
    for line in reversed(closing.lines[-1:] if announces else closing.lines):
        for index, sentence in enumerate(line.sentences):
            if not sentence.endswith(("?", "?:")) and (line.kind == "row" or not find("question", sentence)):
                continue
            if find("asks", sentence):
                is_put = later_paragraphs <= (0 if line.kind in ("quoted", "row") else 3)
            elif line.kind == "paragraph":
                following = line.sentences[index + 1 : index + 2]
                moves_past = following and later_paragraphs and find("wonders", sentence)
                answered = announces or moves_past or find("self_answer", *following)
                is_put = later_paragraphs <= 1 and not answered
            else:
                is_put = later_paragraphs == 0 and _may_ask(line, closing)
            if is_put:
                found.append(sentence)
        later_paragraphs += line.kind == "paragraph"
    return found


def _may_ask(line: Line, closing: Closing) -> bool:
    """A heading or a row asks only where nothing follows that could answer it."""
    return line.kind == "item" or (line.kind != "quoted" and line is closing.lines[-1])


def _offers_to_go_on(closing: Closing, sentence: str, request: Request, todos: TodoState) -> bool:
    """True if all that the sentence asks is whether to go on with work that is under way."""
    find = closing.cues.find
    if find("choice", sentence.partition(":")[0]):
        return False
    if find("go_on", sentence):
        return not find("proposes", *closing.said(2))
    next_on_list = todos.fresh and find("next_step", sentence)
    return find("go_ahead", sentence) and (request.goes_on or next_on_list or is_partial(closing))
