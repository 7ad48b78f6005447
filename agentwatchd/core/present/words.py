"""Small parts of the presenter's sentences."""

from typing import Literal

Tone = Literal["bad", "warn", "info", "good", "quiet"]  # The most urgent first.


def full_name(team: str, member: str | None) -> str:
    return f"{team}/{member}" if member else team


def as_clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
