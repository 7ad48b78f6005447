"""`nudge`, `pause`, `resume` and `reset`. Each reports what came of it, read back from the daemon."""

import time
from collections.abc import Collection, Sequence
from typing import Annotated

import typer

from agentwatchd.cli.api import Api, Record
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, full_name, print_json, seconds_in
from agentwatchd.cli.explaining import print_findings
from agentwatchd.cli.naming import MemberArgument, NameArgument, Target, look_up, look_up_member
from agentwatchd.cli.table import command_line, say
from agentwatchd.config import load_settings
from agentwatchd.core.model.times import format_duration, rfc3339
from agentwatchd.core.present.explain import Finding, command_for
from agentwatchd.core.rules.trips import TRIPS

PATIENCE = 5.0  # How long `nudge` stays to see a delivery end.
NOT_NUDGED = 5  # An exit code.
# By outcome: the sentence, and the kinds of finding that give the reason.
_NUDGE_OUTCOMES = {
    "delivered": ("Nudged {}.", ()),
    "unconfirmed": ("Sent a nudge to {}, but its host did not confirm it.", ()),
    "sending": ("A nudge is on its way to {}; `agentwatchd tail` shows how it ends.", ()),
    "shadow": ("A nudge for {} was recorded but not sent, because its team is in shadow mode.", ()),
    "waiting": ("The nudge for {} has to wait.", ("hold", "next")),
    "superseded": ("The nudge for {} was called off just before it was sent.", ("state", "hold", "next")),
    "dropped": ("{} was not nudged.", ("state", "evidence")),
    "undeliverable": ("{} was not nudged.", ("escalation",)),
}


def nudge(name: MemberArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Nudge a member now, and reset its budgets. It waits for an open turn to end."""
    api = Api(load_settings(config))
    target = look_up_member(api, name)
    before, count = api.last_seq(), api.get(target.path)["nudges"]["total"]
    _send(api, "nudge_requested", target)
    view = api.get(target.path)
    coming = view["next"]
    imminent = coming and coming["action"] != "escalate" and coming["in_seconds"] < PATIENCE - 1
    if view["nudges"]["total"] == count and view["state"] != "needs_sync":
        outcome = "dropped"
    elif view["nudges"]["total"] > count or imminent:
        outcome = _see_through(api, target, before, under_way=bool(coming and coming["action"] == "deliver"))
    else:
        outcome = "waiting"
    sentence, kinds = _NUDGE_OUTCOMES[outcome]
    _report(json, target, outcome, sentence.format(target.name), _findings(api, target, kinds))
    if outcome in ("dropped", "undeliverable"):
        raise typer.Exit(NOT_NUDGED)


def _see_through(api: Api, target: Target, after: int, under_way: bool) -> str:
    give_up_at = time.monotonic() + PATIENCE
    for record in api.stream(after, PATIENCE):
        if (record["team"], record.get("member")) == (target.team, target.member):
            if record["type"] == "delivery" and not record["id"].startswith("team-notice:"):
                return str(record["outcome"])
            if record["type"] == "nudge" and record["shadow"]:
                return "shadow"
            under_way |= record["type"] == "nudge"
        if time.monotonic() > give_up_at:
            break
    return "sending" if under_way else "waiting"


def pause(
    name: NameArgument,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="Such as 30m or 2h. By default, until `resume`."),
    ] = None,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Hold back nudges and alerts for a member or a team. The circuit breaker stays on."""
    seconds = None if duration is None else seconds_in("--for", duration)
    if seconds == 0:
        fail("--for: must be longer than nothing; `agentwatchd resume` ends a pause")
    api = Api(load_settings(config))
    target = look_up(api, name)
    until = target.now + seconds if seconds else None
    _send(api, "paused", target, until=until)
    who = target.name if target.member else f"team {target.name}"
    text = f"Paused {who} {f'for {format_duration(seconds)}' if seconds else 'until it is resumed'}."
    if target.member and target.team_paused:
        text += " Its team is paused as well."
    undo = command_for("resume", target.team, target.member)
    _report(json, target, "paused", text, commands=[undo], until=until and rfc3339(until))


def resume(name: NameArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """End the pause of a member or a team."""
    api = Api(load_settings(config))
    target = look_up(api, name)
    was_paused = target.member in target.paused_members if target.member else target.team_paused
    _send(api, "resumed", target)
    if not target.member and len(target.members) == 1 and target.paused_members:
        was_paused = True
        _send(api, "resumed", target, member=target.members[0])
    after = look_up(api, name)
    outcome, text = ("resumed", "Resumed {}.") if was_paused else ("not_paused", "{} was not paused.")
    text, still_paused = text.format(target.name), list[str | None]()
    if target.member and after.team_paused:
        outcome, still_paused = "still_paused", [None]
        text = f"{target.name} is still paused, because its whole team is."
    elif not target.member and after.paused_members:
        still_paused += after.paused_members
        text += " Members that were paused one by one are still paused."
    commands = [command_for("resume", target.team, member) for member in still_paused]
    names = [full_name(target.team, member) for member in still_paused]
    _report(json, target, outcome, text, commands=commands, still_paused=names)


def reset(name: MemberArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Close a member's circuit breakers, so that its sessions can work again."""
    api = Api(load_settings(config))
    target = look_up_member(api, name)
    before = api.get(target.path)
    _send(api, "breaker_reset", target)
    if causes := " and ".join(dict.fromkeys(TRIPS[breaker["reason"]].says for breaker in before["breakers"])):
        text = f"Reset the breaker of {target.name}, which was halted for {causes}."
        findings = _findings(api, target, ("hold", "next"))
        if api.get(target.path)["nudges"]["total"] > before["nudges"]["total"]:
            text, findings = f"{text} The nudge that was due follows at once.", []
        _report(json, target, "reset", text, findings)
    else:
        _report(json, target, "not_tripped", f"{target.name} had no open breaker.")


def _send(api: Api, kind: str, target: Target, **fields: object) -> None:
    api.post("/v1/events", {"type": kind, "team": target.team, "member": target.member} | fields)


def _findings(api: Api, target: Target, kinds: Collection[str]) -> list[Finding]:
    findings = api.get(f"{target.path}/explanation")["findings"] if kinds else []
    # While a hold lasts, the nudge is not on the clock, and what is on it would mislead.
    on_hold = any(finding["kind"] == "hold" and not finding["at"] for finding in findings)
    return [each for each in findings if each["kind"] in kinds and not (on_hold and each["kind"] == "next")]


def _report(
    as_json: bool,
    target: Target,
    outcome: str,
    text: str,
    findings: Sequence[Finding] = (),
    commands: Sequence[str | None] = (),
    **details: object,
) -> None:
    if as_json:
        who: Record = {"team": target.team, "member": target.member}
        print_json(who | {"outcome": outcome, "text": text, "findings": findings} | details)
        return
    say(text)
    print_findings(findings)
    for command in filter(None, commands):
        print(command_line(command, indent=2))
