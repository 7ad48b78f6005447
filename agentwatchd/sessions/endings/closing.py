"""The part of a message that says how its turn ended: the last paragraphs, and what is listed after them."""

from typing import NamedTuple

from agentwatchd.sessions.endings.cues import Cues, cues_for
from agentwatchd.sessions.endings.prose import Kind, blocks_of, sentences_of

_MOST_TEXT = 5000
_BRIEF = 400
_MOST_LINES = 16
_MOST_LINE = 600
_ENOUGH = 700  # Characters, after which no earlier line is read.
_LISTED = 160  # Characters that are read of an item or a row, where it is not a question.


class Line(NamedTuple):
    kind: Kind
    sentences: list[str]


class Closing(NamedTuple):
    cues: Cues
    lines: list[Line]
    opening: list[str]  # The message's first sentences.
    brief: bool  # The whole message is a few lines.

    def said(self, last: int = _MOST_LINES) -> list[str]:
        """The sentences of the last few paragraphs, without lists, tables or code."""
        paragraphs = [line for line in self.lines if line.kind == "paragraph"]
        return [sentence for line in paragraphs[-last:] for sentence in line.sentences]

    def of_kind(self, *kinds: Kind) -> list[str]:
        return [sentence for line in self.lines if line.kind in kinds for sentence in line.sentences]


def closing_of(text: str) -> Closing:
    """The closing of a text that `without_code` gave."""
    blocks = blocks_of(text[-_MOST_TEXT:])
    lines: list[Line] = []
    size = 0
    for kind, source in reversed(blocks):
        listed = kind in ("item", "row")
        # However long a list is, the paragraph that leads into it is read.
        led_in = any(line.kind == "paragraph" for line in lines)
        if size > _ENOUGH or len(lines) >= _MOST_LINES:
            if led_in:
                break
            if kind != "paragraph":
                continue
        kept = f"{source[:_LISTED]}…" if listed and len(source) > _LISTED and "?" not in source else source
        kept = kept if len(kept) <= _MOST_LINE else f"…{kept[-_MOST_LINE:]}"
        if (sentences := sentences_of(kept)) or kind == "quoted":
            lines.append(Line(kind, sentences))
            size += len(kept) // (2 if listed else 1)
    lines.reverse()
    cues = cues_for(
        "\n".join(sentence for line in lines if line.kind != "quoted" for sentence in line.sentences)
    )
    opening = sentences_of(text[:200].strip().partition("\n")[0])
    return Closing(cues, _without_footer(lines, cues), opening, len(blocks) <= 3 and len(text) < _BRIEF)


def _without_footer(lines: list[Line], cues: Cues) -> list[Line]:
    for index, line in enumerate(lines[1:], 1):
        ends_message = all(later.kind != "paragraph" for later in lines[index + 1 :])
        if ends_message and line.kind != "quoted" and cues.find("footer", line.sentences[0]):
            return lines[:index]
    return lines
