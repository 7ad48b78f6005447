import pytest

from tests.support.events import event, stalled, task
from tests.support.story import Story
from tests.support.stuck_boards import CASES, ONLINE


@pytest.mark.parametrize("kind", CASES)
def test_each_kind_of_stuck_task_is_raised_once_and_resolved(kind):
    story = Story().at(0, ONLINE, *CASES[kind]).at(200, task("9", "completed"))
    assert story.until(5000) == [(360, "escalate", "board_stuck")]
    assert [(each["task"], each["kind"]) for each in story.decisions[-1].snags] == [("1", kind), ("2", kind)]
    story.at(5000, *(task(task_id, "completed") for task_id in "123"))
    assert story.until(5010, "resolve") == [(5002, "resolve", "board_stuck")]


def test_nothing_is_stuck_in_a_team_that_has_gone_home():
    story = Story().at(0, ONLINE, *CASES["cycle"]).at(100, event("session_ended")).at(5000, ONLINE)
    assert story.until(9000) == [(5360, "escalate", "board_stuck")]


def test_an_unowned_task_is_not_stuck_while_everyone_works():
    story = Story(turn_hung_after="1d").at(0, event("turn_started"), *CASES["unowned"])
    assert story.at(1000, event("turn_settled")).until(2000) == [(1360, "escalate", "board_stuck")]


def test_a_long_cycle_is_found():
    ring = [task(number, blocked_by=[(number + 1) % 3000]) for number in range(3000)]
    assert Story().at(0, ONLINE, *ring).until(9000) == [(360, "escalate", "board_stuck")]


def test_the_lead_is_told_once_and_only_when_nothing_holds_it():
    story = Story().at(0, ONLINE, event("member_joined", "lead", lead=True), *CASES["cycle"])
    story.at(300, event("turn_started", "lead")).at(500, event("turn_settled", "lead"))
    assert story.until(9000, "notice") == [(502, "notice", "team_notice")]
    assert 'task "1" "Write the parser" is part of a dependency cycle' in story.decisions[-1].text


def test_the_lead_hears_of_a_suppressed_teammate():
    story = Story(nudges_per_fingerprint=1).at(0, event("member_joined", "lead", lead=True), *stalled())
    story.at(1, event("session_started", "lead")).at(100, event("turn_settled"))
    assert story.until(9000, "notice") == [(450, "notice", "team_notice")]
    assert '"ana" is idle with work left' in story.decisions[-1].text
