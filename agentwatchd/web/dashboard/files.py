"""The page's own files. They hold no data, so they need no token."""

from functools import cache
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import NotFound

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    # Trusted Types with no policy allowed: the browser itself refuses to read any string as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@cache
def _contents() -> dict[str, bytes]:
    static = files(__package__) / "static"
    return {file.name: file.read_bytes() for file in static.iterdir() if _suffix(file.name) in _TYPES}


def _suffix(name: str) -> str:
    return name.rpartition(".")[2]


async def get_file(_daemon: Daemon, request: Request) -> Response:
    """The dashboard's page, or a file that it loads."""
    name = request.path_params.get("name", "index.html")
    if name not in _contents():
        raise NotFound("no such path")
    return Response(_contents()[name], headers=_HEADERS, media_type=_TYPES[_suffix(name)])
