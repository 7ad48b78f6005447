"""`run`."""

import signal
import sys
from typing import Annotated

import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, split_name
from agentwatchd.config import load_settings
from agentwatchd.errors import UserError
from agentwatchd.run.child import CannotStart
from agentwatchd.run.detect import HOSTS
from agentwatchd.run.supervise import supervise

NOT_STARTED = 125  # As with env and timeout, so that it is not taken for the command's own code.


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The host's command line.")],
    host: Annotated[
        str | None, typer.Option(help=f"For a wrapper script: one of {', '.join(HOSTS)}.", show_default=False)
    ] = None,
    seat: Annotated[
        str | None, typer.Option("--as", metavar="TEAM/MEMBER", help="Work as this member, on its tasks.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Supervise one headless run. Exits with 90 if it was halted, 91 if it left work, or else as it did."""
    try:
        if seat is not None:
            seat = "/".join(part.strip() for part in split_name(seat))
        code = supervise(command, host, seat, load_settings(config), Api)
    except CannotStart:
        raise
    except UserError as error:
        error.exit_code = NOT_STARTED
        raise
    if -code in (
        signal.SIGHUP,
        signal.SIGINT,
        signal.SIGTERM,
    ):  # A shell ends its loop only on the real thing.
        signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
        signal.raise_signal(-code)
    sys.exit(code if code >= 0 else 128 - code)
