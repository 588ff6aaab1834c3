"""Whether speech is really what a grammar made of it.

A search under a grammar always finds some sentence, and its posterior is high whenever the others are worse still. So
the path is also compared with the best explanation of the same frames under no grammar at all.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wordlattice.core.arrays import Doubles, Ints
from wordlattice.core.lazy import lazy
from wordlattice.lattice.confidence import logistic
from wordlattice.lattice.index import WordSpans
from wordlattice.recognizer.records import CharacterEntry, Hypothesis
from wordlattice.recognizer.result import Result

LEAST_FIT = 0.3
"""Below this, the speech doesn't match."""

# Logistic weights for 1, ln(5 + shortfall) and ln(1 + letters), from `benchmarks/grammars.py DATA matching --fit`.
WEIGHTS = (6.8, -4.7, 2.8)
_ALLOWED_PER_LETTER = 1.0


def fit_features(shortfall: Doubles, letters: float) -> Doubles:
    return np.stack(np.broadcast_arrays(1, np.log(5 + np.maximum(shortfall, 0)), np.log1p(letters)), -1)


def _fit(shortfall: Doubles, letters: float) -> Doubles:
    return logistic(fit_features(shortfall, letters), WEIGHTS)


@dataclass(frozen=True, eq=False)
class MatchedResult(Result):
    """Its confidences are posteriors among the grammar's sentences, times how well the speech fits."""

    excess: Doubles = field(kw_only=True)  # [arc] its acoustic cost over that of the same frames under no grammar

    def evidence(self, path: Ints) -> tuple[Doubles, float]:
        """The shortfall of the path's worst stretch of arcs, and the letters of all its words."""
        so_far = np.append(0, np.cumsum(self._shortfall[path]))
        return (so_far - np.minimum.accumulate(so_far)).max(), self._letters[path].sum()

    def fit(self, path: Ints) -> float:
        """The chance that the path's words were said, at even odds beforehand."""
        return float(_fit(*self.evidence(path)))

    def character_index(self, **options: Any) -> list[CharacterEntry]:
        """Empty after `no_match`, though the search's tokens still spell the nearest sentences."""
        return super().character_index(**options) if self.lattice.word.any() else []

    @lazy
    def _letters(self) -> Ints:
        return np.array(list(map(len, self.lattice.words)), np.int32)[self.lattice.word]

    @lazy
    def _shortfall(self) -> Doubles:
        return self.excess - _ALLOWED_PER_LETTER * self._letters

    def _confidences(self, spans: WordSpans) -> Doubles:
        return spans.posterior * _fit(self._shortfall[spans.arc], self._letters[self.best_arcs].sum())

    def hypothesis(self, path: Ints) -> Hypothesis:
        hypothesis = super().hypothesis(path)
        share = 0 if self.warns("no_match") else self.fit(path)
        hypothesis.confidence = int(hypothesis.confidence * share * 1e8) / 1e8
        return hypothesis
