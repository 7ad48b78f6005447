"""`setup`: from a fresh installation to supervised agents."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agentwatchd.cli import service as services
from agentwatchd.cli.api import Api, DaemonDown
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, outcome_of, warn
from agentwatchd.cli.connecting import (
    DryRunOption,
    ProjectOption,
    recipe_of,
    show_diff,
    site_to_connect,
    tell_daemon,
)
from agentwatchd.cli.examining import examine, show_check
from agentwatchd.config import config_file, load_settings
from agentwatchd.connect.files import rewrite_all
from agentwatchd.connect.own_config import with_alert_urls
from agentwatchd.connect.plan import Plan, carry_out, plan_connect
from agentwatchd.connect.preview import short_path, summary
from agentwatchd.connect.recipe import Site
from agentwatchd.core.present.words import counted
from agentwatchd.dispatch.notifiers import has_desktop, notifiers, url_problem
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS, find_host
from agentwatchd.settings import Settings
from agentwatchd.settings.files import usual_config_file

DAEMON_START = 30.0


def setup(
    hosts: Annotated[
        list[str] | None, typer.Argument(help="Default: every host on PATH.", show_default=False)
    ] = None,
    project: ProjectOption = False,
    alert: Annotated[
        list[str] | None,
        typer.Option("--alert", metavar="URL", help="Add this Apprise URL as an alert channel."),
    ] = None,
    service: Annotated[
        bool | None,
        typer.Option("--service/--no-service", help="Run the daemon as a user service.", show_default=False),
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show each change in full.")] = False,
    dry_run: DryRunOption = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Say yes to the hosts and the service.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Connect the installed hosts, add an alert channel, start the daemon and check it all."""
    urls = [url.strip() for url in alert or ()]
    for problem in filter(None, map(url_problem, urls)):
        fail(f"--alert: {problem}")
    names = list(dict.fromkeys(find_host(host).name for host in hosts or ())) or _installed_hosts()
    steps = _Steps(config, load_settings(config), yes, dry_run)
    with outcome_of(as_json, dry_run=dry_run, hosts=steps.connected, problems=steps.problems) as outcome:
        steps.connect(names, project, diff)
        has_new_channel = steps.add_alerts(urls)
        steps.run_daemon(service, has_new_channel)
        if dry_run:
            typer.echo("Dry run: nothing was changed.")
        else:
            outcome["checks"] = steps.check(test_alert=has_new_channel)
    raise typer.Exit(1 if steps.problems else 0)


def _installed_hosts() -> list[str]:
    return [name for name in HOSTS if (program := recipe_of(name).program) and shutil.which(program)]


@dataclass
class _Steps:
    """One that goes wrong is noted in `problems`, and the others still run."""

    config: Path | None
    settings: Settings
    yes: bool
    dry_run: bool
    connected: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def connect(self, hosts: Sequence[str], project: bool, diff: bool) -> None:
        if not hosts:
            programs = ", ".join(filter(None, (recipe_of(name).program for name in HOSTS)))
            self._note(f"no host is on PATH ({programs}); install one, or name it: agentwatchd setup HOST")
        plans = self._plan(hosts, project)
        if diff:
            _show_diffs(plans)
        if not plans or self.dry_run:
            return
        if not self._agrees_to(plans):
            typer.echo("They were left as they are. To connect only some: agentwatchd setup HOST...")
            return
        for site, _ in plans:
            recipe = recipe_of(site.host)
            try:
                carry_out(site.state_dir, partial(plan_connect, recipe, site))
            except UserError as error:
                self._note(f"{recipe.title} was not connected: {error}")
                continue
            self.connected.append(site.host)
            typer.echo(f"{recipe.title} is connected.")
            for line in recipe.advice(site):
                typer.echo(f"  {line}")
        tell_daemon(self.settings)

    def _plan(self, hosts: Sequence[str], project: bool) -> list[tuple[Site, Plan]]:
        """Prints a summary for each host, and gives those with something to change."""
        plans = []
        for host in hosts:
            recipe = recipe_of(host)
            try:
                plan = plan_connect(recipe, site := site_to_connect(self.settings, host, project))
            except UserError as error:
                self._note(f"{recipe.title} cannot be connected: {error}")
                continue
            if plan.rewrites:
                typer.secho(recipe.title, bold=True)
                typer.echo("".join(f"  {line}\n" for line in summary(plan)), nl=False)
                plans.append((site, plan))
            else:
                typer.echo(f"{recipe.title} is already connected.")
                self.connected.append(host)
        return plans

    def _agrees_to(self, plans: Sequence[tuple[Site, Plan]]) -> bool:
        question = "Make these changes? `disconnect` takes them back. [Y/n, d for the diff]"
        while not self.yes and (answer := _ask(question).lower()) not in ("", "y", "yes"):
            if answer in ("n", "no"):
                return False
            if answer in ("d", "diff"):
                _show_diffs(plans)
        return True

    def add_alerts(self, urls: Sequence[str]) -> bool:
        """Whether the configuration has gained a channel."""
        known = [url.get_secret_value() for url in self.settings.alerts.urls]
        if not (urls or known or self.yes or self.dry_run):
            urls = self._ask_for_url()
        if not (urls := [url for url in urls if url not in known]):
            return False
        file = config_file(self.config) or usual_config_file()
        if os.environ.get("AGENTWATCHD_ALERTS__URLS"):
            self._note("AGENTWATCHD_ALERTS__URLS overrides the configuration file; add the URL there")
            return False
        try:
            rewrite = with_alert_urls(file, urls)
            if not self.dry_run:
                rewrite_all([rewrite])
        except UserError as error:
            self._note(f"the alert channel was not added: {error}")
            return False
        verb = "Would add" if self.dry_run else "Added"
        typer.echo(f"{verb} {counted(len(urls), 'alert channel')} to {short_path(file)}, for your eyes only.")
        return not self.dry_run

    def _ask_for_url(self) -> list[str]:
        on_desktop = self.settings.alerts.desktop and has_desktop()
        typer.echo(
            f"\nAlerts tell you when an agent needs you. {'They go to this desktop. ' * on_desktop}"
            "To get them on your phone or in a chat, give an Apprise URL,\n"
            "such as ntfy://A-TOPIC-NOBODY-CAN-GUESS or a Slack or Discord webhook's address."
        )
        while (url := _ask("Alert URL (Enter for none):")) and (problem := url_problem(url)):
            typer.echo(f"That will not do: {problem}.")
        return [url] if url else []

    def run_daemon(self, as_service: bool | None, has_new_channel: bool) -> None:
        if self._daemon_answers():
            typer.echo(f"The daemon is already running at {self.settings.url}.")
            if has_new_channel and not (services.reload_service() and self._wait_for_channels()):
                typer.echo("Restart it, or send it SIGHUP, so that it uses the new channel.")
            if as_service:
                typer.echo("If that is not the service, stop it and run this again.")
        elif as_service is False:
            return
        elif not services.can_run_service():
            say = self._note if as_service else typer.echo
            say("No user service can be started here. Keep `agentwatchd serve` running yourself.")
        elif self.dry_run:
            typer.echo("Would install the daemon as a user service, and start it.")
        elif as_service or self.yes or _confirm("\nRun the daemon as a user service, now and at each login?"):
            self._start_service()

    def _start_service(self) -> None:
        try:
            typer.echo(services.start_service(self.config))
        except UserError as error:
            self._note(str(error))
            return
        if not _comes_true(lambda: Api(self.settings).get("/v1/hosts")):
            self._note("the service does not answer; `agentwatchd serve` shows why")

    def _wait_for_channels(self) -> bool:
        wanted = set(notifiers(load_settings(self.config).alerts)) - {"desktop"}
        api = Api(self.settings)
        return _comes_true(lambda: wanted <= {each["name"] for each in api.get("/v1/alerts")["channels"]})

    def _daemon_answers(self) -> bool:
        try:
            Api(self.settings).get("/v1/hosts")
        except UserError as error:
            return not isinstance(error, DaemonDown)
        return True

    def check(self, test_alert: bool) -> list[dict[str, object]]:
        """Runs `doctor`, and shows only what needs a person."""
        found = list(examine(self.settings, None, test_alert))
        passed = sum(check.status == "ok" for _, check in found)
        typer.echo(f"\nagentwatchd doctor: {counted(passed, 'check')} passed.")
        # Of a host that has not been started yet, a warning says only that.
        unstarted = {host for host, check in found if (check.name, check.status) == ("events", "warn")}
        for host, check in found:
            is_doubt = check.status == "warn" and (host not in unstarted or check.name == "version")
            if check.status == "fail" or is_doubt or (test_alert and check.name == "alert"):
                show_check(host, check)
        if self.problems or any(check.status == "fail" for _, check in found):
            typer.echo("Not ready yet. Mend the above, then run `agentwatchd setup` again.")
        elif self.connected:
            typer.echo("Ready. Start an agent as usual, and see it with `agentwatchd status`.")
        return [{"host": host, **asdict(check)} for host, check in found]

    def _note(self, problem: str) -> None:
        self.problems.append(problem)
        warn(problem)


def _show_diffs(plans: Sequence[tuple[Site, Plan]]) -> None:
    for _, plan in plans:
        show_diff(plan)


def _ask(question: str) -> str:
    try:
        return str(typer.prompt(question, default="", show_default=False, prompt_suffix=" ")).strip()
    except typer.Abort:
        raise UserError("setup stopped at a question that got no answer (--yes asks none)") from None


def _confirm(question: str) -> bool:
    while (answer := _ask(f"{question} [Y/n]").lower()) not in ("", "y", "yes", "n", "no"):
        pass
    return not answer.startswith("n")


def _comes_true(ask_daemon: Callable[[], object]) -> bool:
    deadline = time.monotonic() + DAEMON_START
    while time.monotonic() < deadline:
        with suppress(UserError):  # A daemon listens before it has made its token.
            if ask_daemon():
                return True
        time.sleep(0.1)
    return False
