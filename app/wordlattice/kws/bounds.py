"""Where a phrase that has no postings of its own may have been said, and at most how confidently."""

from collections.abc import Sequence

import numpy as np

from wordlattice.core.arrays import Doubles, Longs, offsets_of
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.kws.passages import MOST_SIDES
from wordlattice.kws.phrases import LONGEST_PAUSE_MS, RANKS
from wordlattice.kws.postings import Postings, joined, taken

_ROUNDING = 1 + 2e-7  # of the single-precision numbers in a step


def chained_ranks(windows: Sequence[Postings], weights: Sequence[Doubles]) -> Longs:
    """For each posting of a phrase's first three words, the best rank that the whole phrase can have there.

    `windows` has the postings of each three words in turn, and `weights` what each posting's new words weigh. The rank
    is -1 where the phrase can't be.
    """
    windows, weights = list(windows), list(weights)
    for at, postings in enumerate(windows[1:], 1):
        if len(postings) and postings["key"][0] != postings["key"][-1]:
            order = np.lexsort((postings["start"], postings["grade"] % MOST_SIDES, postings["recording"]))
            windows[at], weights[at] = taken(postings, order), weights[at][order]
    return _chain(joined(windows), np.concatenate(weights), offsets_of(list(map(len, windows))))


@kernel
def _chain(postings: Postings, weights: Doubles, offsets: Longs) -> Longs:
    """Carry each first posting's confidence through the `onward` and `slack` of those that may follow it.

    Each of them starts within the one before. Where several do, the bound is the greatest that any gives. A cursor
    moves through each window, and is found again by bisection whenever the first postings go back.
    """
    ranks, cursors = np.full(offsets[1], -1), offsets.copy()
    for first in range(offsets[1]):
        head = postings[first]
        side, low, high = head.grade % MOST_SIDES, i64(head.start), i64(head.start) + head.length
        bound, weight = (RANKS - head.grade // MOST_SIDES + 1) / RANKS, weights[first]
        for window in range(1, len(offsets) - 1):
            at, end = cursors[window], offsets[window + 1]
            if at > offsets[window] and not _is_before(postings, at - 1, head.recording, side, low):
                at = _bisected(postings, offsets[window], at, head.recording, side, low)
            while at < end and _is_before(postings, at, head.recording, side, low):
                at += 1
            cursors[window], before, latest, heaviest, bound = at, bound, high + LONGEST_PAUSE_MS, 0.0, -1.0
            while at < end and _is_before(postings, at, head.recording, side, latest + 1):
                posting = postings[at]
                bound = max(bound, min((before * posting.onward + posting.slack) * _ROUNDING, before))
                high, heaviest = max(high, posting.start + posting.length), max(heaviest, weights[at])
                at += 1
            if bound < 0:
                break
            low, weight = i64(postings[cursors[window]].start), weight * heaviest
        if bound >= 0:
            ranks[first] = RANKS - np.rint(weight * np.floor(bound * 1e4 + 0.05) * 100)
    return ranks


@inner
def _is_before(postings: Postings, at: int, recording: int, side: int, start: int) -> bool:
    posting = postings[at]
    return (posting.recording, posting.grade % MOST_SIDES, posting.start) < (recording, side, start)


@inner
def _bisected(postings: Postings, low: int, high: int, recording: int, side: int, start: int) -> int:
    """The first posting from `low` up to `high` that isn't before a place."""
    while low < high:
        middle = (low + high) // 2
        if _is_before(postings, middle, recording, side, start):
            low = middle + 1
        else:
            high = middle
    return low
