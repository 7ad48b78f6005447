"""What the person's prompt says about how its turn may end."""

from typing import NamedTuple

from agentwatchd.sessions.endings.cues import cues_for
from agentwatchd.sessions.endings.prose import Block, blocks_of, sentences_of, without_code

# A person's own words are at the start or the end of a long prompt. Between them is what they pasted.
_EDGE = 400
_MOST_READ = 20_000
_RULE_SENTENCES = 3  # In a longer prompt, "always" is part of a task.


class Request(NamedTuple):
    """Flags only, since it is kept until the turn ends."""

    stops: bool = False  # It says to stop, to wait for the person, or to leave the rest.
    question: bool = False  # It asks for an answer, not for work.
    plan_only: bool = False  # It asks for a plan, on which the person will decide.
    goes_on: bool = False  # It says to go on, so whatever comes next is already requested.
    sets_rule: bool = False  # It says how to behave in future, so "I will" is a promise and no next step.


def read_request(prompt: str) -> Request:
    """The flags of a prompt. Code, quotations and the middle of a long prompt do not count."""
    sentences = _own_words(prompt)
    cues = cues_for("\n".join(sentences))
    stops = False
    for sentence in sentences:
        # The later word wins: "Wait. No, carry on."
        if cues.find("request_stops", sentence):
            stops = True
        elif stops and cues.find("request_goes_on", sentence):
            stops = False
    goes_on = not stops and cues.find("request_goes_on", *sentences)
    return Request(
        stops=stops,
        question=not goes_on and cues.find("request_question", *sentences[:1], *sentences[-2:]),
        plan_only=cues.find("request_plan", *sentences),
        goes_on=goes_on,
        sets_rule=len(sentences) <= _RULE_SENTENCES and cues.find("request_rule", *sentences),
    )


def _own_words(prompt: str) -> list[str]:
    parts = [prompt] if len(prompt) <= _MOST_READ else [prompt[:_EDGE], prompt]
    text = "\n".join(without_code(part, _MOST_READ) for part in parts)
    if len(text) > 4 * _EDGE:
        text = f"{text[: 2 * _EDGE]}…\n…{text[-2 * _EDGE :]}"
    own = "\n".join(block.source for block in blocks_of(text) if _is_own(block))
    return sentences_of(own if len(own) <= 2 * _EDGE else f"{own[:_EDGE]}…\n…{own[-_EDGE:]}")


def _is_own(block: Block) -> bool:
    # An item of one word names a thing: "- Stop".
    return block.kind == "paragraph" or (block.kind == "item" and " " in block.source)
