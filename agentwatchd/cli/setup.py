"""`connect`, `disconnect` and `doctor`."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from agentwatchd.cli.api import Api, DaemonDown
from agentwatchd.cli.common import ConfigOption, JsonOption, outcome_of, print_json
from agentwatchd.config import load_settings
from agentwatchd.connect.doctor import check_host, check_mcp
from agentwatchd.connect.plan import Plan, carry_out, connections, plan_connect, plan_disconnect
from agentwatchd.connect.preview import preview
from agentwatchd.connect.recipe import Check, Recipe, Site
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
_STATUS_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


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
    recipe = _recipe(host)
    if project and not recipe.takes_project:
        raise UserError(f"{recipe.title} cannot be connected for one project; leave out --project")
    if directory and not recipe.takes_directory:
        raise UserError(f"{recipe.title} takes no --dir")
    scope = Path.cwd() if project else None
    earlier = {(each.host, each.project): each.directory for each in connections(settings.state_dir)}
    site = _site(settings, host, scope, directory.resolve() if directory else earlier.get((host, scope)))
    if recipe.uses_forwarder and not site.which("curl"):
        raise UserError(f"{recipe.title}'s hooks need curl, which is not on PATH; install it first")

    with outcome_of(as_json, host=host, dry_run=dry_run) as outcome:
        outcome |= _review_and_apply(settings, partial(plan_connect, recipe, site), dry_run, yes)
        if dry_run:
            return
        typer.echo(f"{recipe.title} is connected. Sessions that are already open may need a restart.")
        outcome["advice"] = advice = list(recipe.advice(site))
        if not _reload(settings):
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
    scopes = [each.project for each in connections(settings.state_dir) if each.host == host]
    asked = Path.cwd() if project else None
    chosen = [scope for scope in scopes if everywhere or scope == asked]
    others = [str(scope or "all projects") for scope in scopes if scope not in chosen]
    with outcome_of(as_json, host=host, dry_run=dry_run, files=[], kept=[], remaining=others) as outcome:
        if chosen:
            make_plan = partial(plan_disconnect, settings.state_dir, host, chosen)
            outcome |= _review_and_apply(settings, make_plan, dry_run, yes)
            if dry_run:
                return
            _reload(settings)
        if others:
            typer.echo(f"{host} is still connected for {', '.join(others)}; --all disconnects it everywhere.")
        else:
            typer.echo(f"{host} is {'disconnected' if chosen else 'not connected'}.")


def doctor(
    host: Annotated[str | None, typer.Argument(help="Default: every connected host.")] = None,
    test_alert: Annotated[bool, typer.Option("--test-alert", help="Also try each alert channel.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Check each link between the hosts and the daemon. Exits with 1 if one is broken."""
    results = []
    for subject, check in _examine(load_settings(config), find_host(host).name if host else None, test_alert):
        results.append({"host": subject, **asdict(check)})
        if not as_json:
            status = typer.style(f"{check.status:4}", fg=_STATUS_COLOURS[check.status])
            typer.echo(f"{status}  {subject + ' ' if subject else ''}{check.name}: {check.detail}")
            if check.fix and check.status != "ok":
                typer.echo(f"      fix: {check.fix}")
    healthy = all(result["status"] != "fail" for result in results)
    if as_json:
        print_json({"ok": healthy, "checks": results})
    raise typer.Exit(0 if healthy else 1)


def _recipe(host: str) -> Recipe:
    recipe: Recipe = find_host(host).load("connect").RECIPE
    return recipe


def _site(settings: Settings, host: str, project: Path | None, directory: Path | None) -> Site:
    token = host_token(settings)
    return Site(host, settings.url, settings.state_dir, Path.home(), token, os.environ, project, directory)


def _review_and_apply(
    settings: Settings, make_plan: Callable[[], Plan], dry_run: bool, yes: bool
) -> dict[str, object]:
    """Show the plan, ask, and carry it out. Returns its summary."""
    plan = make_plan()
    files = [{"file": each.file, "action": each.action} for each in plan.rewrites]
    summary: dict[str, object] = {"files": files, "kept": plan.kept}
    for line in preview(plan):
        typer.secho(line, fg=_DIFF_COLOURS.get(line[0]), bold=line[0].isalpha())
    for kept in plan.kept:
        typer.echo(f"keep {kept}, which you have changed")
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


def _reload(settings: Settings) -> bool:
    """Tell the daemon what is connected now. False when it is down: it reads that as it starts."""
    try:
        Api(settings).post("/v1/hosts/reload")
    except DaemonDown:
        return False
    except UserError as error:
        typer.echo(f"The daemon did not take the change ({error}); restart it.", err=True)
    return True


def _examine(settings: Settings, only: str | None, test_alert: bool) -> Iterator[tuple[str | None, Check]]:
    """Every check, with the host that it is about."""
    live: dict[str, Any] | None = None
    try:
        live = Api(settings).get("/v1/hosts")["hosts"]
    except DaemonDown:
        yield None, Check("daemon", "fail", f"nothing answers at {settings.url}", "agentwatchd serve")
    except UserError as error:
        fix = "give this command the daemon's --config and AGENTWATCHD_TOKEN"
        yield None, Check("daemon", "fail", str(error), fix)
    else:
        yield None, Check("daemon", "ok", f"answers at {settings.url}")
        yield from ((None, check) for check in check_mcp(settings.url, host_token(settings)))
        if test_alert:
            yield from ((None, check) for check in _test_alert(settings))

    sites: dict[str, list[Site]] = {}
    for each in connections(settings.state_dir):
        if only in (None, each.host):
            sites.setdefault(each.host, []).append(_site(settings, each.host, each.project, each.directory))
    for host, scopes in sites.items():
        view = None if live is None else live.get(host, {})
        yield from ((host, check) for check in check_host(_recipe(host), scopes, view))
    if only and not sites:
        yield only, Check("settings", "fail", "not connected", f"agentwatchd connect {only}")
    elif not sites:  # No failure: a daemon may be fed through its API alone.
        yield None, Check("hosts", "warn", "none is connected", f"agentwatchd connect HOST ({_HOSTS})")


def _test_alert(settings: Settings) -> Iterator[Check]:
    try:
        channels = Api(settings).post("/v1/alerts/test")["channels"]
    except UserError as error:
        yield Check("alert", "fail", str(error), "look at the daemon's log")
        return
    if not channels:
        yield Check("alert", "fail", "there is no channel", "add one to the daemon's configuration")
    for channel in channels:
        if channel["ok"]:
            yield Check("alert", "ok", f"sent to {channel['name']}")
        else:
            fix = "check this channel's address in the daemon's configuration"
            yield Check("alert", "fail", f"could not send to {channel['name']}", fix)
