"""One segment for each label of a transcript, scored by its frames and by a Poisson model of its length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordlattice.align.boundaries import best_boundaries, log_factorials
from wordlattice.core.arrays import Doubles, Floats, Longs, sealed
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.jit import kernel
from wordlattice.core.watching import checkpoint

MAX_CELLS = 1_000_000_000
"""The most places for a boundary, summed over the labels of every candidate. Each takes two bits."""
MAX_MEAN_LENGTH = 1e9

_LOG_SMOOTHING = math.log(1e-16)  # added to every probability
_LOWEST_LIKELIHOOD = -1e5  # below the matrix's best. Running sums would lose their precision to anything lower.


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
    sums = _running_sums(sealed(scores), classes, step, float(scores.max()), probabilities)
    bend = np.zeros(longest // step + 1) if modes is None else log_factorials(longest // step + 1, step, 0)
    cuts: list[Cut | str] = []
    for transcript, band in zip(transcripts, bands, strict=True):
        checkpoint(len(cuts) / len(bands))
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
