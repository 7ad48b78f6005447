"""The off switches: pausing a member, a team or everything, and ignoring a directory."""

import shlex

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import is_within
from agentwatchd.core.model.state import WHOLE_TEAM, Member, Team
from agentwatchd.core.model.times import LONG_AGO, format_duration, rfc3339
from agentwatchd.core.present.attention import command_on
from agentwatchd.core.present.explain import RESUME_ALL
from agentwatchd.core.present.words import counted
from agentwatchd.daemon.ignoring import drop_ignored
from agentwatchd.daemon.operator.outcome import End, Outcome, find, name_of, names_of, outcome_for
from agentwatchd.journal.transaction import Transaction

MOST_COMMANDS = 10


def pause(tx: Transaction, team: str, name: str | None, duration: float | None) -> Outcome:
    """Hold back nudges and alerts for a member, or without a name for its whole team."""
    subject, until = find(tx, team, name), tx.now + duration if duration else None
    team, name = names_of(subject)
    tx.ingest([ev.Paused(team=team, member=name, until=until)])
    is_team = isinstance(subject, Team) and not subject.solo
    text = f"Paused {'team ' * is_team}{name_of(subject)} {_how_long(duration)}."
    if isinstance(subject, Member) and not subject.team.solo and _has_pause(subject.team, tx.now):
        text += " Its team is paused as well."
    outcome = outcome_for(subject, "paused", text, commands=[_resume_command(subject)])
    outcome["until"] = rfc3339(until) if until else None
    return outcome


def resume(tx: Transaction, team_name: str, name: str | None) -> Outcome:
    """End the pause of a member or a team. A team of one also stands for its member."""
    subject = find(tx, team_name, name)
    team = subject.team if isinstance(subject, Member) else subject
    everyone: list[Member | Team] = [team, *team.members.values()]
    is_one = len(team.members) == 1 and (team.solo or subject is team)
    paused = [each for each in (everyone if is_one else [subject]) if _has_pause(each, tx.now)]
    tx.ingest([ev.Resumed(team=team.name, member=names_of(each)[1]) for each in paused])
    who = name_of(subject)
    end: End = "resumed" if paused else "not_paused"
    text = f"Resumed {who}." if paused else f"{who} was not paused."
    remaining = [each for each in (everyone if subject is team else [team]) if _has_pause(each, tx.now)]
    commands = list(map(_resume_command, remaining))
    if team.all_paused_until > tx.now:
        end, text = "still_paused", f"{who} is still paused, because everything is."
        commands.insert(0, RESUME_ALL)
    elif remaining and subject is not team:
        end, text = "still_paused", f"{who} is still paused, because its whole team is."
    elif remaining:
        text += " Members that were paused one by one are still paused."
    outcome = outcome_for(subject, end, text, commands=commands)
    outcome["still_paused"] = list(map(name_of, remaining))
    return outcome


def pause_all(tx: Transaction, duration: float | None) -> Outcome:
    """Hold back every nudge and alert, also for sessions that start later."""
    until = tx.now + duration if duration else None
    tx.ingest([ev.AllPaused(until=until)])
    text = f"Paused everything, new sessions too, {_how_long(duration)}. Loops are still halted."
    outcome = outcome_for(None, "paused", text, commands=[RESUME_ALL])
    outcome["until"] = rfc3339(until) if until else None
    return outcome


def resume_all(tx: Transaction) -> Outcome:
    """End the pause of everything. Pauses that were set one by one stay."""
    if was_paused := tx.world.shared.paused_until > tx.now:
        tx.ingest([ev.AllPaused(until=tx.now)])
    everyone: list[Member | Team] = [*tx.world.teams.values(), *tx.world.members()]
    remaining = [each for each in everyone if _has_pause(each, tx.now)]
    text = "Ended the pause of everything." if was_paused else "There was no pause of everything."
    if remaining:
        text += f" That leaves {counted(len(remaining), 'pause')} set by name."
    commands = map(_resume_command, remaining[:MOST_COMMANDS])
    outcome = outcome_for(None, "resumed" if was_paused else "not_paused", text, commands=commands)
    outcome["still_paused"] = list(map(name_of, remaining))
    return outcome


def ignore(tx: Transaction, directory: str) -> Outcome:
    """Stop following hosts' sessions in a directory and below it. The agents themselves go on."""
    tx.ingest([ev.DirectoryIgnored(cwd=directory)])
    text = f"Sessions in {directory} and below it are ignored: none is nudged, halted or recorded."
    if dropped := drop_ignored(tx):
        text += f" Stopped following {counted(dropped, 'live session')}."
    return outcome_for(None, "ignored", text, commands=[_unignore_command(directory)])


def unignore(tx: Transaction, directory: str) -> Outcome:
    world = tx.world
    if was_ignored := directory in world.shared.ignored:
        tx.ingest([ev.DirectoryIgnored(cwd=directory, ignored=False)])
    if world.ignores(directory):
        above = [each for each in world.shared.ignored if is_within(directory, each)]
        why = f"{above[0]} is" if above else "the configuration says so under [directories]"
        text = f"{directory} is still ignored, because {why}."
        return outcome_for(None, "still_ignored", text, commands=map(_unignore_command, above))
    if not was_ignored:
        return outcome_for(None, "not_ignored", f"{directory} was not ignored.")
    return outcome_for(
        None, "unignored", f"Sessions in {directory} are followed again from their next event."
    )


def _has_pause(subject: Member | Team, now: float) -> bool:
    """Whether it is paused in its own right."""
    team, key = (subject.team, subject.key) if isinstance(subject, Member) else (subject, WHOLE_TEAM)
    return team.pauses.get(key, LONG_AGO) > now


def _how_long(duration: float | None) -> str:
    return f"for {format_duration(duration)}" if duration else "until it is resumed"


def _resume_command(subject: Member | Team) -> str:
    return command_on("resume", *names_of(subject))


def _unignore_command(directory: str) -> str:
    return f"agentwatchd ignore --off {shlex.quote(directory)}"
