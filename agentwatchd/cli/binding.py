"""`bind`."""

from pathlib import Path
from typing import Annotated

import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, print_json, split_name
from agentwatchd.cli.naming import complete_name
from agentwatchd.cli.table import say
from agentwatchd.config import load_settings


def bind(
    name: Annotated[
        str, typer.Argument(metavar="TEAM/MEMBER", show_default=False, autocompletion=complete_name)
    ],
    session: Annotated[str | None, typer.Option(metavar="ID", help="A host's session id.")] = None,
    cwd: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", exists=True, file_okay=False, resolve_path=True, help="Sessions started here."
        ),
    ] = None,
    lead: Annotated[bool, typer.Option("--lead", help="Make the member the team's lead.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="End the member's bindings.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Say which sessions are which member. A member's live session is never displaced."""
    if sum(map(bool, (session, cwd, clear))) != 1:
        fail("give one of --session, --cwd and --clear")
    team, member = split_name(name)
    wish = {"team": team, "member": member, "session": session, "cwd": cwd, "lead": lead}
    reply = Api(load_settings(config)).post("/v1/bindings", wish)
    if json:
        print_json(reply)
    elif clear:
        say(f"No new session will be bound to {name}")
    elif reply["session"]:
        say(f"{name} is session {reply['session']}")
    else:
        say(
            f"{name} will be "
            + (f"the next session started in {cwd}" if cwd else f"session {session}, once seen")
        )
