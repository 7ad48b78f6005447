"""The `agentwatchd` command. A command's module is imported only when it is needed."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from agentwatchd import __version__
from agentwatchd.errors import UserError

# By heading: each command, and the module that has a function (or a Typer group) of its name.
COMMANDS = {
    "Run": {"serve": "serving", "run": "running", "demo": "demo"},
    "See": {
        "status": "status",
        "explain": "explaining",
        "open": "opening",
        "tail": "records",
        "export": "records",
        "replay": "replaying",
        "agenda": "agenda",
    },
    "Act": {
        "nudge": "acting",
        "pause": "acting",
        "resume": "acting",
        "reset": "acting",
        "task": "tasks",
        "bind": "binding",
    },
    "Set up": {
        "connect": "setup",
        "disconnect": "setup",
        "doctor": "setup",
        "check-config": "serving",
        "service": "service",
        "backup": "backup",
    },
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"agentwatchd {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Wakes AI coding agents that stop with work left, and halts the ones that spin."""


def make_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, callback=_root)
    known = only == "--version" or any(only in commands for commands in COMMANDS.values())
    for heading, commands in COMMANDS.items():
        for name, module in commands.items():
            if name == only or not known:
                command = getattr(import_module(f"agentwatchd.cli.{module}"), name.replace("-", "_"))
                if isinstance(command, typer.Typer):
                    app.add_typer(command, name=name, rich_help_panel=heading)
                else:
                    app.command(name, rich_help_panel=heading)(command)
    return app


def main() -> None:
    try:
        make_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="agentwatchd")
    except UserError as error:
        print(f"agentwatchd: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # As with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
