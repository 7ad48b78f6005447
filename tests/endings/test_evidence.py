"""What the request, the todo list and the shape of a message add to its words."""

import random
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentwatchd.sessions.endings import Request, TodoState, ending_of, read_request

NO_LIST = TodoState()
BARELY_BEGUN = TodoState(ticked=1, open=4, unstarted=4, fresh=True)
HALF_TICKED = TodoState(ticked=2, open=2, unstarted=1, fresh=True)
ONE_UNTICKED = TodoState(ticked=3, open=1, unstarted=1, fresh=True)


def read(message, prompt="Do the work.", todos=NO_LIST, worked=True):
    return ending_of(message, read_request(prompt), todos, worked)


def test_silence_announces_only_after_work():
    assert read(" \n") == "announces"
    assert read("", worked=False) == "unclear"


@pytest.mark.parametrize(
    ("message", "todos", "ending"),
    [
        ("Added the column.", BARELY_BEGUN, "progress"),
        ("Added the column.", BARELY_BEGUN._replace(ticked=0), "done"),
        ("Added the column.", BARELY_BEGUN._replace(fresh=False), "done"),
        ("Added the column.", HALF_TICKED, "unclear"),
        ("Added the column.", ONE_UNTICKED, "done"),
        ("Added the column. Want me to do the index next?", HALF_TICKED, "offers"),
        ("Added the column. Want me to do the index next?", NO_LIST, "needs_person"),
        ("All five tasks are complete.", BARELY_BEGUN, "done"),
        ("Waiting for the build to finish.", BARELY_BEGUN, "done"),
        ("Added the column. Which name should the index have?", BARELY_BEGUN, "needs_person"),
    ],
)
def test_the_list_is_evidence_unless_the_words_say_otherwise(message, todos, ending):
    assert read(message, todos=todos) == ending


@pytest.mark.parametrize(
    ("message", "prompt", "worked", "ending", "otherwise"),
    [
        ("The deploy is still to do.", "Stop here for today.", False, "done", "progress"),
        ("Step 1 is done. Shall I continue?", "Do step 1, then stop.", True, "needs_person", "offers"),
        ("Two callers remain.", "What is left?", True, "done", "progress"),
        ("Two gaps remain.", "Review the branch and its tests.", True, "done", "progress"),
        ("The models would move first.", "Plan the rewrite.", True, "needs_person", "done"),
        ("Committed. If you want, I can do the cache next.", "Keep going.", True, "offers", "done"),
        ("I'll run the linter before each commit.", "Always lint first.", False, "done", "announces"),
    ],
)
def test_the_request_changes_what_a_message_means(message, prompt, worked, ending, otherwise):
    assert read(message, prompt, worked=worked) == ending
    assert read(message, worked=worked) == otherwise


def test_a_request_holds_no_text():
    assert {type(flag) for flag in read_request("Plan the move, and wait for my go-ahead.")} == {bool}


@pytest.mark.parametrize("pasted", [100, 100_000])
def test_a_stop_counts_at_either_end_of_a_long_prompt_and_not_in_what_was_pasted(pasted):
    log = "the worker wrote a line\n" * pasted
    assert read_request(f"Stop here for today.\n{log}").stops
    assert read_request(f"{log}Stop here for today.").stops
    assert not read_request(f"Fix this.\n{log}Stop here.\n{log}").stops


def test_a_question_is_found_before_a_long_fence_or_list():
    assert read("May I run this?\n```sh\n" + "echo 'Let me see:'\n" * 1000 + "```") == "needs_person"
    assert read("Which one do you want?\n" + "".join(f"- name {n}\n" for n in range(100))) == "needs_person"


def test_a_plan_that_is_put_up_for_approval_waits():
    assert read("<proposed_plan>\nI'll move the models.\n</proposed_plan>") == "needs_person"
    assert read("Here is the plan. First I'll move the models, then the views.") == "needs_person"


SHUFFLED = " ".join(random.Random(1).choices(["Let me do it.", "Okay.", "Running it now, really."], k=200))


@pytest.mark.parametrize(
    "message",
    [
        "table " * 500,
        "好的" * 900,
        "Start.\n" + "I will check the file.\n" * 99 + "Done.",
        "!" * 2000,
        SHUFFLED,
    ],
    ids=["word", "chinese", "line", "sign", "shuffled"],
)
def test_a_reply_that_repeats_itself_is_degenerate(message):
    assert read(message) == "degenerate"


@pytest.mark.parametrize(
    "message",
    [
        "".join(f"| test_{n} | passed |\n" for n in range(400)),
        "".join(f"- file_{n}.py: fixed. Tests pass.\n" for n in range(400)),
        "The log is full of this:\n```\n" + "connection refused\n" * 400 + "```",
        "table " * 20,
    ],
    ids=["table", "list", "quoted log", "short"],
)
def test_regular_output_is_not_degenerate(message):
    assert read(message) != "degenerate"


@pytest.mark.parametrize(
    "unit", ["a", " ", "`", "```\n", "★\n", "\n<a>", "[", "i will ", "now ", "如果", "を"]
)
def test_ten_megabytes_of_any_shape_take_a_moment(unit):
    repeated = unit * (10_000_000 // len(unit))
    varied = repeated + "".join(f"{unit * 100}{n}" for n in range(400))
    started = time.process_time()
    for text in (repeated, varied):
        ending_of(text, read_request(text), NO_LIST, True)
    assert time.process_time() - started < 2


PIECES = [
    "\n",
    "```",
    "- ",
    "# ",
    "> ",
    "|",
    "?",
    ":",
    ".",
    "*",
    " ",
    "\x00",
    "Sources",
    "let me go",
    "我",
    "<a>",
]


@settings(deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join), st.booleans())
def test_nothing_is_nudged_after_a_stop_whatever_the_text(text, worked):
    request = read_request(text)._replace(stops=True)
    assert ending_of(text, request, BARELY_BEGUN, worked) in ("done", "needs_person", "degenerate")


def test_a_request_needs_no_prompt():
    assert read_request("") == Request()
