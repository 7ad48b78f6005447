"""`doctor`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import typer

from agentwatchd.cli.api import Api, DaemonDown
from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.cli.connecting import recipe_of, site_of
from agentwatchd.config import load_settings
from agentwatchd.connect.doctor import check_adapter, check_host, check_limits, check_mcp
from agentwatchd.connect.plan import connections
from agentwatchd.connect.recipe import Check, Site
from agentwatchd.core.model.names import printable
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS, find_host
from agentwatchd.settings import Settings
from agentwatchd.settings.tokens import host_token

_STATUS_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}
_ADD_A_CHANNEL = "agentwatchd setup --alert URL; if alerts.urls has one already, reload the daemon"
_MEND_THE_CHANNEL = "check this channel's address in the daemon's configuration"


def doctor(
    host: Annotated[str | None, typer.Argument(help="Default: every connected host.")] = None,
    test_alert: Annotated[bool, typer.Option("--test-alert", help="Also try each alert channel.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Check each link between the hosts and the daemon. Exits with 1 if one is broken."""
    results = []
    for subject, check in examine(load_settings(config), find_host(host).name if host else None, test_alert):
        results.append({"host": subject, **asdict(check)})
        if not as_json:
            show_check(subject, check)
    healthy = all(result["status"] != "fail" for result in results)
    if as_json:
        print_json({"ok": healthy, "checks": results})
    raise typer.Exit(0 if healthy else 1)


def show_check(host: str | None, check: Check) -> None:
    status = typer.style(f"{check.status:4}", fg=_STATUS_COLOURS[check.status])
    typer.echo(f"{status}  {host + ' ' if host else ''}{check.name}: {printable(check.detail)}")
    if check.fix and check.status != "ok":
        typer.echo(f"      fix: {printable(check.fix)}")


def examine(settings: Settings, only: str | None, test_alert: bool) -> Iterator[tuple[str | None, Check]]:
    """Every check, with the host that it is about."""
    live: dict[str, Any] | None = None
    try:
        answer = Api(settings).get("/v1/hosts")
    except DaemonDown:
        yield None, Check("daemon", "fail", f"nothing answers at {settings.url}", "agentwatchd serve")
    except UserError as error:
        fix = "give this command the daemon's --config and AGENTWATCHD_TOKEN"
        yield None, Check("daemon", "fail", str(error), fix)
    else:
        live = answer["hosts"]
        yield None, Check("daemon", "ok", f"answers at {settings.url}")
        yield from ((None, check) for check in check_mcp(settings.url, host_token(settings)))
        yield from ((None, check) for check in check_limits(answer.get("limits_reached", ())))
        yield from ((None, check) for check in _check_alerts(settings, test_alert))
        for host, view in answer["hosts"].items():
            yield from ((host, check) for check in check_adapter(view) if only in (None, host))

    sites: dict[str, list[Site]] = {}
    for each in connections(settings.state_dir):
        if only in (None, each.host):
            sites.setdefault(each.host, []).append(site_of(settings, each.host, each.project, each.directory))
    for host, scopes in sites.items():
        view = None if live is None else live.get(host, {})
        yield from ((host, check) for check in check_host(recipe_of(host), scopes, view))
    if only and not sites:
        yield only, Check("settings", "fail", "not connected", f"agentwatchd connect {only}")
    elif not sites:  # No failure: a daemon may be fed through its API alone.
        fix = f"agentwatchd setup, or agentwatchd connect HOST ({', '.join(HOSTS)})"
        yield None, Check("hosts", "warn", "none is connected", fix)


def _check_alerts(settings: Settings, test: bool) -> Iterator[Check]:
    try:
        api = Api(settings)
        channels = (api.post("/v1/alerts/test") if test else api.get("/v1/alerts"))["channels"]
    except UserError as error:
        yield Check("alert", "fail", str(error), "look at the daemon's log, and restart it")
        return
    if not channels:
        detail = "there is no channel, so nobody is told when an agent needs a person"
        yield Check("alert", "fail" if test else "warn", detail, _ADD_A_CHANNEL)
    for channel in channels:
        if not channel["ok"] if test else channel["failing"]:
            yield Check("alert", "fail", f"could not send to {channel['name']}", _MEND_THE_CHANNEL)
        else:
            yield Check("alert", "ok", f"{'sent' if test else 'alerts go'} to {channel['name']}")
