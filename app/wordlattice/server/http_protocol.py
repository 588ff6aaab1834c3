"""uvicorn's HTTP, with limits on a request's head. Its own would hold one of any size, for any time."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES, HEAD_SECONDS = 256 << 10, 60


class Connection(HttpToolsProtocol):
    """An HTTP connection that limits the size of a request's head, and the time to send it."""

    _held = 0  # bytes since the parser last had anything for the application
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the clock for the first head."""
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop the clock."""
        self._got_on()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Count the bytes of a head, and refuse too many."""
        self._held += len(data)
        super().data_received(data)
        if self._held > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"a request's line and headers are limited to {MAX_HEAD_BYTES} bytes")
        elif self._held:
            self._await_head()

    def on_headers_complete(self) -> None:
        """Stop the clock and the count, as the head is whole."""
        self._got_on()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """Stop the clock and the count, as the bytes were of a body."""
        self._got_on()
        super().on_body(body)

    def _await_head(self) -> None:
        self._timer = self._timer or self.loop.call_later(HEAD_SECONDS, self._give_up)

    def _got_on(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._held, self._timer = 0, None

    def _give_up(self) -> None:
        self._timer = None
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
