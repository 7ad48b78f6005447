"""uvicorn's fast parser sets no limit on a request's headers, and sending them takes no token."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD = 64 * 1024


class BoundedProtocol(HttpToolsProtocol):
    _head = 0  # Bytes since the last that were a body's, so that trailers count too.

    def data_received(self, data: bytes) -> None:
        self._head += len(data)
        super().data_received(data)
        if self._head > MAX_HEAD and not self.transport.is_closing():
            self.send_400_response(f"The headers are over {MAX_HEAD // 1024} KiB.")

    def on_body(self, body: bytes) -> None:
        self._head = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()
