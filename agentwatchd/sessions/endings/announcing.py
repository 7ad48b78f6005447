"""Whether a message ends on what the agent does next."""

from agentwatchd.sessions.endings.closing import Closing
from agentwatchd.sessions.endings.request import Request

_MOST_STEPS = 6


def ends_on_next_step(closing: Closing, request: Request, worked: bool) -> bool:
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
    promises = request.sets_rule and not worked
    for distance, sentence in enumerate(reversed(last.sentences[-3:])):
        if sentence.endswith("?") or find("presents", sentence):
            return False
        intends = not promises and (distance < 2 or closing.brief) and find("intends", sentence)
        if intends or find("acts", sentence):
            if not find("not_now", sentence):
                return True
        elif terse and distance <= 1 and find("under_way", sentence):
            return not find("not_now", sentence)
        elif terse and worked and not request.question and find("instructs_itself", sentence):
            return not find("not_now", sentence) and not find("part_done", sentence)
        if find("done", sentence) or find("offer", sentence) or find("courtesy", sentence):
            return False
    return False


def acts_last(closing: Closing) -> bool:
    """True if the very last sentence is of the "Let me…" kind, which outweighs what came before it."""
    find, last = closing.cues.find, closing.lines[-1]
    if last.kind != "paragraph":
        return False
    sentence = last.sentences[-1]
    return find("acts", sentence) and not find("not_now", sentence) and not find("presents", sentence)


def _leads_into_steps(closing: Closing) -> bool:
    """True for "Let me fix both:" and a short list, where the list is not itself what was promised."""
    find = closing.cues.find
    start = max((index for index, line in enumerate(closing.lines) if line.kind != "item"), default=0)
    lead, *steps = closing.lines[start:]
    if lead.kind != "paragraph" or len(steps) > _MOST_STEPS:
        return False
    sentence = lead.sentences[-1]
    return (
        (find("acts", sentence) or find("intends", sentence))
        and not (find("presents", sentence) or find("not_now", sentence) or find("reader", sentence))
        and not find("done", *(sentence for step in steps for sentence in step.sentences))
        and not any(said.endswith("?") for said in lead.sentences)
    )
