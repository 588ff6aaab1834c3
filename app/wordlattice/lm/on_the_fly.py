"""What the search applies to a graph's outputs as it goes: a language model and hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Ints, sealed
from wordlattice.lm.backoff_fsa import NEUTRAL, Automaton

WORD_GAP = 1
"""What hints that are spelled out read at the end of each word."""


class Hints(NamedTuple):
    """Either reads word labels, or (when it has `letters`) the letters that the graph spells and WORD_GAP."""

    automaton: Automaton
    most_gain: float  # no single step costs less than minus this
    letters: Ints  # [unit, position] the symbols that a unit spells, padded with 0


NO_HINTS = Hints(NEUTRAL, 0.0, sealed(np.zeros((0, 0), np.int32)))


class Context(NamedTuple):
    lm: Automaton = NEUTRAL  # its symbols are the graph's word labels
    hints: Hints = NO_HINTS
    spelled_label: int = 0  # the label of a word that is known by its spelling only; 0 if the graph has none

    @property
    def is_neutral(self) -> bool:
        return self.lm is NEUTRAL and self.hints is NO_HINTS
