"""An acceptor's sentences: testing one, and drawing some at random."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, ranges
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import composed
from wordlattice.grammar.acceptor import GARBAGE, Acceptor

_LONGEST_WALK = 1_000_000
_MOST_EXPECTED = 10


class Verdict(NamedTuple):
    cost: float  # of the sentence's best path; infinite if it has none
    read: int  # how many of its words begin some sentence of the grammar
    expected: list[str]  # the likeliest words to come after those


def judge(acceptor: Acceptor, words: Sequence[str]) -> Verdict:
    """For an acceptor with no epsilon arcs. Letter case doesn't matter."""
    folded = np.array([composed(word).casefold() for word in acceptor.words], object)
    states, cost, read = np.array([0]), np.array([0.0]), 0
    while True:
        degree = acceptor.first_arc[states + 1] - acceptor.first_arc[states]
        arcs = acceptor.arcs[ranges(acceptor.first_arc[states], degree)]
        through = np.repeat(cost, degree) + arcs["cost"]
        order = np.argsort(through, kind="stable")
        arcs, through = arcs[order], through[order]
        if read == len(words):
            break
        taken = ((folded == composed(words[read]).casefold()) | (folded == GARBAGE))[arcs["label"]]
        if not taken.any():
            break
        states, best = np.unique(arcs["target"][taken], return_index=True)
        cost, read = through[taken][best], read + 1
    expected = [acceptor.words[label] for label in dict.fromkeys(arcs["label"].tolist())]
    total = float((cost + acceptor.final[states]).min()) if read == len(words) else np.inf
    return Verdict(total, read, expected[:_MOST_EXPECTED])


def sample(acceptor: Acceptor, random: np.random.Generator) -> Iterator[list[str]]:
    """Sentences without end. Each step is chosen among a state's arcs, and stopping there, by their probabilities."""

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
            words += [acceptor.words[label]] * (label > 0)
        else:
            raise InvalidInput(f"a sentence hadn't ended after {_LONGEST_WALK} steps; its loops are too likely")
        yield words
