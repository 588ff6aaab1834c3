"""One budget for the memory that all of a process's requests claim."""

import ctypes
import threading
from contextlib import suppress

_M_ARENA_MAX = -8
FREE_BYTES = 4 << 20
"""What a request may claim without asking, so that a short one never waits. The queue's length bounds the sum."""
MODEST_BYTES = 32 << 20
"""Requests of up to this size have a share of their own, so that they don't wait hours for larger ones to end."""


class MemoryBudget:
    """Grants requests their claims: `size` bytes among the large ones, and half as much again among the modest."""

    def __init__(self, size: int) -> None:
        self._modest, self._large = _Pool(size // 2), _Pool(size)

    def grant(self, request: object, total: int, patience: float = 0) -> bool:
        """Let a request hold `total` bytes, waiting at most `patience` seconds for room. Returns whether it may."""
        if total <= MODEST_BYTES:
            return total <= FREE_BYTES or self._modest.grant(request, total, patience)
        if granted := self._large.grant(request, total, patience):
            self._modest.release(request)
        return granted

    def release(self, request: object) -> None:
        """Take back all that a request holds."""
        if any([self._modest.release(request), self._large.release(request)]):
            _call_glibc("malloc_trim", ctypes.c_size_t(0))  # gives what was freed back to the system


def limit_heaps(count: int) -> None:
    """Have the process's threads share so many heaps.

    glibc gives each its own, which keeps up to 64 MB that was freed, so requests that ran in turn would still add up.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, count)


def _call_glibc(name: str, *arguments: object) -> None:
    with suppress(AttributeError, OSError, TypeError):  # other C libraries have no such call
        getattr(ctypes.CDLL(None), name)(*arguments)


class _Pool:
    """The request that first asked is always granted, and isn't counted.

    So one of any size can run, and two that grow can't wait for each other for ever.
    """

    def __init__(self, size: int) -> None:
        self._size, self._freed = size, threading.Condition()
        self._granted: dict[object, int] = {}  # for each request, in the order in which they first asked

    def grant(self, request: object, total: int, patience: float) -> bool:
        with self._freed:
            self._granted.setdefault(request, 0)
            if fits := self._freed.wait_for(lambda: self._fits(request, total), patience):
                self._granted[request] = total
            return fits

    def release(self, request: object) -> bool:
        with self._freed:
            if had_asked := self._granted.pop(request, None) is not None:
                self._freed.notify_all()
            return had_asked

    def _fits(self, request: object, total: int) -> bool:
        first, *later = self._granted
        others = sum(self._granted[each] for each in later if each is not request)
        return request is first or others + total <= self._size
