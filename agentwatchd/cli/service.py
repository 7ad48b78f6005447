"""`service install` and `service uninstall`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_config_path

from agentwatchd.cli.common import ConfigOption, JsonOption, fail, outcome_of
from agentwatchd.config import config_file, load_settings
from agentwatchd.connect.files import Content, Rewrite, read, rewrite_all
from agentwatchd.daemon.unit import NAME, user_unit

service = typer.Typer(no_args_is_help=True, help="Run the daemon as a systemd user service.")


@service.command()
def install(
    config: ConfigOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the unit and write nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Replace a unit that differs.")] = False,
    json: JsonOption = False,
) -> None:
    """Write the user unit for this installation. It starts nothing."""
    file, environment = _unit_file(), _environment(config)
    # -P: a service starts in the home directory, which may hold a folder named like a module.
    text = user_unit([sys.executable, "-P", "-m", "agentwatchd"], environment)
    if left_out := sorted(n for n in os.environ if n.startswith("AGENTWATCHD_") and n not in environment):
        hint = "put the settings in the configuration file"
        print(f"The service will not see {', '.join(left_out)}; {hint}.", file=sys.stderr)
    with outcome_of(json, file=file, unit=text, dry_run=dry_run):
        if dry_run:
            print(text, end="")
            return
        before = read(file)
        if before and before.text != text and not yes:
            fail(f"{file} exists and differs; see the new one with --dry-run, or replace it with --yes")
        rewrite_all([Rewrite(file, before, Content(text, 0o644))])
        print(f"Wrote {file}. To start it now and at each login:")
        print("  systemctl --user daemon-reload\n  systemctl --user enable --now agentwatchd")
        print("To keep it running after you log out: loginctl enable-linger")


@service.command()
def uninstall(json: JsonOption = False) -> None:
    """Remove the user unit. The daemon's state stays."""
    file = _unit_file()
    with outcome_of(json, file=file, removed=file.exists()):
        if not file.exists():
            print(f"There is no {file}")
            return
        try:
            (file.parent / "default.target.wants" / NAME).unlink(missing_ok=True)
            file.unlink()
        except OSError as error:
            fail(f"cannot remove {error.filename}: {error.strerror}")
        print(f"Removed {file}. If the daemon is running:")
        print("  systemctl --user stop agentwatchd\n  systemctl --user daemon-reload")


def _unit_file() -> Path:
    if sys.platform != "linux":
        fail("systemd runs only on Linux; have your service manager run `agentwatchd serve`")
    return user_config_path() / "systemd" / "user" / NAME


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
