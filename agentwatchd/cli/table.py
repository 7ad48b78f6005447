"""Text for a terminal. Rich's tables take about a millisecond a row, which is too slow for a large board."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Literal

from rich.cells import cell_len

from agentwatchd.core.model.names import printable
from agentwatchd.core.present.words import Tone

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
TONES: dict[Tone, Style] = {"bad": "red", "warn": "yellow", "info": "", "good": "", "quiet": "dim"}


@cache
def on_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def screen_width() -> int:
    return shutil.get_terminal_size().columns if on_terminal() else sys.maxsize


def paint(text: str, style: Style) -> str:
    """Colour for text that is already printable."""
    if style and on_terminal() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m"
    return text


def paragraph(text: str, style: Style = "", indent: int = 0) -> list[str]:
    """Printable lines, wrapped only on a terminal."""
    lines = [printable(text)]
    if on_terminal():
        width = max(min(screen_width(), 110) - indent, 20)
        lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
    return [" " * indent + paint(line, style) for line in lines]


def command_line(command: str, indent: int = 0) -> str:
    """Never wrapped, so that it can be copied."""
    return " " * indent + paint("$ ", "dim") + paint(printable(command), "cyan")


def say(text: str, style: Style = "", indent: int = 0) -> None:
    print("\n".join(paragraph(text, style, indent)))


def shortened(text: str, width: int) -> str:
    """Cut in the middle, since names that begin alike differ at their ends."""
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return f"{text[:head]}…{text[head + 1 - width :]}"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as aligned lines, with nothing in them that a terminal would act on."""
    aligned = []
    for column in zip(*rows, strict=True):
        shown = {cell: printable(cell) for cell in set(column)}
        lengths = {cell: len(text) if text.isascii() else cell_len(text) for cell, text in shown.items()}
        width = max(lengths.values())
        aligned.append([shown[cell] + " " * (width - lengths[cell]) for cell in column])
    return ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]
