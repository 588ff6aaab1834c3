"""Long work reports to whoever started it, who may then pause it or stop it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[float | None], None]
"""Called between pieces of the work, with the share of it that is done if that is known. It may block, or raise."""

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """For the work that this thread does inside the block. A watcher from further out is called too."""
    outer = _WATCHER.get()

    def both(done: float | None) -> None:
        watcher(done)
        if outer:
            outer(done)

    token = _WATCHER.set(both)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def checkpoint(done: float | None = None) -> None:
    if watcher := _WATCHER.get():
        watcher(done)
