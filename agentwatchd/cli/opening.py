"""`open`."""

import os
import sys
import webbrowser
from typing import Annotated
from urllib.parse import quote, urlencode

import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, print_json
from agentwatchd.config import load_settings
from agentwatchd.settings import Settings


def signed_in_url(api: Api, settings: Settings) -> str:
    """The dashboard's address with a code that signs one browser in, within a few minutes.

    The code is in the fragment, which a browser sends to no server or proxy.
    """
    code = api.post("/v1/sign-in-codes")["code"]
    return f"{settings.url}/#{urlencode({'code': code}, quote_via=quote)}"


def _has_screen() -> bool:
    """Without one, `webbrowser` would pick a text browser, which spends the code and can show nothing."""
    return sys.platform != "linux" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def open(
    print_only: Annotated[
        bool, typer.Option("--print", help="Print the address instead of starting a browser.")
    ] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Open the dashboard in a browser, signed in."""
    settings = load_settings(config)
    url = signed_in_url(Api(settings), settings)
    if json:
        print_json({"url": url})
    elif print_only:
        print(url)
    elif _has_screen() and webbrowser.open(url):
        print(f"Opened {settings.url}/ in your browser.")
    else:
        print("No browser could be started. This address signs one in, once:", file=sys.stderr)
        print(url)
