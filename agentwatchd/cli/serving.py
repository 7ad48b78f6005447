"""`serve` and `check-config`."""

from pathlib import Path
from typing import Annotated

import typer

from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.config import config_file, load_settings


def serve(config: ConfigOption = None) -> None:
    """Run the daemon. It needs no configuration."""
    settings = load_settings(config)
    from agentwatchd.web.server import serve

    serve(settings, config)


def check_config(
    file: Annotated[Path | None, typer.Argument(help="The same as --config.", show_default=False)] = None,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Check the configuration and the AGENTWATCHD_ variables. With --json, print every setting in force."""
    path = config_file(file or config)
    settings = load_settings(path)
    if settings.alerts.urls:
        from agentwatchd.dispatch.notifiers import notifiers

        notifiers(settings.alerts)
    if json:
        print_json(settings.model_dump(mode="json"))
    else:
        print(f"{path} is valid" if path else "There is no configuration file; the defaults are valid")
