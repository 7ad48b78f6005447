"""`service install` and `service uninstall`."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from platformdirs import user_config_path

from agentwatchd.cli.common import ConfigOption, JsonOption, fail, outcome_of
from agentwatchd.config import config_file, load_settings
from agentwatchd.connect.files import Content, Rewrite, read, rewrite_all
from agentwatchd.daemon.launchd import LABEL, log_file, user_agent
from agentwatchd.daemon.unit import NAME, user_unit

service = typer.Typer(no_args_is_help=True, help="Run the daemon as a user service of systemd or launchd.")


class _Manager(NamedTuple):
    """What differs between systemd and launchd."""

    file: Path
    render: Callable[[Sequence[str], Mapping[str, str]], str]
    to_start: str
    to_stop: str
    probe: str  # The commands. This one succeeds where the manager can be reached.
    start: Sequence[str]  # One that begins with a dash may fail.
    reload: str
    afterwards: str
    enabling_link: Path | None = None


def _systemd() -> _Manager:
    folder = user_config_path() / "systemd" / "user"
    return _Manager(
        folder / NAME,
        user_unit,
        to_start="To start it now and at each login:\n"
        "  systemctl --user daemon-reload\n  systemctl --user enable --now agentwatchd\n"
        "To keep it running after you log out: loginctl enable-linger",
        to_stop="  systemctl --user stop agentwatchd\n  systemctl --user daemon-reload",
        probe="systemctl --user show-environment",
        start=[f"systemctl --user {verb}" for verb in ("daemon-reload", f"enable {NAME}", f"restart {NAME}")],
        reload=f"systemctl --user reload {NAME}",
        afterwards="To keep it running after you log out: loginctl enable-linger",
        enabling_link=folder / "default.target.wants" / NAME,
    )


def _launchd() -> _Manager:
    file, domain = Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist", f"gui/{os.getuid()}"
    stop = f"launchctl bootout {domain}/{LABEL}"
    return _Manager(
        file,
        user_agent,
        to_start="It starts at each login. To start it now:\n"
        f"  launchctl bootstrap {domain} {shlex.quote(str(file))}\n"
        f"If an earlier one is loaded, first: {stop}\n"
        f"To reload the configuration: agentwatchd check-config && launchctl kill HUP {domain}/{LABEL}\n"
        f"Its log is {log_file()}",
        to_stop=f"  {stop}",
        probe=f"launchctl print {domain}",
        start=[f"-{stop}", f"launchctl bootstrap {domain} {shlex.quote(str(file))}"],
        reload=f"launchctl kill HUP {domain}/{LABEL}",
        afterwards=f"Its log is {log_file()}",
    )


_MANAGERS = {"linux": _systemd, "darwin": _launchd}


@service.command()
def install(
    config: ConfigOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the unit and write nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Replace a unit that differs.")] = False,
    json: JsonOption = False,
) -> None:
    """Write the systemd unit or launchd agent for this installation. It starts nothing."""
    manager = _manager()
    file, text = manager.file, _unit(manager, config)
    with outcome_of(json, file=file, unit=text, dry_run=dry_run):
        if dry_run:
            print(text, end="")
            return
        before = read(file)
        if before and before.text != text and not yes:
            fail(f"{file} exists and differs; see the new one with --dry-run, or replace it with --yes")
        rewrite_all([Rewrite(file, before, Content(text, 0o644))])
        print(f"Wrote {file}. {manager.to_start}")


@service.command()
def uninstall(json: JsonOption = False) -> None:
    """Remove the unit or agent. The daemon's state stays."""
    manager = _manager()
    file = manager.file
    with outcome_of(json, file=file, removed=file.exists()):
        if not file.exists():
            print(f"There is no {file}")
            return
        try:
            if manager.enabling_link:
                manager.enabling_link.unlink(missing_ok=True)
            file.unlink()
        except OSError as error:
            fail(f"cannot remove {error.filename}: {error.strerror}")
        print(f"Removed {file}. If the daemon is running:\n{manager.to_stop}")


def can_run_service() -> bool:
    """False where no user's service manager runs, as in most containers."""
    return sys.platform in _MANAGERS and _failure_of(_manager().probe) is None


def start_service(config: Path | None) -> str:
    """Install the service, and start it now and at each login. Returns what to tell the user."""
    manager = _manager()
    rewrite_all([Rewrite(manager.file, read(manager.file), Content(_unit(manager, config), 0o644))])
    for command in manager.start:
        if (failure := _failure_of(command.removeprefix("-"))) and not command.startswith("-"):
            fail(f"wrote {manager.file}, but `{command}` failed: {failure}")
    return f"Wrote {manager.file}, and started the service. {manager.afterwards}"


def reload_service() -> bool:
    """Whether there is a service, and it has been told to read its configuration again."""
    return sys.platform in _MANAGERS and _manager().file.exists() and _failure_of(_manager().reload) is None


def _failure_of(command: str) -> str | None:
    try:
        done = subprocess.run(
            shlex.split(command), stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (
        (done.stderr.decode(errors="replace").strip() or f"exit {done.returncode}")
        if done.returncode
        else None
    )


def _unit(manager: _Manager, config: Path | None) -> str:
    environment = _environment(config)
    if left_out := sorted(n for n in os.environ if n.startswith("AGENTWATCHD_") and n not in environment):
        hint = "put the settings in the configuration file"
        print(f"The service will not see {', '.join(left_out)}; {hint}.", file=sys.stderr)
    # -P: a service starts in the home directory, which may hold a folder named like a module.
    return manager.render([sys.executable, "-P", "-m", "agentwatchd"], environment)


def _manager() -> _Manager:
    if not (describe := _MANAGERS.get(sys.platform)):
        fail("this needs Linux or macOS; have your service manager run `agentwatchd serve`")
    return describe()


def _environment(config: Path | None) -> dict[str, str]:
    """What the service needs to find the same files as this shell, whose variables it does not inherit."""
    settings = load_settings(config)
    environment = {
        name: value for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME") if (value := os.environ.get(name))
    }
    if config or os.environ.get("AGENTWATCHD_CONFIG"):
        environment["AGENTWATCHD_CONFIG"] = str(config_file(config))
    for key in ("listen", "state_dir", "token_file", "host_token_file"):
        if os.environ.get(name := f"AGENTWATCHD_{key.upper()}"):
            environment[name] = str(getattr(settings, key))
    return environment
