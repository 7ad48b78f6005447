"""Each message and prompt of `messages/LANGUAGE.toml`, which lists them under how they must be read."""

import tomllib
from pathlib import Path
from typing import get_args

import pytest

from agentwatchd.sessions.endings import Request, TodoState, cues, ending_of, read_request

LANGUAGES = Path(cues.__file__).with_name("languages")
each_language = pytest.mark.parametrize("language", sorted(path.stem for path in LANGUAGES.glob("*.toml")))


def load(folder, language):
    return tomllib.loads((folder / f"{language}.toml").read_text(encoding="utf-8"))


def examples(language, kind):
    return load(Path(__file__).with_name("messages"), language)[kind]


@each_language
@pytest.mark.parametrize("ending", ["announces", "progress", "offers", "needs_person", "done"])
def test_a_message_has_the_ending_it_is_listed_under(language, ending):
    # With no todo list, `unclear` is left alone just as `done` is.
    right = {ending, "unclear"} if ending == "done" else {ending}
    read = {text: ending_of(text, Request(), TodoState(), True) for text in examples(language, ending)}
    assert {text: got for text, got in read.items() if got not in right} == {}


@each_language
def test_a_stop_is_told_from_its_near_misses(language):
    assert [prompt for prompt in examples(language, "stops") if not read_request(prompt).stops] == []
    assert [prompt for prompt in examples(language, "not_stops") if read_request(prompt).stops] == []


@each_language
def test_a_language_has_every_cue_and_none_matches_an_empty_text(language):
    assert set(load(LANGUAGES, language)["cues"]) == set(get_args(cues.Cue))
    assert [cue for cue in get_args(cues.Cue) if cues.Cues((language,)).find(cue, "")] == []
