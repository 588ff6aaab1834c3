"""Raises quiet speech towards the loudest in a window, for a network that hears only what is near its input's peak."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordlattice.core.arrays import Doubles, Floats

_CELL_SECONDS = 0.05
_WORD_CELLS = 10  # half of the longest dip within speech, and of the longest run without one
_NOISE_DB, _MOST_DB = 35.0, 50.0  # noise is never raised to less than the first below the loudest; the greatest gain


def levelled(samples: Floats, rate: int, within_db: float) -> Floats:
    """Amplify each stretch of speech that is more than `within_db` below the loudest, up to that level.

    A stretch's level is the morphological closing of the short-time level, which bridges the dips between syllables
    and yet keeps the edge where speakers change. Its noise is the opening, which follows the dips, and limits the gain.
    """
    cell = round(_CELL_SECONDS * rate)
    if (count := len(samples) // cell) <= 2 * _WORD_CELLS:
        return samples
    level = 10 * np.log10(samples[: count * cell].reshape(count, cell).var(1, np.float64) + 1e-20)
    speech = -_nearby_max(-_nearby_max(level, _WORD_CELLS), _WORD_CELLS)
    noise, loudest = _nearby_max(-_nearby_max(-level, _WORD_CELLS), _WORD_CELLS), level.max()
    gain = np.clip(np.minimum(loudest - within_db - speech, loudest - _NOISE_DB - noise), 0, _MOST_DB)
    if not gain.any():
        return samples
    gain = -_nearby_max(-gain, 1)  # so that it has fallen before a loud word begins
    curve = np.interp(np.arange(len(samples)), (np.arange(count) + 0.5) * cell, 10 ** (gain / 20))
    return (samples - samples.mean()) * curve.astype(np.float32)


def _nearby_max(values: Doubles, reach: int) -> Doubles:
    highest: Doubles = sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1).max(1)
    return highest
