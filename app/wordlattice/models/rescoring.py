"""A model's extra language models, and its own one, whose costs they replace."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Longs
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.lattice.lattice import ARC_COLUMNS, Lattice, as_listed, pruned, pruned_to_fit
from wordlattice.lm.backoff_fsa import UNSEEN
from wordlattice.lm.const_arpa import ConstArpa
from wordlattice.lm.rescore import LmScorer, replace_lm
from wordlattice.lm.scoring import LanguageModel

SpellingCosts = Callable[[Sequence[str]], Doubles]
MAX_ARCS = 2_000_000
"""Of a lattice once its nodes are split by history. One that needs more is pruned first."""


class SecondPass(NamedTuple):
    """Vosk's `G.carpa`: a larger model that takes the place of the graph's own in every lattice."""

    model: ConstArpa
    labels: Mapping[str, int]
    space: SearchSpace  # whose lattices it applies to

    def part_for(self, lattice: Lattice) -> LanguageModel:
        """As much of it as the lattice's paths need."""
        labels = [self.labels.get(word, 0) if word else self.model.end for word in lattice.words]
        return LanguageModel.of(self.model.part(lattice.words, labels, _neighbours(lattice)))


def _neighbours(lattice: Lattice) -> Longs:
    """[pair, 2] Each word with each that follows it on some path. -1 is the edge of the sentence."""
    ahead: list[set[int]] = [set() for _ in lattice.frame]
    ahead[-1].add(-1)
    follow: dict[int, set[int]] = {-1: ahead[0]}
    arcs = zip(lattice.source.tolist(), lattice.target.tolist(), lattice.word.tolist(), strict=True)
    for source, target, word in reversed(list(arcs)):
        if word:
            ahead[source].add(word)
        (follow.setdefault(word, set()) if word else ahead[source]).update(ahead[target])
    return np.array([(word, after) for word, words in follow.items() for after in words], np.int64)


@dataclass(frozen=True, eq=False)
class Rescoring:
    """The language models that a model's lattices can be rescored with, and the one that they replace."""

    own: LanguageModel
    in_graph: bool  # whether the graph holds it, and not the search
    spelling: SpellingCosts | None  # if words can be spelled out
    others: Mapping[str, LanguageModel]
    second_pass: SecondPass | None = None

    def after_search(self, lattice: Lattice, space: SearchSpace, finished: bool) -> Lattice:
        """A lattice from this space, with the second pass applied if there is one for it."""
        if self.second_pass is None or space is not self.second_pass.space:
            return lattice
        return self._replaced(lattice, self.own, self.in_graph, self.second_pass.part_for(lattice), finished)

    def rescored(self, lattice: Lattice, name: str, finished: bool) -> Lattice:
        """A finished lattice, with the named model's costs in place of the model's own."""
        own, in_graph = (self.second_pass.part_for(lattice), False) if self.second_pass else (self.own, self.in_graph)
        return self._replaced(lattice, own, in_graph, self.others[name], finished)

    def _replaced(
        self, lattice: Lattice, own: LanguageModel, in_graph: bool, other: LanguageModel, finished: bool
    ) -> Lattice:
        while True:
            listed = as_listed(lattice, own.labels)  # the lattice's own words have no capitals
            scorers = self._scorers(own, in_graph, other, listed.words)
            max_arcs = MAX_ARCS if lattice.beam else 64 * len(lattice.word)  # one path always fits in that
            if found := replace_lm(lattice.first_arc, lattice.target, listed.word, *scorers, finished, max_arcs):
                break
            lattice = pruned_to_fit(lattice, len(lattice.word) // 2)
        columns: dict[str, Any] = {column: getattr(lattice, column).take(found.arc) for column in ARC_COLUMNS}
        columns["graph_cost"] += found.new_cost - found.old_cost
        columns |= {"source": found.source, "target": found.target, "lm_cost": found.new_cost}
        return pruned(replace(lattice, frame=lattice.frame.take(found.node), **columns), lattice.beam)

    def _scorers(
        self, own: LanguageModel, in_graph: bool, other: LanguageModel, words: Sequence[str]
    ) -> tuple[LmScorer, LmScorer]:
        """What the old model, and the new one, charge for these words."""
        spelled = self.spelling(words) if self.spelling else np.full(len(words), math.inf)
        if in_graph:
            known = own.in_any_case(words)
        else:  # a word in another letter case was spelled
            known = np.array([own.labels.get(word, UNSEEN) for word in words], np.int32)
            known[(known == UNSEEN) & (self.second_pass is not None)] = own.unknown
        old = LmScorer(own.automaton, known, spelled, in_graph)
        symbols = other.in_any_case(words)
        symbols[(symbols == UNSEEN) & (spelled == math.inf)] = other.unknown
        return old, LmScorer(other.automaton, symbols, np.where(spelled < math.inf, spelled, other.rarest), False)
