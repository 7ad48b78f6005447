"""Taking up a terminal session that began while the daemon was not watching."""

import time

from agentwatchd.core.model.times import DAY, LONG_AGO
from agentwatchd.hosts.claude import processes
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import Layout, Status
from agentwatchd.hosts.claude.transcript import last_row
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.files.transcripts import read_tail
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.sessions.view import Seat


def adopt(status: Status, layout: Layout, seat: Seat | None) -> tuple[Conversation, Report]:
    """Its conversation and its start. The first look then finds its last turn as one that was missed."""
    transcript = layout.find_transcript(status.session_id)
    last, typed_at = last_row(read_tail(transcript)), status.prompted_at
    conversation = Conversation(status.session_id, status.pid, transcript=transcript, status=status)
    has_worked = last is not None and typed_at is not None and last.at >= typed_at
    # Whoever has left a session alone for a day does not expect it to wake.
    is_abandoned = status.at_rest and time.time() - status.status_updated_at > DAY
    if is_abandoned or not has_worked:
        conversation.prompted_at, conversation.escaped_at = typed_at or LONG_AGO, time.time()
    sighting = Sighting(
        status.session_id,
        cwd=status.cwd,
        transcript=str(transcript) if transcript else None,
        headless=False,
        process=processes.process_of(conversation),
        title=status.name,
        pane=status.pane,
        wanted=seat,
    )
    return conversation, Report(sighting, [seen.Started(resumed=last is not None and not has_worked)])
