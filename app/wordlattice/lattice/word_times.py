"""Word times in seconds.

A CTC model marks each unit with a spike somewhere inside it, so a word's frames begin late and end early, by amounts
that depend on its edge letters. A `Timing` moves the edges out, and makes words with no pause between them meet.
It may also have weights by which `edge_model.py` places them, which are used where the sound is at hand.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Floats, Ints
from wordlattice.jit.compile import inner, kernel
from wordlattice.lattice.edge_model import EdgeWeights, Surroundings, edge_scratch, likeliest_edge, spellings
from wordlattice.lattice.lattice import Lattice

_SHORTEST_SECONDS = 0.02
_SHORTEST_PAUSE = 0.06  # edges that the sound puts closer than this meet


@dataclass(frozen=True)
class Timing:
    """Shifts in seconds."""

    after_pause: float  # of a word's start
    before_pause: float  # of a word's end
    joint: float  # where two words meet, from the point that is `share` of the way across the gap
    share: float
    first_letter: dict[str, float] = field(default_factory=dict)  # added to a start, and to a joint before the word
    last_letter: dict[str, float] = field(default_factory=dict)  # added to a joint after the word
    pause: float = 0.19  # words whose frames are further apart than this have a pause between them
    starts: EdgeWeights | None = None
    ends: EdgeWeights | None = None

    @cached_property
    def edge_weights(self) -> Floats | None:
        """[side, weight] For placing starts and ends by the sound, if it was fitted to."""
        return np.stack((self.starts.flat(), self.ends.flat())) if self.starts and self.ends else None


class Levels(Protocol):
    """A recording's `BandLevels`."""

    @property
    def table(self) -> Bytes:
        """[band, step]"""


class Spoken(Protocol):
    """Words with their frames, as a lattice's arcs are."""

    @property
    def start_frame(self) -> Ints:
        """[arc] Its first frame."""

    @property
    def end_frame(self) -> Ints:
        """[arc] The frame after its last."""

    @property
    def word(self) -> Ints:
        """[arc] Its place in `words`."""

    @property
    def words(self) -> Sequence[str]:
        """The text of the words."""


class WordTimer:
    """Puts words in seconds. Without a `Timing` they are just their frames."""

    def __init__(
        self, arcs: Spoken, timing: Timing | None, frame_shift: float, duration: float, levels: Levels | None = None
    ) -> None:
        self._start = np.minimum(arcs.start_frame * frame_shift, duration)
        self._end = np.minimum(arcs.end_frame * frame_shift, duration)
        self._refinement: tuple[Any, ...] | None = None
        self._by_sound: tuple[Surroundings, Floats, float] | None = None
        if timing and levels and timing.edge_weights is not None:
            around = Surroundings(self._start, self._end, spellings(arcs.words)[arcs.word], levels.table)
            self._by_sound = around, timing.edge_weights, float(duration)
        elif timing:
            words, first, last = arcs.words, timing.first_letter.get, timing.last_letter.get
            self._refinement = (
                np.array([first(word[:1].lower(), 0.0) for word in words])[arcs.word],
                np.array([last(word[-1:].lower(), 0.0) for word in words])[arcs.word],
                *map(
                    float, (timing.after_pause, timing.before_pause, timing.joint, timing.share, timing.pause, duration)
                ),
            )

    def times(self, arcs: Ints, before: Ints, after: Ints) -> tuple[Doubles, Doubles]:
        """The start and end of word arcs, given the word arc before and after each (-1 for none)."""
        if self._by_sound:
            return _place(arcs, before, after, *self._by_sound)
        if self._refinement is None:
            return self._start[arcs], self._end[arcs]
        return _refine(arcs, before, after, self._start, self._end, *self._refinement)


@kernel
def _refine(
    arcs: Ints,
    before: Ints,
    after: Ints,
    start: Doubles,
    end: Doubles,
    first: Doubles,
    last: Doubles,
    after_pause: float,
    before_pause: float,
    joint: float,
    share: float,
    pause: float,
    duration: float,
) -> tuple[Doubles, Doubles]:
    """Shift the `start` and `end` of some `arcs` by a `Timing`, given the word arcs `before` and `after` each."""
    times = np.empty((2, len(arcs)))
    for at in range(len(arcs)):
        for side, (left, right) in enumerate(((before[at], arcs[at]), (arcs[at], after[at]))):
            gap = start[right] - end[left] if min(left, right) >= 0 else np.inf
            if gap < pause:
                time = end[left] + share * gap + joint + first[right] + last[left]
            elif side == 0:
                time = max(start[right] + after_pause + first[right], start[right] - gap / 2)
            else:
                time = min(end[left] + before_pause, end[left] + gap / 2)
            times[side, at] = _in_order(time, left, right, start, end, duration)
    return times[0], times[1]


@kernel
def _place(
    arcs: Ints, before: Ints, after: Ints, around: Surroundings, weights: Floats, duration: float
) -> tuple[Doubles, Doubles]:
    """Place the start and end of some `arcs` by the sound, given the word arcs `before` and `after` each."""
    times, (features, near) = np.empty((2, len(arcs))), edge_scratch()
    for at in range(len(arcs)):
        for side, (left, right) in enumerate(((before[at], arcs[at]), (arcs[at], after[at]))):
            start = likeliest_edge(around, left, right, 0, weights[0], features, near) if right >= 0 else np.inf
            end = likeliest_edge(around, left, right, 1, weights[1], features, near) if left >= 0 else -np.inf
            time = (start + end) / 2 if start - end < _SHORTEST_PAUSE else end if side else start
            times[side, at] = _in_order(time, left, right, around.start, around.end, duration)
    return times[0], times[1]


@inner
def _in_order(time: float, left: int, right: int, start: Doubles, end: Doubles, duration: float) -> float:
    """No edge moves past a point just before the middle of either word, so words keep their order and some length."""
    earliest = (start[left] + end[left] - _SHORTEST_SECONDS) / 2 if left >= 0 else 0.0
    latest = (start[right] + end[right]) / 2 - _SHORTEST_SECONDS if right >= 0 else duration
    return min(max(min(max(time, earliest), latest), 0.0), duration)


def neighbours(lattice: Lattice, arcs: Ints) -> tuple[Ints, Ints]:
    """The word arcs before and after each arc, on the best path through it; -1 for none."""
    previous, following = _nearest_words(lattice.source, lattice.target, lattice.word, lattice.cost, len(lattice.frame))
    return previous[lattice.source[arcs]], following[lattice.target[arcs]]


@kernel
def _nearest_words(source: Ints, target: Ints, word: Ints, cost: Doubles, nodes: int) -> tuple[Ints, Ints]:
    """For each node, the last word arc on the best path into it and the first on the best path out, by Viterbi."""
    nearest, best = np.full((2, nodes), -1, np.int32), np.full((2, nodes), np.inf)
    best[0, 0] = best[1, -1] = 0
    for side, (tails, heads) in enumerate(((source, target), (target, source))):
        for step in range(len(word)):
            arc = len(word) - 1 - step if side else step
            if best[side, tails[arc]] + cost[arc] < best[side, heads[arc]]:
                best[side, heads[arc]] = best[side, tails[arc]] + cost[arc]
                nearest[side, heads[arc]] = arc if word[arc] else nearest[side, tails[arc]]
    return nearest[0], nearest[1]
