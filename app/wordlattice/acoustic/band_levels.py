"""A coarse spectrogram of a recording, taken as it is read, by which the edges of words are placed."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordlattice.audio.samples import Samples, Sound
from wordlattice.core.arrays import Bytes, Floats, readonly
from wordlattice.core.lazy import lazy
from wordlattice.lattice.edge_model import BANDS, LEVELS_PER_NAT, STEPS_PER_SECOND

_BAND_EDGES = np.array([62.5, 437.5, 1000, 2250, 3500])  # Hz; the last band runs to the top
_WINDOW_SECONDS = 0.016
_FLOOR = np.float32(1e-7)
_RANGE_NATS = 14  # under the loudest moment nearby; digital silence is no more silent than a quiet room
_BLOCK, _GROUP = 1000, 10  # steps


class BandLevels:
    """The log energy in a few bands every 10 ms, and how quiet each moment is against the second on either side."""

    def __init__(self, rate: int) -> None:
        self._rate, size = rate, round(_WINDOW_SECONDS * rate)
        self._window = (np.hanning(size) * 256).astype(np.float32)
        self._starts = np.minimum(np.round(_BAND_EDGES * size / rate), size // 2).astype(int)
        self._blocks: list[Bytes] = [np.zeros((0, BANDS), np.uint8)]
        self._steps, self._rest = 0, np.zeros(max(size - rate // STEPS_PER_SECOND, 0) // 2, np.float32)

    @classmethod
    def of(cls, samples: Floats, rate: int) -> "BandLevels":
        """The levels of a sound that is at hand."""
        (levels := cls(rate)).add(samples)
        return levels

    def tap(self, sound: Sound) -> Samples:
        """The same sound, whose levels are taken as it is read."""

        def blocks() -> Iterator[Floats]:
            for block in Samples.of(sound):
                self.add(block)
                yield block

        return Samples(blocks())

    def add(self, samples: Floats) -> None:
        """Take in the next samples."""
        size, piece = len(self._window), _BLOCK * self._rate // STEPS_PER_SECOND
        for first in range(0, len(samples), piece):
            held = np.concatenate((self._rest, samples[first : first + piece]), dtype=np.float32)
            starts = (self._steps + np.arange(len(held) * STEPS_PER_SECOND // self._rate + 2)) * self._rate
            starts = starts // STEPS_PER_SECOND - starts[0] // STEPS_PER_SECOND
            if count := int(np.count_nonzero(starts + size <= len(held))):
                with np.errstate(over="ignore", invalid="ignore"):
                    spectra = np.fft.rfft(
                        sliding_window_view(held, size)[starts[:count]] * self._window, norm="forward"
                    )
                    energies = np.add.reduceat(np.square(spectra.view(np.float32)), 2 * self._starts, 1)
                    self._blocks.append(np.fmin(np.log1p(energies / _FLOOR) * LEVELS_PER_NAT, 255).astype(np.uint8))
            self._steps, self._rest = self._steps + count, held[starts[count] :]

    @lazy
    def table(self) -> Bytes:
        """[band and then quietness, step] For use once all of the sound was added. Quietness runs from 0 to 255."""
        levels = np.concatenate(self._blocks) if self._steps else np.zeros((1, BANDS), np.uint8)
        loudness = levels[:, 1:].max(1)
        groups = np.pad(loudness, (0, -len(loudness) % _GROUP), "edge").reshape(-1, _GROUP)
        reach = STEPS_PER_SECOND // _GROUP
        high, low = (
            extreme(sliding_window_view(np.pad(extreme(groups, 1), reach, "edge"), 2 * reach + 1), 1)
            .repeat(_GROUP)[: len(loudness)]
            .astype(np.float32)
            for extreme in (np.max, np.min)
        )
        threshold = np.maximum(high - 7 * LEVELS_PER_NAT, low + 1.5 * LEVELS_PER_NAT)
        quietness = 255 / (1 + np.exp((loudness - threshold) * (1.5 / LEVELS_PER_NAT)))
        floor = (high - _RANGE_NATS * LEVELS_PER_NAT).clip(0).astype(np.uint8)
        return readonly(np.vstack((np.maximum(levels.T, floor), quietness.astype(np.uint8))))
