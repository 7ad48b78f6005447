"""Turning keep going on and off. It says what will happen, and beforehand what stands in the way."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from agentwatchd.core.lookup import find_member
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import Label, Name, Text, is_within, quoted
from agentwatchd.core.model.policy import Policy
from agentwatchd.core.model.spend import CostCap, TokenCap
from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import DAY, FOREVER, Duration, format_duration, rfc3339
from agentwatchd.core.present.attention import command_for, command_on
from agentwatchd.core.present.explain import Finding
from agentwatchd.core.present.words import as_clause
from agentwatchd.core.rules.holds import HOLDS, holds_on
from agentwatchd.core.world import World
from agentwatchd.daemon.operator.outcome import name_of
from agentwatchd.dispatch.checks import directory_of
from agentwatchd.errors import Conflict, UserError
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.transaction import Transaction

End = Literal["kept_going", "reserved", "off", "not_kept_going"]
# A job outlasts these without anyone's help, or they have a warning of their own.
_NO_OBSTACLE = ("busy", "checking", "episode_spent", "suppressed", "headless")


class Wish(BaseModel):
    """What the dashboard may ask too. A job keeps each term that is left out; null clears one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    team: Name | None = None
    member: Name | None = None
    off: bool = Field(False, description="End the job")
    duration: Annotated[Duration, Field(gt=0, le=365 * DAY)] | None = Field(None, description="From now")
    max_cost: CostCap | None = Field(None, description="US dollars, counted from now")
    max_tokens: TokenCap | None = Field(None, description="Counted from now")


class OperatorsWish(Wish):
    """It can name a command, so only the operator's token may send it."""

    cwd: Annotated[Text, Field(pattern="^/")] | None = Field(
        None, description="Without a member: the one live session in here, or else the next to start"
    )
    check: Annotated[Text, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")] | None = Field(
        None, description="A shell command whose exit code 0 means done"
    )
    environment: dict[Label, Text] = Field({}, max_length=100, description="Added to the check's")


class JobOutcome(TypedDict):
    team: str | None  # None while the job waits for its session.
    member: str | None
    outcome: End
    done: bool  # False if it had no effect.
    text: str
    findings: list[Finding]  # What stands in the way.
    commands: list[str]  # That undo it.
    until: str | None


async def keep_going(engine: Engine, wish: Wish) -> JobOutcome:
    """Start, change or end a job. A wish that is refused changes nothing."""
    if wish.off and wish.model_fields_set & {"duration", "max_cost", "max_tokens", "check"}:
        raise UserError("a job that is turned off takes no check, time or cap")
    outcome = await engine.transact(lambda tx: _carry_out(tx, wish))
    if not wish.off and not engine.alert_channels:
        text = "No alert channel exists, so nobody will be told when it is done or why it stopped."
        outcome["findings"].append(_finding("no_alert_channel", text, "agentwatchd doctor"))
    return outcome


def _carry_out(tx: Transaction, wish: Wish) -> JobOutcome:
    cwd = wish.cwd if isinstance(wish, OperatorsWish) else None
    if wish.team and wish.member:
        member = find_member(tx.world, wish.team, wish.member)
    elif cwd is None or wish.team or wish.member:
        raise UserError("give both team and member" + ", or else cwd" * isinstance(wish, OperatorsWish))
    elif wish.off and _reserved(tx, cwd):
        tx.ingest([ev.JobReserved(cwd=cwd)])
        return _outcome(None, "off", f"The next session to start in {cwd} will not be kept going.")
    elif found := _only_session_in(tx.world, cwd, wish.off):
        member = found
    elif wish.off:
        return _outcome(None, "not_kept_going", f"No session in {cwd} has a job, and no job waits for one.")
    else:
        return _reserve(tx, wish, cwd)
    return _end(tx, member) if wish.off else _start(tx, wish, member)


def _only_session_in(world: World, cwd: str, with_job: bool) -> Member | None:
    """Of those that a person talks to. One in that very directory comes before those further down."""
    inside = [
        member
        for member in world.members()
        if member.root and member.root.has_listener and is_within(directory_of(member), cwd)
        if member.job or not with_job
    ]
    found = [member for member in inside if directory_of(member) == cwd] or inside
    if len(found) > 1:
        names = ", ".join(quoted(name_of(member)) for member in found[:5]) + ", …" * (len(found) > 5)
        raise Conflict(f"{len(found)} sessions are live in {cwd}; name one of {names}")
    return next(iter(found), None)


def _reserved(tx: Transaction, cwd: str) -> ev.JobTerms | None:
    waiting = (each for each in tx.world.shared.reservations if each.expires > tx.now)
    return next((each.terms for each in waiting if each.cwd == cwd), None)


def _terms(wish: Wish, former: ev.JobTerms | None, duration: float) -> ev.JobTerms:
    given = wish.model_dump(include=wish.model_fields_set & ev.JobTerms.model_fields.keys())
    return ev.JobTerms(
        **(former.model_dump() if former else {}) | given | {"duration": wish.duration or duration}
    )


def _start(tx: Transaction, wish: Wish, member: Member) -> JobOutcome:
    policy, job, root, name = member.team.policy, member.job, member.root, name_of(member)
    time_left = max(job.until - tx.now, 1) if job else policy.keep_going_for
    terms = _terms(wish, job.terms if job else None, time_left)
    if not member.active:
        raise Conflict(f"{name} has left its team")
    if root and root.run:
        raise Conflict(
            f"{name} is supervised by `agentwatchd run`, which takes --until, --for and caps itself"
        )
    if (terms.max_cost or policy.max_cost) and root and root.spend.unpriced:
        raise Conflict(
            f"{name} uses a model with no known price, so a cost cap cannot be kept; cap its tokens instead"
        )
    tx.ingest([ev.KeepGoing(team=member.team.name, member=member.name, terms=terms)])
    text = f"{name} will be kept going {_in_words(terms, policy, directory_of(member))}"
    outcome = _outcome(member, "kept_going", text, *_obstacles(member, tx.now))
    outcome["until"] = rfc3339(tx.now + terms.duration)
    outcome["commands"] = [command_on("keep-going --off", member.team.name, member.name)]
    return outcome


def _reserve(tx: Transaction, wish: Wish, cwd: str) -> JobOutcome:
    world, former = tx.world, _reserved(tx, cwd)
    if world.ignores(cwd):
        raise Conflict(f"{cwd} is ignored, so no session in it is supervised")
    policy = world.rules.policy_for(cwd=cwd)
    terms = _terms(wish, former, former.duration if former else policy.keep_going_for)
    tx.ingest([ev.JobReserved(cwd=cwd, terms=terms)])
    text = (
        f"No session is live in {cwd}. The next to start there will be kept going {_in_words(terms, policy)}"
    )
    outcome = _outcome(None, "reserved", text, *[_SHADOW] * (world.rules.mode == "shadow"))
    if world.shared.paused_until > tx.now:
        paused = "Everything is paused, so it is not pushed until the pause ends."
        outcome["findings"].append(_finding("paused", paused))
    outcome["commands"] = ["agentwatchd keep-going --off"]
    return outcome


def _end(tx: Transaction, member: Member) -> JobOutcome:
    had_job, name = member.job is not None, name_of(member)
    if had_job:
        tx.ingest([ev.KeepGoing(team=member.team.name, member=member.name)])
    text = f"Ended the job of {name}." if had_job else f"{name} had no job."
    if member.kept_going:
        text += " It is still kept going, by `policy.keep_going` in the configuration."
    return _outcome(member, "off" if had_job else "not_kept_going", text)


def _in_words(terms: ev.JobTerms, policy: Policy, directory: str | None = None) -> str:
    check, cost = terms.check or policy.check, terms.max_cost or policy.max_cost
    goal = (
        f"{quoted(check)} passes{f' in {directory}' if directory else ''}" if check else "it says it is done"
    )
    caps = [f"${cost:,.2f}"] if cost else []
    caps += [f"{tokens:,} tokens"] if (tokens := terms.max_tokens or policy.max_tokens) else []
    spend = (
        f"It is halted once it has spent {' or '.join(caps)} from now." if caps else "Its spend has no cap."
    )
    return f"until {goal}, for at most {format_duration(terms.duration)}. {spend}"


def _obstacles(member: Member, now: float) -> Iterator[Finding]:
    root = member.root
    if member.team.mode == "shadow":
        yield _SHADOW
    if root and root.headless:
        text = "It is a headless run, which cannot be woken. Start it with `agentwatchd run` instead."
        yield _finding("headless", text)
    elif root and not root.wakeable:
        text = (
            "It cannot be woken once it is idle, so it is nudged only as its turns end, and may stay stopped "
            "after a provider's error. `agentwatchd run` can resume it."
        )
        yield _finding("unwakeable", text)
    if root and member.check_command and not root.cwd:
        yield _finding("no_directory", "Its session has not said where it works, so the check cannot start.")
    if root and (member.max_cost or member.max_tokens) and root.ending and not root.spend.tokens:
        yield _finding("no_usage", "Its host has reported no usage so far, and without that no cap holds.")
    for name, until in holds_on(member, now).items():
        if name == "paused" or (until >= FOREVER and name not in _NO_OBSTACLE):
            hold = HOLDS[name]
            text = f"It is not pushed until {hold.ends}, because {as_clause(hold.says)}."
            verb = None if name == "asked" else hold.command  # A question wants its answer, not a nudge.
            yield _finding(name, text, command_for(verb, member.team.name, member.name))


def _finding(name: str, text: str, command: str | None = None) -> Finding:
    return Finding(kind="hold", name=name, text=text, at=None, command=command)


_SHADOW = _finding("shadow", "Its team is in shadow mode, so it will not be nudged, checked or halted.")


def _outcome(member: Member | None, end: End, text: str, *findings: Finding) -> JobOutcome:
    return JobOutcome(
        team=member.team.name if member else None,
        member=member.name if member else None,
        outcome=end,
        done=end != "not_kept_going",
        text=text,
        findings=list(findings),
        commands=[],
        until=None,
    )
