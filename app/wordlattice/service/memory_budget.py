"""One budget for the memory that all of a process's requests claim."""

import threading

FREE_BYTES = 16 << 20
"""What each request may claim without asking, so that a short one never waits. The queue's length bounds the sum."""


class MemoryBudget:
    """Grants claims while their sum is within the budget.

    The request that first needed it is always granted, and isn't counted. So one of any size can run, and two that grow
    can't wait for each other for ever.
    """

    def __init__(self, size: int) -> None:
        self._size, self._freed = size, threading.Condition()
        self._granted: dict[object, int] = {}  # for each request, in the order in which they first asked

    def grant(self, request: object, total: int, patience: float = 0) -> bool:
        """Let a request hold `total` bytes, waiting at most `patience` seconds for room. Returns whether it may."""
        if (wanted := total - FREE_BYTES) <= 0:
            return True
        with self._freed:
            self._granted.setdefault(request, 0)
            if fits := self._freed.wait_for(lambda: self._fits(request, wanted), patience):
                self._granted[request] = wanted
            return fits

    def release(self, request: object) -> None:
        """Take back all that a request holds."""
        with self._freed:
            if self._granted.pop(request, None) is not None:
                self._freed.notify_all()

    def _fits(self, request: object, wanted: int) -> bool:
        first, *others = self._granted
        return (
            request is first
            or wanted + sum(self._granted[each] for each in others if each is not request) <= self._size
        )
