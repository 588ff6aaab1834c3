"""Lets jobs run side by side, or one of them alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    def __init__(self) -> None:
        self._entrance, self._emptied, self._inside = threading.Lock(), threading.Condition(), 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._entrance, self._emptied:
            self._inside += 1
        try:
            yield
        finally:
            with self._emptied:
                self._inside -= 1
                self._emptied.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Waits for those inside to leave, and lets nobody in meanwhile."""
        with self._entrance:
            with self._emptied:
                self._emptied.wait_for(lambda: not self._inside)
            yield
