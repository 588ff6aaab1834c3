"""Vosk's WebSocket protocol.

A ping waits behind all that was sent before it. So a socket is read as fast as it is written to, however slow the
decoding, and what has been read waits in a backlog.
"""

import asyncio
import logging
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import IO

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status

from wordlattice.core.errors import TooLarge, Unavailable, UnsupportedAudio, WordlatticeError
from wordlattice.service.service import Service
from wordlattice.service.spool import spool
from wordlattice.service.vosk import Session

_HEAD = struct.Struct("<?I")  # whether it is text, and its size
router = APIRouter()
log = logging.getLogger(__name__)
MAX_BACKLOG_BYTES = 256 << 20
_MAX_REASON_BYTES = 123  # what a close frame holds


class Backlog:
    """The messages that a client has sent ahead of their replies.

    A queue for one writer and one reader. One file is filled while the other is emptied, and then they swap.
    """

    def __init__(self, one: IO[bytes], other: IO[bytes], most_bytes: int) -> None:
        self._filling, self._emptying, self._most_bytes = one, other, most_bytes
        self._bytes, self._closed = 0, False
        self._grown, self._shrunk = asyncio.Event(), asyncio.Event()

    def close(self) -> None:
        """Drop what is put from now on."""
        self._closed = True
        self._grown.set()

    async def put(self, message: str | bytes) -> None:
        """Add a message, waiting while the backlog is full."""
        while self._bytes >= self._most_bytes:
            self._shrunk.clear()
            await self._shrunk.wait()
        if self._closed:
            return
        data = message.encode() if isinstance(message, str) else message
        self._bytes += self._filling.write(_HEAD.pack(isinstance(message, str), len(data)) + data)
        self._grown.set()

    async def get(self) -> str | bytes | None:
        """Wait for the next message; None once the backlog is closed and empty."""
        while not self._bytes:
            if self._closed:
                return None
            self._grown.clear()
            await self._grown.wait()
        while not (head := self._emptying.read(_HEAD.size)):
            self._filling, self._emptying = self._emptying, self._filling
            for file in (self._filling, self._emptying):
                file.seek(0)
            self._filling.truncate()
        is_text, size = _HEAD.unpack(head)
        data = self._emptying.read(size)
        self._bytes -= _HEAD.size + size
        self._shrunk.set()
        return data.decode() if is_text else data


class _Stopping(WordlatticeError):
    def __init__(self) -> None:
        super().__init__("the server is stopping; connect again")


_CLOSE_CODES: dict[type[Exception], int] = {
    _Stopping: status.WS_1012_SERVICE_RESTART,
    TooLarge: status.WS_1009_MESSAGE_TOO_BIG,
    UnsupportedAudio: status.WS_1003_UNSUPPORTED_DATA,
    Unavailable: status.WS_1013_TRY_AGAIN_LATER,
    WordlatticeError: status.WS_1008_POLICY_VIOLATION,
}
_BACKLOGS: set[Backlog] = set()
"""Of the open streams of this process."""


def stop_streams() -> int:
    """Have each stream answer what it has received, send its last words and close. Returns how many are open."""
    for backlog in _BACKLOGS:
        backlog.close()
    return len(_BACKLOGS)


@router.websocket("/v1/stream")
@router.websocket("/")
async def stream(socket: WebSocket) -> None:
    """Run one stream.

    The protocol has no error message, so a failure is told by the close frame's code and reason.
    """
    service: Service = socket.app.state.service
    await socket.accept()
    try:
        with _admitted(service), socket.app.state.metrics.streams.track_inprogress(), ExitStack() as files:
            backlog = Backlog(
                files.enter_context(spool(service.settings.data)),
                files.enter_context(spool(service.settings.data)),
                MAX_BACKLOG_BYTES,
            )
            _BACKLOGS.add(backlog)
            files.callback(_BACKLOGS.remove, backlog)
            await _converse(socket, service, backlog)
        code, reason = status.WS_1000_NORMAL_CLOSURE, ""
    except (WebSocketDisconnect, TimeoutError):
        return
    except WordlatticeError as error:
        code, reason = next(code for kind, code in _CLOSE_CODES.items() if isinstance(error, kind)), str(error)
    except Exception:
        log.exception("a stream failed")
        code, reason = status.WS_1011_INTERNAL_ERROR, "the service failed; its log has the cause"
    with suppress(WebSocketDisconnect), _sending():
        async with asyncio.timeout(service.settings.stream_idle_seconds):
            await socket.close(code, reason.encode(errors="replace")[:_MAX_REASON_BYTES].decode(errors="ignore"))


def _admitted(service: Service) -> AbstractContextManager[None]:
    service.catalog  # noqa: B018 (refuses while the models load)
    most = service.settings.max_streams
    return service.occupancy.holding("streams", most, f"the limit of {most} open streams is reached; try again shortly")


async def _converse(socket: WebSocket, service: Service, backlog: Backlog) -> None:
    """Raises `TimeoutError` as soon as the client is gone, which stops its decoding.

    The replies are no task of their own, since a task and its error would keep each other, and the session, alive.
    """
    async with asyncio.timeout(None) as presence:
        listening = asyncio.create_task(_listen(socket, backlog, presence))
        try:
            await _reply(socket, service, backlog)
        finally:
            listening.cancel()


async def _listen(socket: WebSocket, backlog: Backlog, presence: asyncio.Timeout) -> None:
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            await backlog.put(message["bytes"] if message.get("text") is None else message["text"])
    except OSError:
        log.exception("a stream's backlog can't be written")
    presence.reschedule(0)


async def _reply(socket: WebSocket, service: Service, backlog: Backlog) -> None:
    """Streams are limited in number, so their work takes no place in the queue and is never turned away midway."""
    session, patience = Session(service, socket.query_params), service.settings.stream_idle_seconds

    async def send(reply: str | None) -> None:
        if reply is not None:
            with _sending():
                async with asyncio.timeout(patience):
                    await socket.send_text(reply)

    while not session.ended:
        message = None
        with suppress(TimeoutError):
            async with asyncio.timeout(patience) as idleness:
                message = await backlog.get()
        if message is None:
            await send(await service.scheduler.run(session.last_words))
            if idleness.expired():
                remedy = 'send {"keepalive": 1} while there is no audio, and {"eof": 1} to end'
                raise WordlatticeError(f"nothing came for {patience:g} s; {remedy}")
            raise _Stopping
        await send(await service.scheduler.run(session.answer, message))


@contextmanager
def _sending() -> Iterator[None]:
    """A client that has stopped reading is as good as gone. uvicorn raises `RuntimeError` once it has closed."""
    try:
        yield
    except (TimeoutError, RuntimeError):
        raise WebSocketDisconnect from None
