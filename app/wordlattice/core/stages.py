"""Where a request's time goes."""

import time
from collections import defaultdict
from contextvars import ContextVar
from typing import Literal

Stage = Literal["receive", "queue", "read", "observe", "search", "lattice", "reply"]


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


def begin(stage: Stage | None) -> Stage | None:
    """Returns the stage that it ends. Without a stopwatch it does nothing."""
    return stopwatch.switch(stage) if (stopwatch := STOPWATCH.get()) else None


def count_audio(seconds: float) -> None:
    if stopwatch := STOPWATCH.get():
        stopwatch.audio_seconds += seconds
