"""Long work reports to whoever started it, who may then pause it or stop it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

ProgressWatcher = Callable[[float | None], None]
"""Called between pieces of the work, with the share of it that is done if that is known. It may block, or raise."""
_WATCHER: ContextVar[ProgressWatcher | None] = ContextVar("watcher", default=None)
Stage = Literal["receive", "queue", "read", "observe", "search", "lattice", "reply"]


@contextmanager
def watching_progress(watcher: ProgressWatcher) -> Iterator[None]:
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


def report_progress(done: float | None = None) -> None:
    if watcher := _WATCHER.get():
        watcher(done)


class Stopwatch:
    """One stage lasts until the next begins."""

    def __init__(self) -> None:
        self.seconds: dict[Stage, float] = defaultdict(float)
        self.audio_seconds = 0.0
        self._stage: Stage | None = None
        self._since = 0.0

    def switch(self, stage: Stage | None) -> Stage | None:
        """Returns the stage that it ends."""
        now, ended = time.perf_counter(), self._stage
        if ended:
            self.seconds[ended] += now - self._since
        self._stage, self._since = stage, now
        return ended


STOPWATCH: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


def begin_stage(stage: Stage | None) -> Stage | None:
    """Returns the stage that it ends. Without a stopwatch it does nothing."""
    return stopwatch.switch(stage) if (stopwatch := STOPWATCH.get()) else None


def count_audio(seconds: float) -> None:
    if stopwatch := STOPWATCH.get():
        stopwatch.audio_seconds += seconds
