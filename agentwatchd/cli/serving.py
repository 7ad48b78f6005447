"""`serve` and `check-config`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import HttpUrl

from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.config import config_file, load_settings


def serve(config: ConfigOption = None) -> None:
    """Run the daemon. It needs no configuration."""
    settings = load_settings(config)
    # structlog would load it for a console that the daemon does not have, which takes 5 MB.
    sys.modules["rich"] = None  # type: ignore[assignment]
    from agentwatchd.web.server import serve

    del sys.modules["rich"]
    serve(settings, config)


def check_config(
    file: Annotated[Path | None, typer.Argument(help="The same as --config.", show_default=False)] = None,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Check the configuration and the AGENTWATCHD_ variables. With --json, print them, less secrets."""
    path = config_file(file or config)
    settings = load_settings(path)
    if settings.alerts.urls:
        from agentwatchd.dispatch.notifiers import notifiers

        notifiers(settings.alerts)
    if json:
        print_json(_without_secrets(settings.model_dump(mode="json")))
    else:
        print(f"{path} is valid" if path else "There is no configuration file; the defaults are valid")


def _without_secrets(value: Any, key: str = "") -> Any:
    """A URL keeps only its host, since a secret may be in its user, its path or its query."""
    if isinstance(value, dict):
        return {name: _without_secrets(each, name) for name, each in value.items()}
    if key not in ("url", "webhook") or not isinstance(value, str):
        return value
    parsed = HttpUrl(value)
    origin = f"{parsed.scheme}://{parsed.host}:{parsed.port}"
    return value if value.rstrip("/") in (origin, origin.rpartition(":")[0]) else f"{origin}/**********"
