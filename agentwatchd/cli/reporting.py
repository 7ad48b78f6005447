"""`report`."""

from typing import Annotated

import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, print_json, seconds_in
from agentwatchd.cli.naming import OnlyArgument, look_up
from agentwatchd.cli.table import TONES, command_line, paint, say
from agentwatchd.config import load_settings
from agentwatchd.core.model.names import printable
from agentwatchd.core.present.places import place_in_words
from agentwatchd.core.present.words import full_name


def report(
    name: OnlyArgument = None,
    since: Annotated[str, typer.Option(metavar="DURATION", help="How far to look back.")] = "12h",
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Say what happened while you were away: what finished, what waits, nudges, halts and cost."""
    if not seconds_in("--since", since):
        fail("--since: must be longer than nothing")
    api = Api(load_settings(config), timeout=300)
    whose = {} if name is None else look_up(api, name).names
    made = api.get("/v1/report", since=since, **whose)
    if json:
        print_json(made)
        return
    for line in made["lines"]:
        say(line)
    for each in made["members"]:
        who = paint(printable(full_name(each["team"], each["member"])), "bold")
        print(f"\n{who}  {paint(each['status'], TONES[each['tone']])}")
        if each["place"] and (where := place_in_words(each["place"])):
            say(where, "dim", indent=2)
        for line in each["lines"]:
            say(line, indent=2)
        if each["command"]:
            print(command_line(each["command"], indent=2))
