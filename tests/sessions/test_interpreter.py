"""What a host's reports come to, on a virtual clock."""

from datetime import datetime
from functools import partial

import pytest

from agentwatchd.core.model import events as ev
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions import tracker
from agentwatchd.sessions.assignment import Assignment
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.recorder import Recorder
from agentwatchd.sessions.replaying import VirtualJournal
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.settings import Settings

NOON, HOUR = datetime.fromisoformat("2027-01-05T12:00Z").timestamp(), 3600
NEXT_STEP = "The parser is written. Now I will write its tests."


class Night:
    def __init__(self):
        self.journal, self.recorder = VirtualJournal(Settings()), Recorder("claude", b"key", Assignment())
        self.nudges(NOON)

    def report(self, *observations):
        report = Report(Sighting("s", cwd="/shop", headless=False), observations, reply_by=NOON + 1)
        return self.journal.write(lambda tx: self.recorder.record(tx, report))

    def operator(self, kind, **fields):
        member = self.journal.memory.world.member_of_session("s")
        self.journal.write(lambda tx: tx.ingest([kind(team=member.team.name, member=member.name, **fields)]))

    def nudges(self, until):
        return [each.reason for each in self.journal.advance(until) if each.type == "nudge"]


@pytest.fixture
def night():
    return Night()


def test_a_reset_time_is_reckoned_from_the_error_however_late_that_is_read(night):
    limit = ProviderError("You've hit your limit · resets 9am (UTC)")
    night.report(seen.Prompt("Write the parser"), seen.Failed(limit, at=NOON - 6 * HOUR))
    assert night.nudges(NOON + 120) == ["resume_after_error"]


def test_a_stop_that_an_operator_has_lifted_no_longer_makes_every_ending_done(night):
    night.report(seen.Prompt("Stop here for today."), seen.Stopped("All right."))
    night.operator(ev.NudgeRequested)
    assert night.nudges(NOON + 10) == ["manual_retry"]
    night.report(seen.TurnOpened("nudge"), seen.Stopped(NEXT_STEP))
    assert night.nudges(NOON + HOUR) == ["announced_work"]


def test_a_nudge_that_missed_its_reply_is_sent_later(night):
    night.report(seen.Prompt("Write the parser and its tests"))
    night.operator(ev.KeepGoing, terms=ev.JobTerms(duration=9 * HOUR))
    nudge = night.report(seen.Stopped(NEXT_STEP, takes_nudge=True))
    night.journal.write(lambda tx: tracker._take_back(nudge, tx))
    assert night.nudges(NOON + HOUR) == ["announced_work", "announced_work"]


def test_a_pane_that_shows_later_is_kept(night):
    for pane in (None, "%3", None):
        report = Report(Sighting("s", pane=pane), [seen.Alive()])
        night.journal.write(partial(night.recorder.record, update=report))
    assert night.journal.memory.world.member_of_session("s").root.pane == "%3"
