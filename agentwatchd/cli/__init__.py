"""The `agentwatchd` command. A command's module is imported only when it is needed."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from agentwatchd import __version__
from agentwatchd.errors import UserError

# By heading: each command, and the module that has a function (or a Typer group) of its name.
COMMANDS = {
    "Run": {"serve": "serving", "run": "running", "demo": "demo"},
    "See": {
        "status": "status",
        "explain": "explaining",
        "report": "reporting",
        "attach": "attaching",
        "open": "opening",
        "tail": "records",
        "export": "records",
        "replay": "replaying",
        "audit": "auditing",
        "agenda": "agenda",
    },
    "Act": {
        "keep-going": "keeping",
        "nudge": "acting",
        "pause": "acting",
        "resume": "acting",
        "reset": "acting",
        "dismiss": "acting",
        "ignore": "acting",
        "task": "tasks",
        "bind": "binding",
    },
    "Set up": {
        "setup": "first_run",
        "connect": "connecting",
        "disconnect": "connecting",
        "doctor": "examining",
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
    """Wakes AI coding agents that stop with work left, and halts the ones that spin.

    To see it at work, with no key and no host: agentwatchd demo
    """


def make_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=_root,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    known = only == "--version" or any(only in commands for commands in COMMANDS.values())
    for heading, commands in COMMANDS.items():
        for name, module in commands.items():
            if name == only or not known:
                command = getattr(import_module(f"agentwatchd.cli.{module}"), name.replace("-", "_"))
                if isinstance(command, typer.Typer):
                    app.add_typer(command, name=name, rich_help_panel=heading)
                else:
                    app.command(name, cls=getattr(command, "parser", None), rich_help_panel=heading)(command)
    return app


def _command_named() -> str | None:
    words = sys.argv
    if "_AGENTWATCHD_COMPLETE" in os.environ:  # The shell passes the line that is being typed.
        line = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
        words = line.split()
    return words[1] if len(words) > 1 else None


def _run() -> None:
    gc.disable()  # Imports make no garbage worth the search, then or at exit.
    app = make_app(_command_named())
    gc.freeze()
    gc.enable()
    try:
        app(prog_name="agentwatchd")
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):  # Typer would call it a failure.
            raise leaving.__context__ from None
        raise
    finally:
        sys.stdout.flush()


def _complain(message: str, exit_code: int) -> NoReturn:
    from agentwatchd.core.model.names import printable

    print("agentwatchd:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(exit_code)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except UserError as error:
        _complain(str(error), error.exit_code)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the last flush would fail as well.
        if isinstance(error, BrokenPipeError):  # As with `| head`.
            sys.exit(141)
        _complain(str(error), 1)
