"""`task`: boards that the daemon owns."""

from pathlib import Path
from typing import Annotated, Any

import typer

from agentwatchd.cli.api import Api, path_of
from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.cli.naming import complete_team, look_up_team
from agentwatchd.cli.table import columns
from agentwatchd.config import load_settings

task = typer.Typer(no_args_is_help=True, help="List and change the tasks of a team's board.")
TeamArgument = Annotated[str, typer.Argument(show_default=False, autocompletion=complete_team)]
IdArgument = Annotated[str, typer.Argument(metavar="ID", show_default=False)]


@task.command()
def add(
    team: TeamArgument,
    subject: Annotated[str, typer.Argument(show_default=False)],
    owner: Annotated[str, typer.Option(metavar="MEMBER", help="Who is to do it.")] = "",
    blocked_by: Annotated[
        list[str] | None, typer.Option("--blocked-by", metavar="ID", help="A task to wait for. Repeatable.")
    ] = None,
    task_id: Annotated[str, typer.Option("--id", help="By default, the next free number.")] = "",
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Add a task. The team is made if it is new."""
    fields = {"subject": subject, "owner": owner, "blocked_by": blocked_by or []}
    _change(config, json, team, action="create", task_id=task_id, **fields)


@task.command("list")
def list_(
    team: TeamArgument,
    everything: Annotated[bool, typer.Option("--all", help="Finished tasks too.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """List the unfinished tasks, and who holds up each one that waits."""
    api = Api(load_settings(config))
    board = api.get(path_of(look_up_team(api, team)), finished=everything)
    tasks = board["tasks"]
    if json:
        print_json(tasks)
    elif tasks:
        print("\n".join(columns([("ID", "STATUS", "OWNER", "WAITS FOR", "SUBJECT"), *map(_row, tasks)])))
        if board["hold_ups"]:
            print("", *(f"{each['text']}." for each in board["hold_ups"]), sep="\n")
    else:
        print(f"No unfinished tasks ({board['task_count']} finished)")


@task.command()
def assign(
    team: TeamArgument,
    task_id: IdArgument,
    member: Annotated[str, typer.Argument(help="Leave it out to take the task from its owner.")] = "",
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Give a task to a member."""
    _change(config, json, team, action="assign", task_id=task_id, owner=member)


@task.command()
def done(
    team: TeamArgument, task_id: IdArgument, config: ConfigOption = None, json: JsonOption = False
) -> None:
    """Finish a task, and approve its review if it has one."""
    _change(config, json, team, action="complete", task_id=task_id)


@task.command()
def block(
    team: TeamArgument,
    task_id: IdArgument,
    blockers: Annotated[list[str], typer.Argument(metavar="BY...", help="The tasks to wait for.")],
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Make a task wait for others. A cycle is refused."""
    _change(config, json, team, action="block", task_id=task_id, blocked_by=blockers)


@task.command()
def unblock(
    team: TeamArgument,
    task_id: IdArgument,
    blockers: Annotated[
        list[str] | None, typer.Argument(metavar="[BY...]", help="By default, all that it waits for.")
    ] = None,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Let a task stop waiting for others, as to break a cycle."""
    _change(config, json, team, action="unblock", task_id=task_id, blocked_by=blockers or [])


def _change(config: Path | None, as_json: bool, team: str, **change: object) -> None:
    api = Api(load_settings(config))
    if change["action"] != "create":  # A new team may well be named after a session's directory.
        team = look_up_team(api, team)
    changed = api.post(f"{path_of(team)}/tasks", change)
    if as_json:
        print_json(changed)
    else:
        print(columns([(changed["id"], changed["status"], changed["owner"] or "-", changed["subject"])])[0])


def _row(each: dict[str, Any]) -> tuple[str, ...]:
    review = each["review"]
    status = f"review {review['state']} ({review['reviewer'] or 'no reviewer'})" if review else each["status"]
    waits_for = ", ".join(f"{end['task']} ({end['member'] or 'no owner'})" for end in each["holders"]) or "-"
    return each["id"], status, each["owner"] or "-", waits_for, each["subject"]
