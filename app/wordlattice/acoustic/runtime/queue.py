"""A model's inference queue, which packs windows from different requests and streams into one pass of its network.

There is no timer, and no thread that only dispatches. A window that leaves room in a pass stays in the queue while its
request lets others that are waiting have its core; whichever of them next runs a pass takes it along. With nobody
waiting, it runs at once.
"""

import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from wordlattice.core.arrays import Floats
from wordlattice.core.turns import TURN


class Fit(NamedTuple):
    """How a window fits into a pass."""

    shape: int  # only windows of one shape are packed together
    share: float  # of a pass that is full enough


class Backend(Protocol):
    """Runs a network on several windows at once. A window's outputs must not depend on the others."""

    def fit(self, frames: int) -> Fit:
        """Say how a window of this length is packed."""

    def place(self) -> AbstractContextManager[Any]:
        """Wait until a pass can begin, and hold its place."""

    def run(self, windows: list[Floats]) -> list[Floats]:
        """Run one pass."""


class InferenceQueue:
    """Runs windows through a backend, for any number of threads."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._lock = backend, threading.Lock()
        self._waiting: dict[Future[Floats], tuple[Floats, Fit]] = {}  # oldest first

    def run(self, window: Floats) -> Floats:
        """The network's outputs for one window."""
        result, fit = Future[Floats](), self._backend.fit(len(window))
        with self._lock:
            self._waiting[result] = window, fit
            filled = sum(other.share for _, other in self._waiting.values() if other.shape == fit.shape)
        if filled < 1:
            TURN.get().give_way()
        if result in self._waiting:
            with self._backend.place():
                self._run_pass(self._pack(result))
        if not result.done():
            with TURN.get().released():
                result.exception()
        return result.result()

    def _pack(self, own: Future[Floats]) -> dict[Future[Floats], Floats]:
        """Take a window, unless another thread has, and the oldest others of its shape until the pass is full."""
        with self._lock:
            if own not in self._waiting:
                return {}
            window, (shape, filled) = self._waiting.pop(own)
            pack = {own: window}
            for other, (window, fit) in list(self._waiting.items()):
                if filled < 1 and fit.shape == shape:
                    pack[other], filled = window, filled + fit.share
                    del self._waiting[other]
        return pack

    def _run_pass(self, pack: dict[Future[Floats], Floats]) -> None:
        try:
            outputs = self._backend.run(list(pack.values())) if pack else []
        except BaseException as error:  # or the other requests would wait for ever
            for result in pack:
                result.set_exception(error)
        else:
            for result, output in zip(pack, outputs, strict=True):
                result.set_result(output)
