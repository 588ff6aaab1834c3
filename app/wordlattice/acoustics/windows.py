"""Scores a long recording window by window, since attention's cost grows with the square of the length."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from wordlattice.core.arrays import Floats

WHOLE_SECONDS = 36.0
"""A recording up to this long is scored in one piece."""
WINDOW_SECONDS, OVERLAP_SECONDS = 16.0, 4.0


def scored_in_windows(score: Callable[[Floats], Floats], samples: Floats, rate: int, hop: int) -> Iterator[Floats]:
    """Consecutive blocks of log scores. Windows start on whole frames of `hop` samples, so times never drift."""
    frames, overlap = len(samples) // hop, math.ceil(OVERLAP_SECONDS * rate / hop)
    count = 1
    if len(samples) > WHOLE_SECONDS * rate:
        count = math.ceil((frames - overlap) / (WINDOW_SECONDS * rate / hop - overlap))
    starts = [(frames - overlap) * number // count for number in range(count)]
    ends = [(start + overlap) * hop for start in starts[1:]] + [len(samples)]
    held, held_from = score(samples[: ends[0]]), 0
    for start, end in zip(starts[1:], ends[1:], strict=True):
        fresh = score(samples[start * hop : end])
        shared = held[start - held_from :]
        seam = _seam(shared, fresh[: len(shared)])
        yield held[: start + seam - held_from]
        held, held_from = fresh[seam:], start + seam
    yield held


def _seam(earlier: Floats, later: Floats) -> int:
    """Where to change windows: near the middle, where both agree, so that no unit is lost or read twice."""
    one, other = (np.exp(scores - scores.max(1, keepdims=True)) for scores in (earlier, later))
    disagreement = np.abs(one - other).sum(1)
    nearby = np.convolve(disagreement, np.hanning(min(len(disagreement), 11) + 2)[1:-1], "same")
    return int(np.argmin(nearby + 2 * np.linspace(-1, 1, len(nearby)) ** 4))
