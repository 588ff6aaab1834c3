"""Work says what it is about to hold in memory, so that whoever runs it can keep all work within one budget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_GRANT: ContextVar[Callable[[int], None] | None] = ContextVar("grant", default=None)


@contextmanager
def granting_memory(grant: Callable[[int], None]) -> Iterator[None]:
    """Have `grant` called at each `claim_memory` of the work that this thread does inside the block."""
    token = _GRANT.set(grant)
    try:
        yield
    finally:
        _GRANT.reset(token)


def claim_memory(size: int) -> None:
    """Ask for `size` more bytes, until the request ends. It may block until others have ended, or raise.

    For whatever grows with the input and can't be streamed. Outside the service it does nothing.
    """
    if grant := _GRANT.get():
        grant(size)


class GrowingClaim:
    """The memory for one thing that grows. Work that claims its final size early holds nothing while it waits."""

    def __init__(self) -> None:
        self._size = 0

    def reach(self, size: int) -> None:
        """Claim whatever is still lacking for the thing to take `size` bytes."""
        if size > self._size:
            claim_memory(size - self._size)
            self._size = size
