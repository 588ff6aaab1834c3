"""From the pieces' paths to a place for each word of the transcript."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Longs
from wordlattice.lattice.word_times import Levels, Timing, WordTimer

_SECONDS_PER_WORD, _SECONDS_PER_CHARACTER = 0.6, 0.3  # the most that a word which can't be checked is given
_LEAST_SECONDS = 0.06


class FrameSpans(NamedTuple):
    """Half-open ranges of frames."""

    start: Longs
    end: Longs


class _Row(NamedTuple):
    start_frame: Any
    end_frame: Any
    word: Any
    words: Sequence[str]


def runs_of(flags: Flags) -> Longs:
    """The starts of the runs that are true, and their ends."""
    padded = np.concatenate(([False], flags, [False]))
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).T


def skipped_speech(filler: Flags, speech: Flags) -> FrameSpans:
    """Find the speech that the transcript lacks.

    From the first to the last frame of speech in each stretch that the filler read.
    """
    frames = (filler & speech).nonzero()[0]
    low, high = frames.searchsorted(runs_of(filler))
    return FrameSpans(frames[low[low < high]], frames[high[low < high] - 1] + 1)


def place_the_rest(
    words: FrameSpans,
    texts: Sequence[str],
    may_fit: Callable[[int, int, int], bool],
    skipped: FrameSpans,
    frame_shift: float,
) -> FrameSpans:
    """Fill in the frames of the words that the search left out. Returns the speech that is still skipped.

    Where those are all words that `may_fit` the frames of the speech that was skipped in their place, they share it by
    their lengths. Any others get no frames, at the end of the word before.
    """
    found, start, end = words.start < words.end, skipped.start.copy(), skipped.end.copy()
    for low, high in runs_of(~found).T.tolist():
        earliest, latest = words.end[low - 1] if low else 0, words.start[high] if high < len(found) else np.inf
        words.start[low:high] = words.end[low:high] = earliest
        there = slice(*skipped.start.searchsorted((earliest, latest)))
        if there.start == there.stop:
            continue
        if not all(may_fit(at, start[there.start], end[there.stop - 1]) for at in range(low, high)):
            continue
        shares = np.cumsum([0, *(_SECONDS_PER_WORD + _SECONDS_PER_CHARACTER * len(text) for text in texts[low:high])])
        first, last, most = start[there.start], end[there.stop - 1], round(shares[-1] / frame_shift)
        if (last - first) * frame_shift < _LEAST_SECONDS * (high - low):
            continue
        if last - first > most and latest - last < first - earliest:  # they keep to the nearer neighbour
            first = last - most
            start[there], end[there] = np.minimum(start[there], first), np.minimum(end[there], first)
        else:
            last = min(last, first + most)
            start[there], end[there] = np.maximum(start[there], last), np.maximum(end[there], last)
        bounds = first + np.round((last - first) * shares / shares[-1])
        words.start[low:high], words.end[low:high] = bounds[:-1], bounds[1:]
    return FrameSpans(start[start < end], end[start < end])


def in_seconds(
    words: FrameSpans,
    spoken: Sequence[str],
    skipped: FrameSpans,
    timing: Timing | None,
    frame_shift: float,
    duration: float,
    levels: Levels | None = None,
) -> tuple[Doubles, Doubles]:
    """The starts and ends of the words, and of the skipped speech. They are timed as one row, so none overlap."""
    placed = np.flatnonzero(words.start < words.end)
    start, end = np.append(words.start[placed], skipped.start), np.append(words.end[placed], skipped.end)
    texts, order = [spoken[at] for at in placed.tolist()] + [""] * len(skipped.start), np.argsort(start)
    clock = WordTimer(_Row(start[order], end[order], order, texts), timing, frame_shift, duration, levels)
    row, times, own = np.arange(len(order), dtype=np.int32), np.empty((2, len(order))), np.zeros((2, len(spoken)))
    times[:, order] = clock.times(row, row - 1, np.where(row + 1 < len(row), row + 1, -1))
    own[1, placed] = times[1, : len(placed)]
    own[:] = np.maximum.accumulate(own[1])
    own[0, placed] = times[0, : len(placed)]
    return own.round(4), times[:, len(placed) :].round(4)
