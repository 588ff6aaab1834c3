"""An acceptor's sentences: testing one, and drawing some at random."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, ranges
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import composed
from wordlattice.fst.fst import GARBAGE, Acceptor

_LONGEST_WALK = 1_000_000
_MOST_EXPECTED = 10


class Verdict(NamedTuple):
    """How far a grammar accepts a sentence."""

    cost: float  # of the sentence's best path; infinite if it has none
    read: int  # how many of its words begin some sentence of the grammar
    expected: list[str]  # the likeliest words to come after those


class SentenceTester:
    """Tests sentences against an acceptor with no epsilon arcs. Letter case doesn't matter."""

    def __init__(self, acceptor: Acceptor) -> None:
        self._acceptor, self._numbers = acceptor, {GARBAGE: 0}
        self._folded = np.array([self._numbers.setdefault(_fold(word), len(self._numbers)) for word in acceptor.words])

    def __call__(self, words: Sequence[str]) -> Verdict:
        acceptor, first = self._acceptor, self._acceptor.first_arc
        states, cost, read = np.array([0]), np.array([0.0]), 0
        while True:
            degree = first[states + 1] - first[states]
            arcs = acceptor.arcs.take(ranges(first[states], degree))
            through, folded = np.repeat(cost, degree) + arcs["cost"], self._folded[arcs["label"]]
            if read == len(words):
                break
            taken = np.flatnonzero((folded == self._numbers.get(_fold(words[read]), 0)) | (folded == 0))
            if not len(taken):
                break
            taken = taken[np.argsort(through[taken])]
            states, best = np.unique(arcs["target"][taken], return_index=True)
            cost, read = through[taken[best]], read + 1
        total = float((cost + acceptor.final[states]).min()) if read == len(words) else np.inf
        likeliest = list(dict.fromkeys(arcs["label"][np.lexsort((arcs["label"], through.round(4)))].tolist()))
        return Verdict(total, read, [acceptor.words[label] for label in likeliest[:_MOST_EXPECTED]])


def _fold(word: str) -> str:
    return composed(word).casefold()


def sample(acceptor: Acceptor, random: np.random.Generator) -> Iterator[list[str]]:
    """Draw random sentences from an acceptor, as OpenFst's `RandGen` does.

    Sentences without end. Each step is chosen among a state's arcs, and stopping there, by their probabilities.
    """

    @cache
    def shares(state: int) -> Doubles:
        costs = np.append(acceptor.leaving(state)["cost"], acceptor.final[state]).astype(np.float64)
        sums = np.cumsum(np.exp(costs.min() - costs))
        return sums / sums[-1]

    while True:
        state, words = 0, []
        for _ in range(_LONGEST_WALK):
            arcs, step = acceptor.leaving(state), shares(state).searchsorted(random.random(), "right")
            if step == len(arcs):
                break
            _, state, label, _ = arcs[step].item()
            if label:
                words.append(acceptor.words[label])
        else:
            raise InvalidInput(f"a sentence hadn't ended after {_LONGEST_WALK} steps; its loops are too likely")
        yield words
