"""The cues of each language, from `languages/*.toml`, each compiled at its first use."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

Cue = Literal[
    "acts", "intends", "under_way", "instructs_itself", "not_now", "presents", "reader",
    "asks", "question", "self_answer", "wonders", "waits", "obstacle", "orders", "proposes", "footer",
    "offer", "go_on", "go_ahead", "choice", "risk", "courtesy", "extra",
    "background", "remains", "open_item", "next_step", "advises",
    "part_done", "set_aside", "all_done", "done",
    "request_stops", "request_goes_on", "request_question", "request_plan", "request_rule",
]  # fmt: skip

_FOLDER = Path(__file__).with_name("languages")
_LATIN = ("en", "es", "de", "fr", "pt")
# Japanese is tried before Chinese, whose characters it shares.
_SCRIPTS = {"ko": "[가-힣]", "ja": "[ぁ-ゖ]", "zh": "[一-鿿]", "ru": "[а-я]{2,}"}
_WORD = re.compile(r"[a-zß-ÿ]+")
_WORD_LIST = re.compile(r"\{([a-z_]+)\}")


class Cues(NamedTuple):
    """The cues of the language that a text is in, or of several where the text is too short to tell."""

    languages: tuple[str, ...]

    def find(self, cue: Cue, *sentences: str) -> bool:
        text = "\n".join(sentences)
        return any(_pattern(language, cue).search(text) for language in self.languages)

    def having(self, cue: Cue, sentences: list[str]) -> list[str]:
        return [sentence for sentence in sentences if self.find(cue, sentence)]


def cues_for(text: str) -> Cues:
    """The cues for a lower-case text: by its script, or else by its commonest words."""
    words = _WORD.findall(text)
    if not text.isascii():
        for language, letters in _SCRIPTS.items():
            # Agents mix English terms into every script, so a small share decides.
            if len(re.findall(letters, text)) * (2 if language == "ru" else 1) > len(words) / 3:
                return Cues((language,))
    counts = {language: len(_common_words(language).intersection(words)) for language in _LATIN}
    most = max(counts.values())
    if most - counts["en"] == 1 and text.isascii():  # One word may be a name in an English text.
        counts["en"] = most
    return Cues(tuple(language for language, count in counts.items() if count == most))


@cache
def _file(language: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{language}.toml").read_text(encoding="utf-8"))


@cache
def _common_words(language: str) -> frozenset[str]:
    return frozenset(_file(language)["common_words"].split())


@cache
def _pattern(language: str, cue: Cue) -> re.Pattern[str]:
    file = _file(language)
    pattern = "|".join(file["cues"][cue]) or "(?!)"
    lists = file["cues"] | file["words"]
    while _WORD_LIST.search(pattern):
        pattern = _WORD_LIST.sub(lambda name: f"(?:{'|'.join(lists[name[1]])})", pattern)
    pattern = pattern.replace("’", "'")  # A literal string of TOML cannot hold the plain one.
    # No cue reads its groups, and a group that captures is slower.
    pattern = re.sub(r"(?<!\\)\((?!\?)", "(?:", pattern)
    return re.compile(rf"(?=\S)(?!\B\w)(?:{pattern})(?!\w)" if file["spaced"] else pattern, re.MULTILINE)
