"""The commands' way to the running daemon. `http.client`, because it costs no time to import."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import quote

from pydantic_core import from_json, to_json

from agentwatchd.config import Settings
from agentwatchd.config.tokens import operator_token
from agentwatchd.core.names import printable
from agentwatchd.errors import UserError


class DaemonDown(UserError):
    exit_code = 3


class ApiError(UserError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.exit_code = 4 if status == 404 else 1


def path_of(team: str, member: str | None = None) -> str:
    return f"/v1/teams/{quote(team, safe='')}" + (f"/members/{quote(member, safe='')}" if member else "")


class Api:
    def __init__(self, settings: Settings, token: str | None = None, timeout: float | None = 30) -> None:
        self._settings, self._token, self._timeout = settings, token, timeout

    def get(self, path: str) -> Any:
        with self.open("GET", path) as reply:
            return from_json(reply.read())

    def post(self, path: str, body: object = None) -> Any:
        with self.open("POST", path, body) as reply:
            return from_json(reply.read())

    @contextmanager
    def open(
        self, method: str, path: str, body: object = None, accept: str = "application/json"
    ) -> Iterator[HTTPResponse]:
        url = self._settings.url
        with closing(HTTPConnection(url.removeprefix("http://"), timeout=self._timeout)) as connection:
            try:
                connection.connect()
            except OSError:
                raise DaemonDown(
                    f"no daemon is running at {url}; start one with `agentwatchd serve`"
                ) from None
            token = self._token or operator_token(self._settings, create=False)
            headers = {
                "Authorization": f"Bearer {token}",
                "Content-Type": "application/json",
                "Accept": accept,
            }
            try:
                connection.request(method, path, None if body is None else to_json(body), headers)
                reply = connection.getresponse()
                if reply.status >= 400:
                    raise ApiError(reply.status, self._complaint(reply))
                yield reply
            except (TimeoutError, ConnectionResetError, HTTPException) as error:
                raise DaemonDown(f"the daemon at {url} stopped answering ({type(error).__name__})") from None

    def _complaint(self, reply: HTTPResponse) -> str:
        if reply.status == 401:
            return f"the daemon refused the token; is its state directory {self._settings.state_dir}?"
        try:
            return printable(str(from_json(reply.read())["error"]))
        except (ValueError, KeyError, TypeError):
            return f"{self._settings.url} answered {reply.status} {reply.reason}"
