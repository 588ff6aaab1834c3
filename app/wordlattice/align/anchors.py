"""Where a transcript and what was freely recognised agree: the longest chain of shared runs of words."""

import math
from collections.abc import Sequence

import numpy as np

from wordlattice.core.arrays import Longs
from wordlattice.core.jit import kernel

_BITS = 16
"""A run must be as unlikely as so many coin flips to count, which takes three words of prose or five digits."""
_SHORTEST, _LONGEST = 3, 12
_MOST_PLACES = 32  # of a run that recurs, those nearest to where it would be at an even pace


def matches(written: Sequence[str], heard: Sequence[str]) -> Longs:
    """[written word] The heard word that it is, or -1. They rise, and come in runs."""
    numbers = {word: number for number, word in enumerate(dict.fromkeys([*written, *heard]))}
    first, second = (np.fromiter(map(numbers.__getitem__, words), np.int64, len(words)) for words in (written, heard))
    return _matches(first, second, len(numbers))


@kernel
def _run_keys(words: Longs, length: int) -> Longs:
    keys = np.zeros(max(len(words) - length + 1, 0), np.int64)
    for at in range(len(keys)):
        for word in words[at : at + length]:
            keys[at] = (keys[at] + word + 1) * 0x2545F4914F6CDD1D
    return keys


@kernel
def _run_length(words: Longs, vocabulary: int) -> int:
    counts, entropy = np.zeros(vocabulary), 0.0
    for word in words:
        counts[word] += 1
    for word in words:
        entropy -= math.log2(counts[word] / len(words)) / len(words)
    return max(_SHORTEST, math.ceil(_BITS / max(entropy, _BITS / _LONGEST)))


@kernel
def _extend(written: Longs, heard: Longs, found: Longs) -> None:
    """Match the words that two texts share at each end of a gap, as at the start and the end of a short text."""
    low, first = 0, 0
    for anchor in range(len(written) + 1):
        if anchor == len(written) or found[anchor] >= 0:
            high, end = anchor, found[anchor] if anchor < len(written) else len(heard)
            after = end + 1
            while low < high and first < end and written[low] == heard[first]:
                found[low], low, first = first, low + 1, first + 1
            while low < high and first < end and written[high - 1] == heard[end - 1]:
                found[high - 1], high, end = end - 1, high - 1, end - 1
            low, first = anchor + 1, after


@kernel
def _matches(written: Longs, heard: Longs, vocabulary: int) -> Longs:
    """The longest common subsequence of the two texts' runs, as the longest rising one of their shared places."""
    length = _run_length(written, vocabulary)
    wanted, keys = _run_keys(written, length), _run_keys(heard, length)
    order = np.argsort(keys, kind="mergesort")
    keys = keys[order]
    links = np.empty((len(wanted) * _MOST_PLACES, 3), np.int32)  # written run, heard run, the link before
    tails, ends, size, count = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int64), 0, 0
    for at in range(len(wanted)):
        low, high = np.searchsorted(keys, wanted[at]), np.searchsorted(keys, wanted[at] + 1)
        if high - low > _MOST_PLACES:
            middle = low + np.searchsorted(order[low:high], at * len(keys) // len(wanted))
            low = min(max(low, middle - _MOST_PLACES // 2), high - _MOST_PLACES)
            high = low + _MOST_PLACES
        for place in order[low:high][::-1]:
            rank = np.searchsorted(tails[:size], place)
            if rank == size or place < tails[rank]:
                links[count, 0], links[count, 1], links[count, 2] = at, place, ends[rank - 1] if rank else -1
                tails[rank], ends[rank], size, count = place, count, max(size, rank + 1), count + 1
    found, link = np.full(len(written), -1), ends[size - 1] if size else -1
    next_written, next_heard = len(written), len(heard)
    while link >= 0:
        at, place = links[link, 0], links[link, 1]
        for step in range(min(length, next_written - at, next_heard - place)):
            found[at + step] = place + step
        next_written, next_heard, link = at, place, links[link, 2]
    _extend(written, heard, found)
    return found
