"""A Markdown text as blocks of plain sentences, without what its writer only quotes or appends."""

import re
from typing import Literal, NamedTuple

Kind = Literal["paragraph", "heading", "item", "row", "quoted"]

# Each pattern is bounded or cannot backtrack: the text is the model's, and may be of any size and shape.
_FENCE = re.compile(r"\n[ \t]{0,12}(?:```|~~~)(?!.{0,200}```).*")
_CODE_MARK = "\x00"
_APPENDED = re.compile(
    r"★[^\n]{0,80}\n.{0,3000}?\n[^\w\n]{0,3}─{5}[^\n]*"  # A boxed aside.
    r"|\n<(?!proposed_plan|question|response|answer|result|message)([\w-]{1,40})[^>\n]{0,200}>.{0,3000}?</\1>"
    r"|\n::[\w-]{1,40}\{[^\n]*",  # A directive to the Codex app.
    re.DOTALL,
)
_LINE = re.compile(
    r"(?P<skip>[\W_]*$|</?[\w-]+>$)"
    r"|(?P<heading>#{1,6} )"
    r"|(?P<row>[|│║])"
    r"|(?P<item>(?:[-*+•] |(?:\*\*)?(?:\d{1,3}[.)] |\d{1,2}、|[A-Da-d]\) )))"
)
_QUOTED = re.compile(
    r"`[^`\n]{0,300}`|\"[^\"\n]{0,300}\"|“[^”\n]{0,300}”|„[^“\n]{0,300}“|«[^»\n]{0,300}»|「[^」\n]{0,300}」"
    r"|\[[^\]\n]{0,200}\]\([^)\n]{0,400}\)|https?://[^\s)]*"
)
_DECORATION = re.compile(
    r"\*+|_(?:(?<!\w_)|(?!\w))|</?\w{1,12}>|[\U0001f300-\U0001faff\ufe0f¿¡◆▶►●⏺]"
    r"|\.(?:(?<=e\.g\.)|(?<=i\.e\.)|(?<= vs\.))"
)
_SENTENCE_END = re.compile(r"[.!]+\)?(?:\s+|$)|[。！]\s*|(\?)[?!]*\)?(?:\s+|$|(?=[^\x00-\x7f]))")
_SAME_SIGNS = (
    ("’", "'"), ("？", "? "), ("：", ":"), ("，", ","), ("...", "…"), ("–", "—"), ("ё", "е"),
    ("\xa0", " "), ("\u202f", " "),
)  # fmt: skip


class Block(NamedTuple):
    kind: Kind
    source: str


def without_code(text: str, most: int) -> str:
    """The last `most` characters, with each closed code fence cut down to one marked line: its last."""
    before = len(text) - most
    inside = before > 0 and (text.count("\n```", 0, before) + text.startswith("```")) % 2 == 1
    parts = _FENCE.split("\n```\n" * inside + "\n" + text[-most:].replace(_CODE_MARK, ""))
    for index in range(1, len(parts) - 1, 2):
        last_line = parts[index].rstrip().rpartition("\n")[2]
        parts[index] = f"\n{_CODE_MARK}{last_line[-200:]}"
    return "".join(parts)


def blocks_of(text: str) -> list[Block]:
    """One block a line, for a text that `without_code` gave. Rules and asides are left out."""
    blocks = []
    for raw in _APPENDED.sub("", text).splitlines():
        line = raw.strip()
        if line.startswith((_CODE_MARK, ">")):
            blocks.append(Block("quoted", line[1:]))
        elif not (start := _LINE.match(line)):
            continues_item = raw.startswith("  ") and blocks and blocks[-1].kind in ("item", "quoted")
            blocks.append(Block("item" if continues_item else "paragraph", line))
        elif start["heading"]:
            blocks.append(Block("heading", line[start.end() :]))
        elif start["item"]:
            blocks.append(Block("item", line[start.end() :]))
        elif start["row"]:
            blocks.append(Block("row", line))
    return blocks


def sentences_of(text: str) -> list[str]:
    """Lower-case sentences with no full stop, in which § stands for code, a quotation or a link."""
    text = _QUOTED.sub("§", text).lower()
    for sign, plain in _SAME_SIGNS:
        text = text.replace(sign, plain)
    lines = _SENTENCE_END.sub(lambda end: f"{end[1] or ''}\n", _DECORATION.sub("", text)).split("\n")
    return [sentence for line in lines if (sentence := line.strip())]
