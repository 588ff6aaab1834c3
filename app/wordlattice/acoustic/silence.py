"""Keeps long silences from the network, and puts their frames back among its output.

Silence is told by being steady, not by being soft: no band of its spectrum rises or falls for a second. Speech always
does, however quiet or distant it is, for as long as it can be heard above the noise.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordlattice.audio.samples import Samples
from wordlattice.core.arrays import Flags, Floats
from wordlattice.core.progress import report_progress

_CELL_SECONDS = 0.08
_REACH = 6  # a cell is left out if so many on each side are steady with it, so as many stay at each end of a silence
_CELLS_AT_ONCE = 128
_BAND_EDGES = (80, 300, 550, 850, 1250, 1800, 2600, 3600)  # in Hz. The last band has no top
_RISE, _FALL = 2.5, 4.0  # how far a steady band's power strays from its mean. White noise rarely goes further
_INAUDIBLE, _BELOW_LOUDEST = 1e-9, 1e-7  # a power under both is rounding: the last of 16 bits, and 70 dB down
_FILLER_ROWS = 500


class WithoutSilence:
    """A recording with the middle of each long silence cut out, in whole frames of `hop` samples."""

    def __init__(self, source: Samples, rate: int, hop: int) -> None:
        self._rate, self._cell_frames = rate, max(round(_CELL_SECONDS * rate / hop), 1)
        self._cell, self._loudest = self._cell_frames * hop, 0.0
        self._cuts: deque[tuple[int, int]] = deque()  # the kept frames before each, and the frames that it took out
        self.samples = Samples(self._kept(source))

    def restore(self, blocks: Iterable[Floats], filler: Floats) -> Iterator[Floats]:
        """Take blocks with a row for each frame of `samples`, and put in a `filler` row for each that was cut out."""
        done = 0
        for block in blocks:
            while self._cuts and self._cuts[0][0] < done + len(block):
                at, count = self._cuts.popleft()
                if at > done:
                    yield block[: at - done]
                    block, done = block[at - done :], at
                for first in range(0, count, _FILLER_ROWS):
                    yield np.tile(filler, (min(count - first, _FILLER_ROWS), 1))
            yield block
            done += len(block)

    def _kept(self, source: Samples) -> Iterator[Floats]:
        cell, kept = self._cell, 0
        powers = np.empty((0, 0), np.float32)  # of the cells from `_REACH` before the source's position
        while len(ahead := source.peek((_CELLS_AT_ONCE + _REACH) * cell)) >= (_REACH + 1) * cell:
            before = powers[-2 * _REACH : -_REACH]
            powers = _band_powers(ahead, cell, self._rate)
            powers = np.vstack((before, powers)) if len(before) else powers
            count = len(ahead) // cell - _REACH
            silent, samples = self._steady_cells(powers)[len(before) :][:count], source.read(count * cell)
            for start, end in pairwise([0, *(np.flatnonzero(np.diff(silent)) + 1).tolist(), count]):
                if silent[start]:
                    self._cuts.append((kept * self._cell_frames, (end - start) * self._cell_frames))
                else:
                    kept += end - start
                    yield samples[start * cell : end * cell]
            report_progress()
        yield from source

    def _steady_cells(self, powers: Floats) -> Flags:
        """[cell] Whether every band is steady around it. Cells within `_REACH` of an end are not."""
        self._loudest, steady = max(self._loudest, float(powers.max())), np.zeros(len(powers), np.bool_)
        if len(powers) > 2 * _REACH:
            steady[_REACH:-_REACH] = _steady(sliding_window_view(powers, 2 * _REACH + 1, 0), self._loudest)
        return steady


def is_silence(samples: Floats, rate: int) -> bool:
    """Whether a sound is steady from end to end, and too long to be one vowel."""
    cell = round(_CELL_SECONDS * rate)
    if not (2 * _REACH - 1) * cell <= len(samples) <= 6 * _REACH * cell:  # the middle of a longer one has been cut
        return False
    powers = _band_powers(samples, cell, rate)
    return bool(_steady(powers.T[None], float(powers.max()))[0])


def _steady(stretches: Floats, loudest: float) -> Flags:
    """[stretch] Whether every band keeps near its mean, from the powers of [stretch, band, cell]."""
    powers = stretches + min(_INAUDIBLE, _BELOW_LOUDEST * loudest)
    mean = powers.mean(2)
    steady: Flags = np.all((powers.max(2) <= _RISE * mean) & (_FALL * powers.min(2) >= mean), axis=1)
    return steady


def _band_powers(samples: Floats, cell: int, rate: int) -> Floats:
    """[cell, band] The power in each band, scaled so that white noise gives its mean square in every one."""
    cells = samples[: len(samples) // cell * cell].reshape(-1, cell)
    taper = np.minimum(np.minimum(np.arange(cell), np.arange(cell)[::-1]) / (cell / 8), 1).astype(np.float32)
    spectrum = np.fft.rfft((cells - cells.mean(1, keepdims=True)) * taper, norm="ortho")
    edges = np.array([edge * cell // rate for edge in _BAND_EDGES if edge < 0.4 * rate])
    widths = np.diff(edges, append=spectrum.shape[1]).astype(np.float32)
    return np.asarray(np.add.reduceat(spectrum.real**2 + spectrum.imag**2, edges, axis=1) / widths, np.float32)
