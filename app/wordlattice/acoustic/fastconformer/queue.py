"""A model's inference queue: packs short windows into one pass, and spreads a lone pass over the idle cores.

A pass reads all the weights, which for a short window takes longer than the arithmetic. There is no timer, and no
thread that only dispatches. A short window is left in the queue while its request lets others that are waiting have its
core; whichever of them next runs a pass takes it along. With nobody waiting, it runs at once.
"""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from wordlattice.acoustic.fastconformer.layers import Layers, Pass, new_pass, run_tasks
from wordlattice.core.arrays import Floats
from wordlattice.core.cpus import usable_cores
from wordlattice.core.turns import TURN

_ENOUGH_FRAMES = 72  # a pass of this many is bound by arithmetic
_MOST_PARTS = 16
_MOST_STALLS = 4  # after so many long waits the cores can't be idle after all, and a pass goes on alone


class _Cores:
    """What all the models of a process share."""

    def __init__(self) -> None:
        self.count = usable_cores()
        self.free = threading.Semaphore(self.count)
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
        task, stalls = -1, 0
        while (task := run_tasks(layers, work, task, self.passes, most_passes)) >= 0:
            if (stalls := stalls + 1) >= _MOST_STALLS:
                for limit in limits:
                    limit[0] = 0
            time.sleep(0.0005)


_CORES = _Cores()


class InferenceQueue:
    """Runs windows through a model's layers, for any number of threads."""

    def __init__(self, layers: Layers) -> None:
        self._layers, self._lock = layers, threading.Lock()
        self._waiting: dict[Future[Floats], Floats] = {}  # oldest first

    def run(self, inputs: Floats) -> Floats:
        """The outputs for one window's subsampled frames. They don't depend on what it was packed with."""
        result = Future[Floats]()
        with self._lock:
            self._waiting[result] = inputs
            has_room = sum(map(len, self._waiting.values())) < _ENOUGH_FRAMES
        if has_room:
            TURN.get().give_way()
        if result in self._waiting:
            with _CORES.free:
                self._run_pass(self._pack(result))
        if not result.done():
            with TURN.get().released():
                result.exception()
        return result.result()

    def _pack(self, own: Future[Floats]) -> dict[Future[Floats], Floats]:
        """Take a window, unless another thread has, and if it is short, the oldest other short ones."""
        with self._lock:
            if own not in self._waiting:
                return {}
            pack, room = {own: self._waiting.pop(own)}, _ENOUGH_FRAMES
            for other, inputs in list(self._waiting.items()):
                if room > 0 and max(len(pack[own]), len(inputs)) < _ENOUGH_FRAMES:
                    pack[other], room = self._waiting.pop(other), room - len(inputs)
        return pack

    def _run_pass(self, pack: dict[Future[Floats], Floats]) -> None:
        if not pack:
            return
        steps, parts = self._layers.steps, min(_CORES.count, _MOST_PARTS)
        try:
            widest = int(max(steps["width"].max(), steps["depth"].max()))
            work = new_pass(list(map(len, pack.values())), self._layers.size, widest, parts)
            for inputs, start in zip(pack.values(), work.bounds, strict=False):
                work.hidden[start : start + len(inputs), : inputs.shape[1]] = inputs
            _CORES.run(self._layers, work)
            outputs = [rows[:, : steps["width"][-1]].copy() for rows in np.split(work.hidden, work.bounds[1:])[:-1]]
        except BaseException as error:  # or the other requests would wait for ever
            for result in pack:
                result.set_exception(error)
        else:
            for result, output in zip(pack, outputs, strict=True):
                result.set_result(output)
