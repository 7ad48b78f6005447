"""`run`."""

import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, split_name
from agentwatchd.cli.keeping import CostOption, ForOption, TokensOption, UntilOption, read_terms
from agentwatchd.config import load_settings
from agentwatchd.core.model.names import quoted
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
    until: UntilOption = None,
    duration: ForOption = None,
    max_cost: CostOption = None,
    max_tokens: TokensOption = None,
    config: ConfigOption = None,
) -> None:
    """Supervise one headless run. Exits with 90 if it was halted, 91 if it left work, or else as it did."""
    try:
        if seat is not None:
            seat = "/".join(part.strip() for part in split_name(seat))
        terms = read_terms(until, duration, max_cost, max_tokens)
        code = supervise(command, host, seat, terms, load_settings(config), Api)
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


class _HintsAtDashes(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ours = {name for each in self.get_params(ctx) for name in each.opts}
        strays = [word for word in args[1:] if word.startswith("-") and word.partition("=")[0] not in ours]
        if strays and "--" not in args and not ctx.resilient_parsing:
            example = 'agentwatchd run -- claude -p "Fix it"'
            ctx.fail(f"No such option: {quoted(strays[0])}. Put -- before the command, as in: {example}")
        return super().parse_args(ctx, args)


run.parser = _HintsAtDashes  # type: ignore[attr-defined]  # `make_app` looks for it.
