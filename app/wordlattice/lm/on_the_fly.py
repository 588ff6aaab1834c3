"""What the search applies to a graph's outputs as it goes: a language model and hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Ints, readonly
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa

WORD_GAP = 1
"""What hints that are spelled out read at the end of each word."""


class BiasingFsa(NamedTuple):
    """The automaton that rewards hints.

    Either reads word labels, or (when it has `letters`) the letters that the graph spells and WORD_GAP.
    """

    automaton: BackoffFsa
    most_gain: float  # no single step costs less than minus this
    letters: Ints  # [unit, position] the symbols that a unit spells, padded with 0


NO_HINTS = BiasingFsa(NEUTRAL, 0.0, readonly(np.zeros((0, 0), np.int32)))


class OnTheFlyLm(NamedTuple):
    """The automata that a search composes with its graph, as Kaldi's `LatticeBiglmFasterDecoder` does."""

    lm: BackoffFsa = NEUTRAL  # its symbols are the graph's word labels
    hints: BiasingFsa = NO_HINTS
    spelled_label: int = 0  # the label of a word that is known by its spelling only; 0 if the graph has none

    @property
    def is_neutral(self) -> bool:
        """Whether neither changes any cost."""
        return self.lm is NEUTRAL and self.hints is NO_HINTS
