"""`explain`."""

from collections.abc import Iterable
from typing import Any

from agentwatchd.cli.api import Api, path_of
from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.cli.naming import NameArgument, look_up
from agentwatchd.cli.table import Style, command_line, say
from agentwatchd.config import load_settings
from agentwatchd.core.model.names import quoted
from agentwatchd.core.present.explain import Finding
from agentwatchd.core.present.messages import owed, task_label
from agentwatchd.core.present.places import place_in_words
from agentwatchd.core.present.words import full_name

MOST_ITEMS = 10
_STYLES: dict[str, Style] = {"escalation": "red", "hold": "yellow"}


def explain(name: NameArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Say why a member is or is not nudged, what would change that, and when."""
    api = Api(load_settings(config))
    target = look_up(api, name)
    explanation = api.get(f"{target.path}/explanation")
    if json:
        print_json(explanation)
        return
    members = [explanation] if target.member else explanation["members"]
    team_findings = [] if target.member else explanation["findings"]
    hold_ups = [] if target.member else explanation["hold_ups"]
    if about_team := bool(team_findings or hold_ups or not members):
        say(target.team, "bold")
        print_findings(team_findings)
        for each in hold_ups:
            say(f"{each['text']}: {quoted(each['subject'], 80)}", indent=2)
    if not members:
        say("It has no members yet, so there is nobody to nudge.", indent=2)
    for number, member in enumerate(sorted(members, key=_is_calm)):
        if number or about_team:
            print()
        _print_member(member, api.get(path_of(target.team, member["member"])) if len(members) == 1 else None)


def _print_member(member: dict[str, Any], view: dict[str, Any] | None) -> None:
    say(full_name(member["team"], member["member"]), "bold")
    if where := place_in_words(member["place"]):
        say(where, "dim", indent=2)
    state, *others = member["findings"]
    print_findings([state])
    if view:
        _print_agenda(view)
    print_findings(others)
    if member["spend"]:
        say(f"It has used {member['spend']['text']}.", indent=2)
    names = (f"{each['kind']}={each['name']}" for each in member["findings"] if each["kind"] != "evidence")
    say(f"Code names: status={member['status_name']} {' '.join(names)}", "dim", indent=2)


def _is_calm(member: dict[str, Any]) -> bool:
    return all(finding["kind"] != "escalation" for finding in member["findings"])


def _print_agenda(view: dict[str, Any]) -> None:
    for entry in view["agenda"][:MOST_ITEMS]:
        say(f"- {task_label(entry)}: {owed(entry)}", indent=4)
    if view["agenda_size"] > MOST_ITEMS:
        say(f"- and {view['agenda_size'] - MOST_ITEMS:,} more", indent=4)


def print_findings(findings: Iterable[Finding]) -> None:
    """Each command once, after the last sentence that calls for it."""
    shown = list(findings)
    last_use = {finding["command"]: finding for finding in shown}
    for finding in shown:
        say(finding["text"], _STYLES.get(finding["kind"], ""), indent=2)
        command = finding["command"]
        if command and last_use[command] is finding and not command.startswith("agentwatchd explain "):
            print(command_line(command, indent=4))
