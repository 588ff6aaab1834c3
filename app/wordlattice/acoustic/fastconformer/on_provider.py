"""Runs the conformer layers as an ONNX network on a provider such as a GPU's, in batches of a few fixed shapes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wordlattice.acoustic.runtime.openvino import Runnable
from wordlattice.acoustic.runtime.queue import Fit
from wordlattice.core.arrays import Floats
from wordlattice.core.turns import TURN

_SHORTEST, _BATCH_FRAMES = 32, 2048


class OnProvider:
    """A `Backend` whose batches are always padded to full size, so that a window's length alone decides the shape."""

    def __init__(self, network: Runnable, longest: int, distance_columns: int) -> None:
        self._network, self._longest, self._columns = network, longest, distance_columns
        self._device = threading.Lock()

    def fit(self, frames: int) -> Fit:
        """Round the length up to a power of two."""
        length = max(_SHORTEST, 1 << (frames - 1).bit_length())
        return Fit(min(length, self._longest), min(length / _BATCH_FRAMES, 1))

    @contextmanager
    def place(self) -> Iterator[None]:
        """Wait for the device without a core, so that other requests can fill the next batch meanwhile."""
        with TURN.get().released(), self._device:
            yield

    def run(self, windows: list[Floats]) -> list[Floats]:
        """Run one batch."""
        length, share = self.fit(len(windows[0]))
        inputs = np.zeros((round(1 / share), length, windows[0].shape[1]), np.float32)
        present, frames = np.zeros(inputs.shape[:2], np.float32), np.arange(length, dtype=np.float32)
        for row, window in enumerate(windows):
            inputs[row, : len(window)], present[row, : len(window)] = window, 1
        outputs = self._network.run(
            [inputs, present, frames[:, None] * (self._columns - 1) + self._columns // 2 + frames]
        )
        return [output[: len(window)].copy() for output, window in zip(outputs, windows, strict=False)]
