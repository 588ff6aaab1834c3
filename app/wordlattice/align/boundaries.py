"""The best boundaries for a row of segments whose lengths have Poisson scores, in O(segments x blocks).

A length l scores l ln m - ln l! plus a constant. That is concave, so once a later start beats an earlier one for some
end, it does for every later end. The starts that can still win wait in a queue, each with the end from which it wins.
"""

import math

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Longs
from wordlattice.core.jit import inner, kernel, u64
from wordlattice.core.watching import checkpoint

_CELLS_AT_ONCE = 1_000_000


@kernel
def log_factorials(count: int, step: int, first: int) -> Doubles:
    """ln l! for l = first, first + step, first + 2 step..."""
    table = np.empty(count)
    for at in range(count):
        table[at] = math.lgamma(first + at * step + 1.0)
    return table


@inner
def _overtakes(bend: Doubles, old: int, new: int, lead: float, end: int) -> bool:
    return bend[u64(end - old)] - bend[u64(end - new)] > lead


@inner
def _crossing(bend: Doubles, step: int, old: int, new: int, lead: float, low: int, high: int) -> int:
    """The first end in (low, high] for which `new` overtakes `old`, or else `high`.

    ln l! rises by about ln l with each frame, which gives a guess that is seldom off. It is checked from both sides.
    """
    guess = 0.5 * (old + new) + (math.exp(lead / (step * (new - old))) - 0.5) / step + 1
    probe, stride = max(int(min(guess, high - 1)), low + 1), 1
    while high - low > 1:
        if _overtakes(bend, old, new, lead, probe):
            high, probe = probe, probe - stride
        else:
            low, probe = probe, probe + stride
        stride *= 2
        if not low < probe < high:
            probe = (low + high) >> 1
    return high


@inner
def _nth_bit(bits: Bytes, count: int) -> int:
    """The position of the set bit that has `count` others before it."""
    for byte in range(len(bits)):
        if bits[byte]:
            for bit in range(8):
                count -= bits[byte] >> bit & 1
                if count < 0:
                    return 8 * byte + bit
    return -1


def best_boundaries(
    sums: Doubles, rows: Longs, slopes: Doubles, bend: Doubles, step: int, low: Longs, high: Longs, last: Doubles
) -> Longs:
    """The block at which each segment starts. Segment n may start from `low[n]` to `high[n]`.

    It scores `sums[rows[n], end] - sums[rows[n], start] + slopes[n] * blocks - bend[blocks]`, and has fewer blocks
    than `bend` has entries. `last` is the whole score of the last segment, for each of its starts.
    """
    count, width = len(rows), int((high - low).max()) + 1
    best, at_once = np.zeros(width), max(_CELLS_AT_ONCE // width, 1)
    chosen = np.zeros((count, width // 4 + 1), np.uint8)  # best starts never fall, so start + end takes one bit
    for done in range(0, count - 1, at_once):
        checkpoint()
        _advance(sums, rows, slopes, bend, step, low, high, best, chosen, done, min(done + at_once, count - 1))
    return _trace(low, best, last, chosen)


@kernel
def _advance(
    sums: Doubles,
    rows: Longs,
    slopes: Doubles,
    bend: Doubles,
    step: int,
    low: Longs,
    high: Longs,
    best: Doubles,
    chosen: Bytes,
    done: int,
    goal: int,
) -> None:
    """Take `best`, the scores for each start of segment `done`, on to those of segment `goal`."""
    longest, width = len(bend) - 1, len(best)
    gains, starts, wins_from = np.empty(width), np.empty(width, np.int64), np.empty(width, np.int64)
    for n in range(done, goal):
        first, first_end, last_end, totals, bits = low[n], low[n + 1], high[n + 1], sums[rows[n]], chosen[n]
        slope, last_start = slopes[n], high[n]
        for start in range(first, last_start + 1):
            gains[u64(start - first)] = best[u64(start - first)] - totals[u64(start)] - slope * start
        front, back, new = 0, -1, first
        for end in range(first_end, last_end + 1):
            while new < end and new <= last_start:
                gain, since = gains[u64(new - first)], end
                while back >= front:
                    old, since = starts[u64(back)], max(wins_from[u64(back)], end)
                    lead, until = gains[u64(old - first)] - gain, min(old + longest, last_end)
                    if since <= until and not _overtakes(bend, old, new, lead, since):
                        if _overtakes(bend, old, new, lead, until):
                            since = _crossing(bend, step, old, new, lead, since, until)
                        else:
                            since = until + 1
                        break
                    back -= 1
                if since <= last_end:
                    back += 1
                    starts[u64(back)], wins_from[u64(back)] = new, since
                new += 1
            while front < back and wins_from[u64(front + 1)] <= end:
                front += 1
            start = starts[u64(front)]
            best[u64(end - first_end)] = (
                gains[u64(start - first)] + totals[u64(end)] + slope * end - bend[u64(end - start)]
            )
            place = u64(start - first + end - first_end)
            bits[place >> u64(3)] |= u64(1) << (place & u64(7))


@kernel
def _trace(low: Longs, best: Doubles, last: Doubles, chosen: Bytes) -> Longs:
    path, top = np.zeros(len(low), np.int64), -np.inf
    for at in range(len(last)):
        if best[at] + last[at] > top:
            path[-1], top = low[-1] + at, best[at] + last[at]
    for n in range(len(low) - 2, 0, -1):
        earlier_ends = path[n + 1] - low[n + 1]
        path[n] = low[n] + _nth_bit(chosen[n], earlier_ends) - earlier_ends
    return path
