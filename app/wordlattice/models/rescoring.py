"""A model's extra language models, and its own one, whose costs they replace."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Doubles
from wordlattice.lm.backoff_fsa import UNSEEN
from wordlattice.lm.rescore import LmScorer
from wordlattice.lm.scoring import LanguageModel

SpellingCosts = Callable[[Sequence[str]], Doubles]


@dataclass(frozen=True, eq=False)
class Rescoring:
    """The language models that a model's lattices can be rescored with, and the one that they replace."""

    own: LanguageModel
    in_graph: bool  # whether the graph holds it, and not the search
    spelling: SpellingCosts | None  # if words can be spelled out
    others: Mapping[str, LanguageModel]

    def scorers(self, name: str, words: Sequence[str]) -> tuple[LmScorer, LmScorer]:
        """What the model's own language model, and the named one, charge for these words."""
        own, other = self.own, self.others[name]
        spelled = self.spelling(words) if self.spelling else np.full(len(words), math.inf)
        if self.in_graph:
            known = own.in_any_case(words)
        else:  # a word in another letter case was spelled
            known = np.array([own.labels.get(word, UNSEEN) for word in words], np.int32)
        old = LmScorer(own.automaton, known, spelled, self.in_graph)
        symbols = other.in_any_case(words)
        symbols[(symbols == UNSEEN) & (spelled == math.inf)] = other.unknown
        return old, LmScorer(other.automaton, symbols, np.where(spelled < math.inf, spelled, other.rarest), False)
