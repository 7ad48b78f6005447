"""What `run` needs of an API client. Each call raises `UserError` when it fails."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from http.client import HTTPResponse
from typing import Any, Protocol

from agentwatchd.settings import Settings


class Client(Protocol):
    def get(self, path: str) -> Any: ...

    def post(self, path: str, body: object = None) -> Any: ...

    def open(
        self, method: str, path: str, body: object = None, accept: str = ...
    ) -> AbstractContextManager[HTTPResponse]: ...


MakeClient = Callable[[Settings, str | None, float | None], Client]  # The token, and a timeout.
