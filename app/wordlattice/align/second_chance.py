"""Tells words that a CTC model failed to hear from words that weren't said.

In fast or unclear speech, forcing the right letters can cost as much as forcing wrong ones, and the search leaves them
out. But the model is unsure of such frames, and there is about enough time for the words.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from wordlattice.align.anchors import Piece
from wordlattice.align.first_pass import FirstPass
from wordlattice.align.word_times import FrameSpans, runs_of
from wordlattice.core.arrays import Doubles
from wordlattice.text.verbalize import SpokenForms

_WEAK = 0.5  # a confidence
_UNSURE = -0.06  # the mean log-probability of a frame's best unit. In clear speech it is above -0.04.
_FASTEST, _SLOWEST = 0.04, 0.25  # seconds for a letter or a space
_MOST_WORDS = 10


def unclear_pieces(
    frames: FrameSpans, confidence: Doubles, readings: Sequence[SpokenForms], first_pass: FirstPass, frame_shift: float
) -> Iterator[Piece]:
    """Runs of weak words of which some were left out but seem to be there, each with a sound word on either side."""
    count, total = len(readings), len(first_pass.fit)
    for low, high in runs_of(confidence < _WEAK).T.tolist():
        if high - low > _MOST_WORDS or (frames.start[low:high] < frames.end[low:high]).all():
            continue
        between = first_pass.fit[frames.end[low - 1] if low else 0 : frames.start[high] if high < count else total]
        letters = sum(len(word) + 1 for reading in readings[low:high] for way in reading.ways[:1] for word in way)
        if letters and _FASTEST <= len(between) * frame_shift / letters <= _SLOWEST and between.mean() < _UNSURE:
            words = np.arange(max(low - 1, 0), min(high + 1, count))
            span = np.arange(frames.start[low - 1] if low else 0, frames.end[high] if high < count else total)
            yield Piece.in_doubt(words, span)
