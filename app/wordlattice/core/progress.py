"""Long work reports its progress to whoever started it, who may pause or stop it. Its stages are timed."""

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
    """Have the watcher called at each `report_progress`.

    For the work that this thread does inside the block. A watcher from further out is called too.
    """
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
    """Tell the watchers what share of the work is done, if that is known. They may block here, or raise."""
    if watcher := _WATCHER.get():
        watcher(done)


class Stopwatch:
    """Times a request's stages. One lasts until the next begins."""

    def __init__(self) -> None:
        self.seconds: dict[Stage, float] = defaultdict(float)
        self.audio_seconds = 0.0
        self._stage: Stage | None = None
        self._since = 0.0

    def switch(self, stage: Stage | None) -> Stage | None:
        """Begin a stage, and return the one that it ends."""
        now, ended = time.perf_counter(), self._stage
        if ended:
            self.seconds[ended] += now - self._since
        self._stage, self._since = stage, now
        return ended


STOPWATCH: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


def begin_stage(stage: Stage | None) -> Stage | None:
    """Begin a stage of this request, and return the one that it ends. Without a stopwatch it does nothing."""
    return stopwatch.switch(stage) if (stopwatch := STOPWATCH.get()) else None


def count_audio(seconds: float) -> None:
    """Add to the seconds of input that this request has decoded."""
    if stopwatch := STOPWATCH.get():
        stopwatch.audio_seconds += seconds
