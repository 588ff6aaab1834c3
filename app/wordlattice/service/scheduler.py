"""Shares the cores among requests.

As many pieces of work run as there are cores. One that has had its turn gives way, at its next checkpoint, to any that
has run for less time so far. So short work waits for no long work, and long work takes turns.
"""

import asyncio
import contextvars
import heapq
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, TypeVar

from wordlattice.core.errors import Unavailable
from wordlattice.core.progress import begin_stage, watching_progress

T = TypeVar("T")

_TURN_SECONDS = 0.05
_BEGUN_PER_CORE, _LARGE_PER_CORE = 8, 2
"""Work that has begun holds memory while it waits, so only so much may begin; and less of it on large inputs."""


class Busy(Unavailable):
    """The queue is full."""


class _Abandoned(Exception):
    """Nobody waits for the result any more."""


class Scheduler:
    """Runs requests' work on threads, as many at a time as there are cores."""

    def __init__(self, cores: int, queue: int) -> None:
        self.places = self.running = 0
        self._cores, self._most_places = cores, cores + queue
        self._pools = {
            False: ThreadPoolExecutor(_BEGUN_PER_CORE * cores, "decode"),
            True: ThreadPoolExecutor(_LARGE_PER_CORE * cores, "decode-large"),
        }
        self._lock, self._arrivals = threading.Lock(), itertools.count()
        self._waiting: list[tuple[float, int, threading.Event]] = []

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the queue, from before an upload until its reply. Raises `Busy`."""
        with self._lock:
            if self.places >= self._most_places:
                raise Busy("the queue is full; try again shortly, or send `Prefer: respond-async`")
            self.places += 1
        try:
            yield
        finally:
            with self._lock:
                self.places -= 1

    async def run(self, work: Callable[..., T], *args: Any, large: bool = False, placed: bool = False) -> T:
        """Do the work off the event loop. If the caller is cancelled, it stops at its next checkpoint."""
        abandoned = threading.Event()

        def in_turn() -> T:
            with self.turn(abandoned.is_set):
                begin_stage("read")
                return work(*args)

        place: AbstractContextManager[None] = nullcontext() if placed else self.place()
        with place:
            begin_stage("queue")
            future = self._pools[large].submit(contextvars.copy_context().run, in_turn)
            try:
                return await asyncio.wrap_future(future)
            except asyncio.CancelledError:
                abandoned.set()
                if not future.cancel():  # it has begun, and may be using the caller's files
                    with suppress(Exception):
                        await asyncio.wrap_future(future)
                raise
            finally:
                begin_stage(None)
                del future  # its error's traceback holds this frame, and that cycle would keep the work's memory

    @contextmanager
    def turn(self, is_abandoned: Callable[[], bool] = bool) -> Iterator[None]:
        """Hold a core.

        For work on a thread of its own: blocks until a core is free, and shares it from then on.
        """
        spent, since = 0.0, 0.0

        def share(_: float | None) -> None:
            nonlocal spent, since
            if (held := time.monotonic() - since) > _TURN_SECONDS:
                spent += held
                stage = begin_stage("queue")
                self._give_way(spent)
                begin_stage(stage)
                since = time.monotonic()
            if is_abandoned():
                raise _Abandoned

        self._acquire()
        try:
            since = time.monotonic()
            share(None)
            with watching_progress(share):
                yield
        finally:
            self._release()

    def _acquire(self) -> None:
        with self._lock:
            if self.running < self._cores:
                self.running += 1
                return
            heapq.heappush(self._waiting, self._ticket(0.0, called := threading.Event()))
        called.wait()

    def _give_way(self, spent: float) -> None:
        with self._lock:
            heapq.heappushpop(self._waiting, self._ticket(spent, called := threading.Event()))[2].set()
        called.wait()

    def _release(self) -> None:
        with self._lock:
            if self._waiting:
                heapq.heappop(self._waiting)[2].set()
            else:
                self.running -= 1

    def _ticket(self, spent: float, called: threading.Event) -> tuple[float, int, threading.Event]:
        """Time spent counts against work for up to a second, so a stream of short requests can't stop a long one."""
        return time.monotonic() + min(spent, 1.0), next(self._arrivals), called
