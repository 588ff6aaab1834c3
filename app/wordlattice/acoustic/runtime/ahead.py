"""Scores the next windows of a long recording on other cores, while the search reads this one."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from wordlattice.core.cpus import usable_cores

Window = TypeVar("Window")
Scores = TypeVar("Scores")
_MOST_AHEAD = 4  # windows, each of which holds memory
_IN_USE = threading.Lock()


def mapped_ahead(score: Callable[[Window], Scores], windows: Iterable[Window]) -> Iterator[Scores]:
    """Yield each window's scores in order. `score` is called on other threads, so it can't report progress.

    One recording at a time in a process runs ahead. When there are several, they keep the cores busy as it is.
    """
    rest, count = iter(windows), min(usable_cores(), _MOST_AHEAD)
    first = list(islice(rest, 2))
    if min(len(first), count) < 2 or not _IN_USE.acquire(blocking=False):
        yield from map(score, chain(first, rest))
        return
    pool, begun = ThreadPoolExecutor(count, "ahead"), deque[Future[Scores]]()
    try:
        for window in chain(first, rest):
            begun.append(pool.submit(score, window))
            if len(begun) > count:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        _IN_USE.release()
