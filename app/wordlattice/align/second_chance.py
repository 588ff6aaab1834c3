"""Corrects the search, which weighs only costs, by what the first pass heard around the words that are in doubt."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from wordlattice.align.anchors import Piece, likeliest_tokens
from wordlattice.align.first_pass import FirstPass
from wordlattice.align.word_times import FrameSpans, runs_of
from wordlattice.core.arrays import Doubles, offsets_of
from wordlattice.scoring.edit_distance import align, matches
from wordlattice.text.verbalize import SpokenForms

_WEAK = 0.5  # a confidence
_FASTEST, _SLOWEST = 0.04, 0.25  # seconds for a letter or a space
_MOST_WORDS = 10
_LEAST_SHARED = 1 / 3  # of the words between two that were found; unrelated sentences share fewer
_LEAST_HEARD, _FEW_WORDS = 0.1, 2  # frames of speech for each letter; so few words may be too faint to hear


def heard_after_all(
    frames: FrameSpans, readings: Sequence[SpokenForms], first_pass: FirstPass
) -> Iterator[tuple[int, int, int]]:
    """The words that were left out though they were heard in their place, each with its start and end frame.

    A few short words between two wrong ones cost less to leave out with those than to keep.
    """
    for low, high in runs_of(frames.start == frames.end).T.tolist():
        if not 1 < high - low <= _MOST_WORDS:
            continue
        first = first_pass.start.searchsorted(frames.end[low - 1] if low else 0)
        last = first_pass.end.searchsorted(frames.start[high] if high < len(readings) else np.inf, "right")
        said = likeliest_tokens(readings[low:high], first_pass.by_letter)
        written, heard = list(chain.from_iterable(said)), first_pass.words[first:last]
        places = dict(matches(align(written, heard))) if len(heard) <= 2 * len(written) else {}
        bounds, whole = offsets_of(list(map(len, said))).tolist(), []
        for at, (start, end) in enumerate(pairwise(bounds), low):
            if start in places and all(places.get(n) == places[start] + n - start for n in range(start, end)):
                whole.append((at, first + places[start], first + places[end - 1], end - start))
        if sum(word[3] for word in whole) >= _LEAST_SHARED * max(len(written), len(heard)):
            yield from ((at, first_pass.start[start], first_pass.end[end]) for at, start, end, _ in whole)


def forced_on_silence(
    frames: FrameSpans, confidence: Doubles, spoken: Sequence[str], first_pass: FirstPass, frame_shift: float
) -> Iterator[int]:
    """The words that lie where nothing was heard. A model can be so unsure of silence that any text fits it cheaply.

    A few such words stay if others were found, and so do more that fill the time between two sound words.
    """
    count, total = len(spoken), len(first_pass.fit)
    for low, high in runs_of(confidence < _WEAK).T.tolist():
        placed = [at for at in range(low, high) if frames.start[at] < frames.end[at]]
        if not placed or (len(placed) <= _FEW_WORDS and high - low < count):
            continue
        span = slice(frames.end[low - 1] if low else 0, frames.start[high] if high < count else total)
        letters = sum(len(spoken[at]) + 1 for at in placed)
        fills = low > 0 and high < count and (span.stop - span.start) * frame_shift <= _SLOWEST * letters
        heard = first_pass.speech[frames.start[placed[0]] : frames.end[placed[-1]]].sum()
        if not fills and heard < _LEAST_HEARD * letters:
            yield from placed


def unclear_pieces(
    frames: FrameSpans,
    confidence: Doubles,
    readings: Sequence[SpokenForms],
    first_pass: FirstPass,
    frame_shift: float,
    unsure: float,
) -> Iterator[Piece]:
    """Runs of weak words of which some were left out but seem to be there, each with a sound word on either side.

    In fast or unclear speech, forcing the right letters can cost a CTC model as much as forcing wrong ones. But the
    mean log-probability of its best units is then below `unsure`, and there is about enough time for the words.
    """
    count, total = len(readings), len(first_pass.fit)
    for low, high in runs_of(confidence < _WEAK).T.tolist():
        if high - low > _MOST_WORDS or (frames.start[low:high] < frames.end[low:high]).all():
            continue
        between = first_pass.fit[frames.end[low - 1] if low else 0 : frames.start[high] if high < count else total]
        letters = sum(len(word) + 1 for reading in readings[low:high] for way in reading.ways[:1] for word in way)
        if letters and _FASTEST <= len(between) * frame_shift / letters <= _SLOWEST and between.mean() < unsure:
            words = np.arange(max(low - 1, 0), min(high + 1, count))
            span = np.arange(frames.start[low - 1] if low else 0, frames.end[high] if high < count else total)
            yield Piece.in_doubt(words, span)
