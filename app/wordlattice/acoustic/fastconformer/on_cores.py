"""Runs the conformer layers on the CPU. A lone pass is spread over the idle cores."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from wordlattice.acoustic.fastconformer.layers import Layers, Pass, new_pass, run_tasks
from wordlattice.acoustic.runtime.queue import Fit
from wordlattice.core.arrays import Floats
from wordlattice.core.cpus import usable_cores

_ENOUGH_FRAMES = 72  # with fewer, reading the weights takes longer than the arithmetic
_MOST_PARTS = 16
_FRAMES_TO_A_WAIT = 32  # the tasks of a longer pass are longer, and so are the waits for them
_MOST_STALLS = 4  # after so many long waits the cores can't be idle after all, and a pass goes on alone


class _Cores:
    """What all the models of a process share."""

    def __init__(self) -> None:
        self.count = usable_cores()
        self.free = threading.Semaphore(2 * self.count)
        self.passes, self.lock = np.zeros(1, np.int64), threading.Lock()
        self.helpers = ThreadPoolExecutor(self.count, "encoder")

    def run(self, layers: Layers, work: Pass) -> None:
        """Run a pass on this thread, and on a helper for each core that has no pass, for as long as it has none."""
        with self.lock:
            self.passes[0] += 1
            alone = self.passes[0] == 1
        try:
            limits = [np.array([self.count - 1 - number]) for number in range(work.parts - 1 if alone else 0)]
            helpers = [self.helpers.submit(self._work, layers, work, limit, limits) for limit in limits]
            self._work(layers, work, np.array([np.iinfo(np.int64).max]), limits)
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        finally:
            with self.lock:
                self.passes[0] -= 1

    def _work(self, layers: Layers, work: Pass, most_passes: np.ndarray, limits: list[np.ndarray]) -> None:
        """Do tasks. A thread that sleeps tends to wake on its partner's core, so only a very long wait sleeps."""
        task, waits, stalls, patience = -1, 0, 0, 2 + work.bounds[-1] // _FRAMES_TO_A_WAIT
        while (waiting := run_tasks(layers, work, task, self.passes, most_passes)) >= 0:
            task, waits = waiting, waits + 1 if waiting == task else 1
            if (stalls := stalls + (waits == patience)) >= _MOST_STALLS:
                for limit in limits:
                    limit[0] = 0
            if waits >= patience:
                time.sleep(0.0005)


_CORES = _Cores()


class OnCores:
    """A `Backend` that lays windows of any lengths end to end."""

    def __init__(self, layers: Layers) -> None:
        self._layers, steps = layers, layers.steps
        self._widest, self._outputs = int(max(steps["width"].max(), steps["depth"].max())), int(steps["width"][-1])

    def fit(self, frames: int) -> Fit:
        """Short windows go together. None goes with a long one, which would only hold it up."""
        return Fit(frames >= _ENOUGH_FRAMES, frames / _ENOUGH_FRAMES)

    def place(self) -> threading.Semaphore:
        """There are two places for each core, so that a long recording's windows never take them all."""
        return _CORES.free

    def run(self, windows: list[Floats]) -> list[Floats]:
        """Run one pass."""
        work = new_pass(list(map(len, windows)), self._layers.size, self._widest, min(_CORES.count, _MOST_PARTS))
        for window, start in zip(windows, work.bounds, strict=False):
            work.hidden[start : start + len(window), : window.shape[1]] = window
        _CORES.run(self._layers, work)
        return [work.hidden[start:end, : self._outputs].copy() for start, end in pairwise(work.bounds)]
