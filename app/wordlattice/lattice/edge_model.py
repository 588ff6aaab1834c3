"""Places a word's edge by the sound around it, for models whose frames are too coarse to.

Every 10 ms within 0.4 s of the edge's frame is a candidate. A log-linear model scores each by its distance from that
frame, given the gap and the two words' lengths, and by the energy in a few bands before and after it, given the letters
on either side: an "s" begins where the top band rises. The edge is the median of the resulting distribution.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from anyascii import anyascii

from wordlattice.core.arrays import Bytes, Doubles, Floats, Ints
from wordlattice.jit.compile import f32, inner, kernel

STEPS_PER_SECOND, BANDS, LEVELS_PER_NAT = 100, 5, 8
REACH = 40  # steps from the frame's edge to the furthest candidate
LETTERS = ascii_lowercase + "#?"  # the last two stand for a pause, and for a word with no letters
_PAUSE, _OTHER = LETTERS.index("#"), LETTERS.index("?")
BY_LETTER = 1 + 2 * BANDS  # the first features, which letters weigh too
_HEARD, _CONTEXTS, _KINKS = 4 * BANDS + 5, 15, 7
FEATURES = 1 + 2 * _HEARD + 2 * _CONTEXTS + _KINKS
_MARGIN = 10  # steps that a feature looks past its candidate


@dataclass(frozen=True, slots=True)
class EdgeWeights:
    """The weights for words' starts, or for their ends."""

    common: list[float]  # [feature]
    before: dict[str, list[float]]  # added to the first features' weights, by the letter before the edge
    after: dict[str, list[float]]

    def __post_init__(self) -> None:
        by_letter = [*self.before.items(), *self.after.items()]
        if len(self.common) != FEATURES or any(
            key not in list(LETTERS) or len(row) != BY_LETTER for key, row in by_letter
        ):
            raise ValueError(f"`common` has {FEATURES} weights, and each letter of {LETTERS} has {BY_LETTER}")

    def flat(self) -> Floats:
        """The common weights, then each letter's for before the edge, then each one's for after it."""
        rows = (table.get(letter, [0.0] * BY_LETTER) for table in (self.before, self.after) for letter in LETTERS)
        return np.concatenate([self.common, *rows], dtype=np.float32)

    @classmethod
    def from_flat(cls, weights: Doubles) -> "EdgeWeights":
        """The reverse of `flat`, rounded."""
        weights = weights.astype(float).round(3) + 0.0
        before, after = (
            {letter: row for letter, row in zip(LETTERS, table, strict=True) if any(row)}
            for table in weights[FEATURES:].reshape(2, len(LETTERS), BY_LETTER).tolist()
        )
        return cls(weights[:FEATURES].tolist(), before, after)


class Surroundings(NamedTuple):
    """What the edges of some word arcs are placed by."""

    start: Doubles  # [arc] seconds, of its frames
    end: Doubles
    spelling: Ints  # [arc, (first letter, last letter, length)]
    levels: Bytes  # the table of `BandLevels`


def spellings(words: Sequence[str]) -> Ints:
    """[word, (first letter, last letter, length)] Other scripts go by their transliteration."""
    return np.array(list(map(_spelling, words)), np.int32).reshape(-1, 3)


@lru_cache(maxsize=1 << 16)
def _spelling(word: str) -> tuple[int, int, int]:
    letters = [LETTERS.index(letter) for letter in anyascii(word).lower() if letter in ascii_lowercase]
    return (letters[0], letters[-1], len(letters)) if letters else (_OTHER, _OTHER, 4 * len(word))


@kernel
def edge_scratch() -> tuple[Floats, Floats]:
    """Room for one edge's [feature, candidate], and for the [row, step] of levels that they are made from."""
    return np.empty((FEATURES, 2 * REACH), np.float32), np.empty((BANDS + 1, 2 * (REACH + _MARGIN) + 1), np.float32)


@kernel
def edge_features(around: Surroundings, left: int, right: int, side: int, out: Floats, near: Floats) -> tuple[int, ...]:
    """Describe each candidate for the start of arc `right` (side 0), or for the end of arc `left` (side 1).

    The other arc is its neighbour, or -1. Fills `out` and `near`, from `edge_scratch`. Returns the step of the first
    candidate, and the letters before and after the edge.
    """
    first = round((around.end[left] if side else around.start[right]) * STEPS_PER_SECOND) - REACH
    gap = round((around.start[right] - around.end[left]) * STEPS_PER_SECOND) if min(left, right) >= 0 else 999
    _read_levels(around.levels, first - _MARGIN, near)
    _heard_features(near, out[1 : 1 + _HEARD])
    (left_letters, left_steps), (right_letters, right_steps) = _size(around, left), _size(around, right)
    contexts = (
        (1.0, min(gap, 48) / 10, 1.0 * (gap < 4), 1.0 * (4 <= gap < 12))  # noqa: RUF005  (numba can't unpack)
        + (1.0 * (gap > 20), 1.0 * (gap > 28), 1.0 * (gap > 44))
        + (left_letters, right_letters, left_steps / 24, right_steps / 24)
        + (1.0 * (left_steps < 12), 1.0 * (right_steps < 12), 1.0 * (left < 0), 1.0 * (right < 0))
    )
    for at in range(2 * REACH):
        out[0, at] = (at - REACH) / 10
    for row in range(1, 1 + _HEARD):  # the sound counts for more where there may be a pause
        for at in range(2 * REACH):
            out[_HEARD + row, at] = out[row, at] * f32(gap > 28)
    for number in range(_CONTEXTS):
        row, context = 1 + 2 * _HEARD + 2 * number, f32(contexts[number])
        for at in range(2 * REACH):
            out[row, at], out[row + 1, at] = context * out[0, at], context * out[0, at] * out[0, at] * f32(0.5)
    for kink in range(_KINKS):
        for at in range(2 * REACH):
            out[FEATURES - _KINKS + kink, at] = abs(out[0, at] - f32(kink - _KINKS // 2) * f32(0.5))
    before = around.spelling[left, 1] if side or gap < 44 else _PAUSE
    after = around.spelling[right, 0] if not side or gap < 44 else _PAUSE
    return first, before, after


@inner
def _size(around: Surroundings, arc: int) -> tuple[float, float]:
    """The log of a word's letters, and the steps that its frames span."""
    if arc < 0:
        return 0.0, 0.0
    return np.log(around.spelling[arc, 2] + 0.5), min((around.end[arc] - around.start[arc]) * STEPS_PER_SECOND, 48.0)


@inner
def _read_levels(levels: Bytes, first: int, near: Floats) -> None:
    """Fill `near` with half of each band's log energy, and with the running sum of quietness."""
    quiet = f32(0)
    for at in range(near.shape[1]):
        step = min(max(first + at, 0), levels.shape[1] - 1)
        for band in range(BANDS):
            near[band, at] = levels[band, step] * f32(0.5 / LEVELS_PER_NAT)
        near[BANDS, at] = quiet
        quiet += levels[BANDS, step] * f32(1 / 255)


@inner
def _heard_features(near: Floats, out: Floats) -> None:
    """For each band its rise, level and changes at each candidate; then how much quiet lies around it."""
    for band in range(BANDS):
        level = near[band, _MARGIN - 3 :]
        for at in range(2 * REACH):
            before = (level[at] + level[at + 1] + level[at + 2]) * f32(1 / 3)
            after = (level[at + 3] + level[at + 4] + level[at + 5]) * f32(1 / 3)
            out[band, at], out[BANDS + band, at] = after - before, (after + before) * f32(0.5)
            out[2 * BANDS + band, at], out[3 * BANDS + band, at] = (
                abs(after - before),
                abs(level[at + 3] - level[at + 2]),
            )
    quiet = near[BANDS]
    for at in range(2 * REACH):
        out[4 * BANDS, at] = (quiet[_MARGIN + at] - quiet[_MARGIN + REACH]) * f32(0.1)
    for number, span in enumerate((-3, 3, -_MARGIN, _MARGIN)):
        other, row = quiet[_MARGIN + span :], out[4 * BANDS + 1 + number]
        for at in range(2 * REACH):
            row[at] = (other[at] - quiet[_MARGIN + at]) / f32(span)


@kernel
def likeliest_edge(
    around: Surroundings, left: int, right: int, side: int, weights: Floats, features: Floats, near: Floats
) -> float:
    """The time of the edge that `edge_features` describes, under the `flat` weights for its side."""
    first, before, after = edge_features(around, left, right, side, features, near)
    scores = near[0, : 2 * REACH]
    scores[:] = 0
    for row in range(FEATURES):
        weight = weights[row]
        if row < BY_LETTER:
            weight += weights[FEATURES + before * BY_LETTER + row]
            weight += weights[FEATURES + (len(LETTERS) + after) * BY_LETTER + row]
        for at in range(2 * REACH):
            scores[at] += weight * features[row, at]
    top, total = scores.max(), f32(0)
    for at in range(2 * REACH):
        total += np.exp(scores[at] - top) if scores[at] > top - f32(8) else f32(0)
        scores[at] = total
    return (first + np.searchsorted(scores, total / 2)) / STEPS_PER_SECOND
