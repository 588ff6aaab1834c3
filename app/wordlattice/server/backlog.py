"""The messages that a client has sent ahead of their replies.

A ping waits behind all that was sent before it. So a socket is read as fast as it is written to, however slow the
decoding, and what has been read waits in a file.
"""

import asyncio
import struct
from typing import IO

_HEAD = struct.Struct("<?I")  # whether it is text, and its size


class Backlog:
    """A queue for one writer and one reader. One file is filled while the other is emptied, and then they swap."""

    def __init__(self, one: IO[bytes], other: IO[bytes], most_bytes: int) -> None:
        self._filling, self._emptying, self._most_bytes = one, other, most_bytes
        self._bytes, self._closed = 0, False
        self._grown, self._shrunk = asyncio.Event(), asyncio.Event()

    def close(self) -> None:
        """What is put from now on is dropped."""
        self._closed = True
        self._grown.set()

    async def put(self, message: str | bytes) -> None:
        """Waits while it is full."""
        while self._bytes >= self._most_bytes:
            self._shrunk.clear()
            await self._shrunk.wait()
        if self._closed:
            return
        data = message.encode() if isinstance(message, str) else message
        self._bytes += self._filling.write(_HEAD.pack(isinstance(message, str), len(data)) + data)
        self._grown.set()

    async def get(self) -> str | bytes | None:
        """None once it is closed and empty."""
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
