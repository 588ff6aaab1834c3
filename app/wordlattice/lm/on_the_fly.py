"""What the search applies to a graph's outputs as it goes: a language model and hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Floats, Ints, readonly
from wordlattice.jit.compile import f32, inner
from wordlattice.lm.backoff_fsa import NEUTRAL, UNSEEN, BackoffFsa, follow

WORD_GAP = 1
"""What hints that are spelled out read between words."""


class BiasingFsa(NamedTuple):
    """The automaton that rewards hints.

    It reads word labels or, when it has `letters`, the letters that the units spell and WORD_GAP. Its costs are minus
    the rewards of whole hints, and are never taken back. A path that is part of the way through a hint has an
    `advance`, which is no part of its cost: it may keep that path from being pruned, and so can't prune another.
    """

    automaton: BackoffFsa
    advance: Floats  # [state] how far past the cutoff a path may be
    reach: Floats  # [state] the most that rewards and advance can come to with one more unit or word
    most_reach: float
    letters: Ints  # [unit, position] the symbols that a unit spells, padded with 0


_NOTHING = readonly(np.zeros(1, np.float32))
NO_HINTS = BiasingFsa(NEUTRAL, _NOTHING, _NOTHING, 0.0, readonly(np.zeros((0, 0), np.int32)))


@inner
def read_unit(hints: BiasingFsa, state: int, unit: int) -> tuple[float, int]:
    """The cost of a unit's letters under hints that are spelled out, and the state reached."""
    cost = f32(0)
    for position in range(hints.letters.shape[1]):
        if hints.letters[unit, position] == 0:
            break
        step, state = follow(hints.automaton, state, hints.letters[unit, position])
        cost += step
    return cost, state


@inner
def end_word(hints: BiasingFsa, state: int) -> tuple[float, int]:
    """The cost of ending the input and its last word, under hints that are spelled out, and the start state."""
    cost, state = follow(hints.automaton, state, WORD_GAP)
    return cost + follow(hints.automaton, state, UNSEEN)[0], hints.automaton.start


class OnTheFlyLm(NamedTuple):
    """The automata that a search composes with its graph, as Kaldi's `LatticeBiglmFasterDecoder` does."""

    lm: BackoffFsa = NEUTRAL  # its symbols are the graph's word labels
    hints: BiasingFsa = NO_HINTS
    spelled_label: int = 0  # the label of a word that is known by its spelling only; 0 if the graph has none

    @property
    def is_neutral(self) -> bool:
        """Whether neither changes any cost."""
        return self.lm is NEUTRAL and self.hints is NO_HINTS
