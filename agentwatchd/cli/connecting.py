"""`connect` and `disconnect`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agentwatchd.cli.api import Api, DaemonDown
from agentwatchd.cli.common import ConfigOption, JsonOption, outcome_of
from agentwatchd.config import load_settings
from agentwatchd.connect.plan import Plan, carry_out, connections, plan_connect, plan_disconnect
from agentwatchd.connect.preview import preview
from agentwatchd.connect.recipe import Recipe, Site
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS, find_host
from agentwatchd.settings import Settings
from agentwatchd.settings.tokens import host_token

_HOSTS = ", ".join(HOSTS)
HostArgument = Annotated[str, typer.Argument(help=f"One of {_HOSTS}.")]
ProjectOption = Annotated[bool, typer.Option("--project", help="Only the project in the current directory.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show the changes and make none.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def connect(
    host: HostArgument,
    project: ProjectOption = False,
    directory: Annotated[
        Path | None,
        typer.Option("--dir", exists=True, file_okay=False, help="The host's data, for agent-teams."),
    ] = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Add the hooks, MCP entry and settings that let the daemon supervise a host."""
    host, settings = find_host(host).name, load_settings(config)
    recipe, site = recipe_of(host), site_to_connect(settings, host, project, directory)

    with outcome_of(as_json, host=host, dry_run=dry_run) as outcome:
        outcome |= _review_and_apply(settings, partial(plan_connect, recipe, site), dry_run, yes)
        if dry_run:
            return
        typer.echo(f"{recipe.title} is connected. Sessions that are already open may need a restart.")
        outcome["advice"] = advice = list(recipe.advice(site))
        if not tell_daemon(settings):
            advice.append("The daemon is not running. Start it with: agentwatchd serve")
        for line in advice:
            typer.echo(line)


def disconnect(
    host: HostArgument,
    project: ProjectOption = False,
    everywhere: Annotated[bool, typer.Option("--all", help="Every project, and your own settings.")] = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Remove exactly what `connect` added."""
    host, settings = find_host(host).name, load_settings(config)
    recipe, asked = recipe_of(host), Path.cwd() if project else None
    known = [each for each in connections(settings.state_dir) if each.host == host]
    chosen = [each for each in known if everywhere or each.is_for(asked)]
    others = [str(each.project or "all projects") for each in known if each not in chosen]
    scopes = [*(each.project for each in chosen), *([None, Path.cwd()] if everywhere else [asked])]
    # Undoing needs no token, and must not make one.
    sites = [site_of(settings, host, scope, token="unused") for scope in dict.fromkeys(scopes)]
    make_plan = partial(plan_disconnect, recipe, sites)
    with outcome_of(as_json, host=host, dry_run=dry_run, files=[], kept=[], remaining=others) as outcome:
        if was_connected := bool(chosen or make_plan().rewrites):
            outcome |= _review_and_apply(settings, make_plan, dry_run, yes)
            if dry_run:
                return
            tell_daemon(settings)
        if others:
            typer.echo(f"{host} is still connected for {', '.join(others)}; --all disconnects it everywhere.")
        else:
            typer.echo(f"{host} is {'disconnected' if was_connected else 'not connected'}.")


def recipe_of(host: str) -> Recipe:
    recipe: Recipe = find_host(host).load("connect").RECIPE
    return recipe


def site_of(
    settings: Settings,
    host: str,
    project: Path | None,
    directory: Path | None = None,
    token: str | None = None,
) -> Site:
    token = token or host_token(settings)
    return Site(host, settings.url, settings.state_dir, Path.home(), token, os.environ, project, directory)


def site_to_connect(settings: Settings, host: str, project: bool, directory: Path | None = None) -> Site:
    """Where `connect` would put the host. It refuses what the host cannot do."""
    recipe, scope = recipe_of(host), Path.cwd() if project else None
    if project and not recipe.takes_project:
        raise UserError(f"{recipe.title} cannot be connected for one project; leave out --project")
    if directory and not recipe.takes_directory:
        raise UserError(f"{recipe.title} takes no --dir")
    earlier = {(each.host, each.project): each.directory for each in connections(settings.state_dir)}
    return site_of(settings, host, scope, directory.resolve() if directory else earlier.get((host, scope)))


def show_diff(plan: Plan) -> None:
    for line in preview(plan):
        typer.secho(line, fg=_DIFF_COLOURS.get(line[0]), bold=line[0].isalpha())


def _review_and_apply(
    settings: Settings, make_plan: Callable[[], Plan], dry_run: bool, yes: bool
) -> dict[str, object]:
    """Show the plan, ask, and carry it out. Returns its summary."""
    plan = make_plan()
    files = [{"file": each.file, "action": each.action} for each in plan.rewrites]
    summary: dict[str, object] = {"files": files, "kept": plan.kept + plan.unclaimed}
    show_diff(plan)
    for kept in plan.kept:
        typer.echo(f"keep {kept}, which you have changed")
    for kept in plan.unclaimed:
        typer.echo(f"keep {kept}: the record of what was added is gone, and you may have set it yourself")
    if not plan.rewrites:
        typer.echo("No file needs to change.")
    if dry_run:
        typer.echo("Dry run: nothing was changed.")
        return summary
    if plan.rewrites and not yes:
        try:
            typer.confirm("Make these changes?", abort=True)
        except typer.Abort:
            raise UserError("nothing was changed (--yes skips the question)") from None
    carry_out(settings.state_dir, make_plan)
    return summary


def tell_daemon(settings: Settings) -> bool:
    """Tell the daemon what is connected now. False when it is down: it reads that as it starts."""
    try:
        Api(settings).post("/v1/hosts/reload")
    except DaemonDown:
        return False
    except UserError as error:
        typer.echo(f"The daemon did not take the change ({error}); restart it.", err=True)
    return True
