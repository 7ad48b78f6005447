"""Whether a reply repeats itself, as a model does when its sampling has collapsed."""

import re

_LEAST_LENGTH = 800
_LEAST_REPEATS = 6
_LAST_WORDS = 100  # A reply may break out of its loop to say this much.
_PROBE = 64
_SENTENCES = 40
_MOST_DISTINCT = 6
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")


def is_degenerate(text: str) -> bool:
    """True if the text ends in one passage over and over, or in a few sentences in any order."""
    return len(text) > _LEAST_LENGTH and (_is_periodic(text[:-_LAST_WORDS]) or _has_few_sentences(text))


def _is_periodic(text: str) -> bool:
    earlier = text.rfind(text[-_PROBE:], 0, len(text) - 1)
    period = len(text) - _PROBE - earlier
    span = max(_LEAST_LENGTH, _LEAST_REPEATS * period)
    return earlier >= 0 and not text[-span:].isspace() and text[-span:] == text[-span - period : -period]


def _has_few_sentences(text: str) -> bool:
    # Whole rows of a table may be alike for good reason.
    parts = (part.strip() for part in _SENTENCE_END.split(text[-4000:]))
    last = [part for part in parts if part and not part.startswith("|")][-_SENTENCES:]
    return len(last) == _SENTENCES and len(set(last)) <= _MOST_DISTINCT
