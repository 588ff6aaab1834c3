"""Shares the cores and the memory among requests.

As many pieces of work run as there are cores. One that has had its turn gives way, at its next checkpoint, to any that
is shorter, judged by the time that it has taken and the share of it that is done. So short work waits for no long work,
and long work takes turns. Work that needs more memory than is left waits for it without a core.
"""

import asyncio
import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from wordlattice.core.memory import granting_memory
from wordlattice.core.progress import begin_stage, report_progress, watching_progress
from wordlattice.core.turns import TURN, Turn
from wordlattice.service.memory_budget import MemoryBudget, limit_heaps

T = TypeVar("T")

MEMORY_BYTES_PER_CORE = 256 << 20
_TURN_SECONDS = 0.05
_SHORT_SECONDS = 1.0  # work that first shows itself to be longer than this gives way at once
_LONG_SECONDS = 30.0  # work that takes longer than this is all alike
_NEGLECT_SECONDS = 2.0  # the work that has waited longest gets a turn this often, however much shorter work there is
_MOST_THREADS = 10_000  # no limit: the callers bound the work, and none must wait for a thread


class _Abandoned(Exception):
    """Nobody waits for the result any more."""


class _Waiter(NamedTuple):
    length: float  # of its work, in seconds, as far as that is known
    since: float
    called: threading.Event


class Scheduler:
    """Runs requests' work on threads, as many at a time as there are cores."""

    def __init__(self, cores: int, *, memory: int | None = None) -> None:
        """`memory` is the budget in bytes for what requests claim; by default it grows with the cores."""
        self._cores, self._memory = _Cores(cores), MemoryBudget(memory or cores * MEMORY_BYTES_PER_CORE)
        self._pool = ThreadPoolExecutor(_MOST_THREADS, "decode")
        limit_heaps(cores + 2)  # no more threads are busy at once, with the event loop and a helper

    @property
    def running(self) -> int:
        """How many pieces of work have a core."""
        return self._cores.running

    async def run(self, work: Callable[..., T], *args: Any) -> T:
        """Do the work off the event loop. If the caller is cancelled, it stops at its next checkpoint."""
        abandoned = threading.Event()

        def in_turn() -> T:
            with self.turn(abandoned.is_set):
                begin_stage("read")
                return work(*args)

        begin_stage("queue")
        future = self._pool.submit(contextvars.copy_context().run, in_turn)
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
        """Hold a core, and whatever memory the work claims.

        For work on a thread of its own: blocks until a core is free, and shares it from then on.
        """
        work = _Work(self._cores, self._memory, is_abandoned)
        work.take_core()
        token = TURN.set(Turn(work.give_way, work.without_core))
        try:
            work.checkpoint(None)
            with watching_progress(work.checkpoint), granting_memory(work.claim):
                yield
        finally:
            TURN.reset(token)
            self._memory.release(work)
            self._cores.release()


class _Work:
    """One request while it runs: the time that it has taken, and the memory that it has claimed."""

    def __init__(self, cores: "_Cores", memory: MemoryBudget, is_abandoned: Callable[[], bool]) -> None:
        self._cores, self._memory, self._is_abandoned = cores, memory, is_abandoned
        self._spent, self._share_done, self._claimed = 0.0, 0.0, 0
        self._since = math.inf  # when it got its core, if it has one

    def take_core(self) -> None:
        self._cores.acquire(self._length)
        self._since = time.monotonic()

    def checkpoint(self, done: float | None) -> None:
        held = time.monotonic() - self._since
        proves_long = done and not self._share_done and held > done * _SHORT_SECONDS
        self._share_done = done or self._share_done
        if held > _TURN_SECONDS or proves_long:
            self.give_way()
        if self._is_abandoned():
            raise _Abandoned

    def give_way(self) -> None:
        self._spent += time.monotonic() - self._since
        stage = begin_stage("queue")
        self._cores.give_way(self._length)
        begin_stage(stage)
        self._since = time.monotonic()

    @contextmanager
    def without_core(self) -> Iterator[None]:
        self._spent, self._since = self._spent + time.monotonic() - self._since, math.inf
        self._cores.release()
        try:
            yield
        finally:
            self.take_core()

    def claim(self, size: int) -> None:
        self._claimed += size
        if not self._memory.grant(self, self._claimed):
            stage = begin_stage("queue")
            with self.without_core():
                while not self._memory.grant(self, self._claimed, patience=0.1):
                    report_progress()  # it may be cancelled meanwhile
            begin_stage(stage)

    @property
    def _length(self) -> float:
        return self._spent / (self._share_done or 1)


class _Cores:
    """A semaphore that goes to the shortest work. Lengths are in seconds."""

    def __init__(self, count: int) -> None:
        self.running, self._count = 0, count
        self._lock, self._first_served = threading.Lock(), 0.0
        self._waiting: list[_Waiter] = []  # in the order in which they began to wait

    def acquire(self, length: float) -> None:
        with self._lock:
            if self.running < self._count:
                self.running += 1
                return
            called = self._enqueue(length)
        called.wait()

    def give_way(self, length: float) -> None:
        with self._lock:
            called = self._enqueue(length)
            self._call_next()
        called.wait()

    def release(self) -> None:
        with self._lock:
            if self._waiting:
                self._call_next()
            else:
                self.running -= 1

    def _enqueue(self, length: float) -> threading.Event:
        self._waiting.append(waiter := _Waiter(min(length, _LONG_SECONDS), time.monotonic(), threading.Event()))
        return waiter.called

    def _call_next(self) -> None:
        """Hand a core to the shortest work, and among equals to the one that has waited longest."""
        now, first = time.monotonic(), self._waiting[0]
        is_neglected = now - max(first.since, self._first_served) > _NEGLECT_SECONDS
        chosen = first if is_neglected else min(self._waiting, key=lambda waiter: waiter.length)
        if chosen is first:
            self._first_served = now
        self._waiting.remove(chosen)
        chosen.called.set()
