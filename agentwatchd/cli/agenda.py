"""`agenda`."""

import sys
from pathlib import Path
from typing import Annotated

import structlog
import typer

from agentwatchd.cli.common import JsonOption, fail, print_json
from agentwatchd.cli.table import columns
from agentwatchd.core.model.names import printable
from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.present.messages import owed
from agentwatchd.core.world import World
from agentwatchd.hosts.agent_teams.files import TeamFiles, team_names
from agentwatchd.sessions.mirroring import mirror


def agenda(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="It holds teams/ and tasks/.", show_default=False)
    ],
    json: JsonOption = False,
) -> None:
    """Print each member's agenda from the team files of Claude Code or Agent Teams AI. Needs no daemon."""
    if not (directory / "teams").is_dir():
        fail(f"{directory} has no teams/ in it")
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # Problems are printed below.
    world = World(Rulebook())
    for name in team_names(directory):
        files = TeamFiles(directory, name)
        files.refresh()
        for event in mirror(None, files.copy()):
            world.fold(event, 0)
        for path, cause in files.problems().items():
            print(printable(f"agentwatchd: skipped {path}: {cause}"), file=sys.stderr)
    agendas = {
        team.name.lower(): {m.name.lower(): m.agenda.entries(team.board.tasks) for m in team.members.values()}
        for team in world.teams.values()
    }
    rows = [
        (f"{team}/{member}", item["task"], owed(item), item["subject"])
        for team, members in agendas.items()
        for member, items in members.items()
        for item in items
    ]
    if json:
        print_json(agendas)
    else:
        print(
            "\n".join(columns([("MEMBER", "TASK", "OWED", "SUBJECT"), *rows]))
            if rows
            else "Every agenda is empty"
        )
