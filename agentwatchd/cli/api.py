"""The commands' way to the running daemon. `http.client`, because it costs no time to import."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import quote, urlencode

from pydantic_core import from_json, to_json

from agentwatchd.core.model.names import printable
from agentwatchd.errors import UserError
from agentwatchd.settings import Settings
from agentwatchd.settings.tokens import operator_token

Record = dict[str, Any]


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

    def get(self, path: str, **query: object) -> Any:
        given = urlencode({key: value for key, value in query.items() if value is not None}, errors="replace")
        return self._exchange("GET", f"{path}?{given}" if given else path)

    def post(self, path: str, body: object = None) -> Any:
        return self._exchange("POST", path, body)

    def _exchange(self, method: str, path: str, body: object = None) -> Any:
        with self.open(method, path, body) as reply:
            try:
                return from_json(reply.read())
            except ValueError:
                raise DaemonDown(f"what answers at {self._settings.url} is not agentwatchd") from None

    def last_seq(self) -> int:
        return int(self.get("/v1/journal", limit=1)["last_seq"])

    def records(self, after: int, last: int, team: str | None = None) -> Iterator[list[Record]]:
        """Pages of the journal, as far as the record `last`."""
        while after < last and (page := self.get("/v1/journal", after=after, team=team)["records"]):
            yield [record for record in page if record["seq"] <= last]
            after = page[-1]["seq"]

    def stream(self, after: int, patience: float | None = None) -> Iterator[Record]:
        """Records as they are written. Ends after a silence of `patience`; raises if the daemon stops."""
        listener = Api(self._settings, self._token, patience)
        with listener.open("GET", f"/v1/journal?after={after}", accept="text/event-stream") as reply:
            try:
                for line in reply:
                    if line.startswith(b"data:") and line.endswith(b"\n"):
                        yield from_json(line[5:])
            except TimeoutError:
                return
        raise DaemonDown(f"the daemon at {self._settings.url} has stopped")

    def wait_until_back(self) -> None:
        pause = 0.1
        while True:
            time.sleep(pause)
            with suppress(DaemonDown):
                self.last_seq()
                return
            pause = min(pause * 2, 2)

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
