"""Viterbi decoding with a Poisson length model: one segment for each label, in O(segments x blocks).

A length l scores l ln m - ln l! plus a constant. That is concave, so once a later start beats an earlier one for some
end, it does for every later end. The starts that can still win wait in a queue, each with the end from which it wins.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Floats, Longs, readonly
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.progress import report_progress
from wordlattice.jit.compile import inner, kernel, u64

MAX_CELLS = 1_000_000_000
"""The most places for a boundary, summed over the labels of every candidate. Each takes two bits."""
MAX_MEAN_LENGTH = 1e9
_LOG_SMOOTHING = math.log(1e-16)  # added to every probability
_LOWEST_LIKELIHOOD = -1e5  # below the matrix's best. Running sums would lose their precision to anything lower.
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, slots=True)
class Cut:
    """The best way to cut the frames for one transcript."""

    lengths: list[int]
    score: float


def best_cuts(
    scores: Floats,
    transcripts: Sequence[Longs],
    mean_lengths: Sequence[float] | None,
    *,
    probabilities: bool,
    step: int,
    max_length: int | None,
) -> list[Cut | str]:
    """Each transcript's optimum, or else why it has none. Boundaries lie on multiples of `step`.

    `scores` are logs, of `probabilities` or else of likelihoods, and the transcripts are column numbers.
    """
    frames = len(scores)
    longest = min(max_length or frames, frames)
    bands = [_band(len(transcript), frames, step, longest) for transcript in transcripts]
    cells = sum(len(band[0]) * int((band[1] - band[0]).max() + 1) for band in bands if isinstance(band, tuple))
    if not cells:
        return [str(reason) for reason in bands]
    if cells > MAX_CELLS:
        raise TooLarge(
            f"labels times frames may be at most {MAX_CELLS}, over all candidates; raise frame_sampling or send parts"
        )
    classes = np.flatnonzero(np.bincount(np.concatenate(transcripts)))
    modes = None if mean_lengths is None else _modes(mean_lengths, classes, scores.shape[1])
    sums = _running_sums(readonly(scores), classes, step, float(scores.max()), probabilities)
    bend = np.zeros(longest // step + 1) if modes is None else log_factorials(longest // step + 1, step, 0)
    cuts: list[Cut | str] = []
    for transcript, band in zip(transcripts, bands, strict=True):
        report_progress(len(cuts) / len(bands))
        if isinstance(band, str):
            cuts.append(band)
            continue
        (low, high), rows = band, classes.searchsorted(transcript)
        slopes = np.zeros(len(rows)) if modes is None else step * np.log(modes[rows])
        tail = slice(low[-1], high[-1] + 1)
        last = -sums[rows[-1], tail] - slopes[-1] * np.arange(tail.start, tail.stop)
        if modes is not None:
            last -= log_factorials(len(last), step, frames - high[-1] * step)[::-1]
        starts = best_boundaries(sums, rows, slopes, bend, step, low, high, last)
        lengths = np.diff(starts * step, append=frames).tolist()
        score = float((sums[rows, np.append(starts[1:], -1)] - sums[rows, starts]).sum())
        if modes is not None:
            score += sum(map(_length_score, lengths, modes[rows].tolist()))
        cuts.append(Cut(lengths, score))
    return cuts


def _length_score(length: int, mode: float) -> float:
    return (length - mode) * math.log(mode) - math.lgamma(length + 1) + math.lgamma(mode + 1)


def _band(labels: int, frames: int, step: int, longest: int) -> tuple[Longs, Longs] | str:
    """The first and last block at which each segment can start. The last segment takes the frames past the blocks."""
    blocks, most = frames // step, longest // step
    if blocks < labels:
        return f"{labels} labels need at least {labels * step} frames at frame_sampling {step}, but there are {frames}"
    if longest < step + frames % step:
        return f"the last segment needs {step + frames % step} frames at frame_sampling {step}, more than max_length"
    least_before_last, number = -((longest - frames) // step), np.arange(labels)
    if least_before_last > (labels - 1) * most:
        return f"{labels} segments of at most max_length {longest} can't cover {frames} frames at frame_sampling {step}"
    low = np.maximum(number, least_before_last - most * number[::-1])
    return low, np.minimum(number * most, blocks - labels + number)


def _modes(mean_lengths: Sequence[float], classes: Longs, columns: int) -> Doubles:
    if len(mean_lengths) != columns:
        raise InvalidInput(f"mean_lengths has {len(mean_lengths)} values, but the scores have {columns} classes")
    means = np.asarray(mean_lengths, np.float64)[classes]
    if (wrong := ~((means > 0.5) & (means <= MAX_MEAN_LENGTH))).any():
        raise InvalidInput(
            f"the mean length of class {classes[wrong][0]} is {means[wrong][0]:g}, "
            f"but it must round to at least 1 frame and be at most {MAX_MEAN_LENGTH:g}"
        )
    return means.round()


@kernel
def _running_sums(scores: Floats, classes: Longs, step: int, top: float, probabilities: bool) -> Doubles:
    """[class, block] The scores of the frames before the block, less the matrix's best; last, those of all frames."""
    blocks = len(scores) // step
    sums, totals = np.zeros((len(classes), blocks + 2)), np.zeros(len(classes))
    if probabilities:
        top = np.logaddexp(top, _LOG_SMOOTHING)
    for block in range(blocks + 1):
        for frame in range(block * step, min((block + 1) * step, len(scores))):
            for row in range(len(classes)):
                score = np.float64(scores[frame, classes[row]])
                if probabilities and score < _LOG_SMOOTHING + 20:  # above that, the sum rounds to the score
                    score = np.logaddexp(score, _LOG_SMOOTHING)
                totals[row] += max(score - top, _LOWEST_LIKELIHOOD)
        for row in range(len(classes)):
            sums[row, block + 1] = totals[row]
    return sums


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
        report_progress()
        _advance_segments(sums, rows, slopes, bend, step, low, high, best, chosen, done, min(done + at_once, count - 1))
    return _trace(low, best, last, chosen)


@kernel
def _advance_segments(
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
    """Trace the best start of each segment back from the last, through the bits of `chosen`."""
    path, top = np.zeros(len(low), np.int64), -np.inf
    for at in range(len(last)):
        if best[at] + last[at] > top:
            path[-1], top = low[-1] + at, best[at] + last[at]
    for n in range(len(low) - 2, 0, -1):
        earlier_ends = path[n + 1] - low[n + 1]
        path[n] = low[n] + _nth_bit(chosen[n], earlier_ends) - earlier_ends
    return path
