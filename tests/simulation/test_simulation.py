from collections import Counter

import pytest

from agentwatchd.core.apply import tasks
from agentwatchd.core.rules import activation, escalation, plans
from agentwatchd.dispatch import attempt
from agentwatchd.journal import transaction
from tests.simulation.run import simulate


def test_every_promise_is_kept_through_every_kind_of_fault():
    tally = sum(map(simulate, range(150)), Counter())
    reached = [
        "delivery superseded",
        "delivery unconfirmed",
        "escalate no_progress",
        "trip empty_steps",
        "woke",
        "nudge announced_work",
        "nudge resume_after_error",
        "warn repetition",
        "trip repetition",
        "trip spend",
        "news job_time_up",
    ]
    assert all(tally[each] for each in reached), "the seeds no longer reach the hard cases"


def test_a_seed_repeats_exactly():
    assert simulate(7) == simulate(7)


def without(hold):
    holds_on = activation.holds_on
    return lambda *arguments: {name: until for name, until in holds_on(*arguments).items() if name != hold}


def forgetting_dependents(team, *arguments, change_task=tasks.change_task):
    team.board.dependents = {key: _Unlisted(value) for key, value in team.board.dependents.items()}
    return change_task(team, *arguments)


class _Unlisted(dict):
    def __iter__(self):
        return iter(())


class _SkipsNudges:
    def validate_json(self, body, parse=transaction._DECISION.validate_json):
        decision = parse(body)
        return decision.model_copy(update={"shadow": True}) if decision.type == "nudge" else decision


BREAKAGES = {
    "an interrupt holds nothing": (activation, "holds_on", without("interrupted"), "sent under"),
    "a person's stop holds nothing": (activation, "holds_on", without("told_to_stop"), "sent under"),
    "plan mode holds nothing": (activation, "holds_on", without("plan_mode"), "sent under"),
    "an episode is never spent": (activation, "holds_on", without("episode_spent"), "too many in an episode"),
    "no revalidation": (attempt, "obstacle", lambda *_: None, "sent under|stale|idleness"),
    "no budgets": (plans, "spent_budget", lambda *_: None, "too many in a"),
    "dependents are not re-evaluated": (tasks, "change_task", forgetting_dependents, "agenda|stale"),
    "a restart forgets budgets": (transaction, "_DECISION", _SkipsNudges(), "restored state differs"),
    "nothing is escalated": (escalation, "raise_at", lambda *_: 1e15, "nobody knows"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_rule_is_caught(monkeypatch, breakage):
    *patch, complaint = BREAKAGES[breakage]
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(100):
            simulate(seed)
