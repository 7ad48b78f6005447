"""Letting go of the sessions in directories that are ignored."""

from agentwatchd.core.model import events as ev
from agentwatchd.journal.transaction import Transaction


def drop_ignored(tx: Transaction) -> int:
    """End the live sessions in every ignored directory, with their jobs. Returns how many there were."""
    events: list[ev.Event] = []
    dropped = 0
    for member in tx.world.members():
        team, live = member.team.name, [each for each in member.sessions.values() if not each.ended]
        tops = {
            each.id
            for each in live
            if each.host and not (each.parent or each.run) and tx.world.ignores(each.cwd)
        }
        if member.job and member.root_id in tops:
            events.append(ev.KeepGoing(team=team, member=member.name))
        # The root goes last, so that none of the others takes its place.
        for each in sorted(live, key=lambda session: session is member.root):
            if each.top in tops:
                events.append(ev.SessionEnded(team=team, member=member.name, session=each.id))
        dropped += len(tops)
    tx.ingest(events)
    return dropped
