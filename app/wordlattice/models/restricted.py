"""What `Wording` does, for a prebuilt graph with no lexicon: it keeps those of its paths that an acceptor allows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from wordlattice.align.paths import in_words
from wordlattice.compiler.restricting import AS_FILLER, Outlook, restrict
from wordlattice.compiler.spoken import FILLER
from wordlattice.core.arrays import Flags
from wordlattice.grammar.acceptor import Acceptor
from wordlattice.graph.fst import to_graph
from wordlattice.graph.graph import tied
from wordlattice.lattice.words import Vocabulary
from wordlattice.models.model import Language, Model
from wordlattice.models.wording import MAX_ARCS


class Restriction:
    """The graph's own costs and limits on word order stay. Threads may share it."""

    def __init__(self, original: Model) -> None:
        self.original, names = original, original.language.vocabulary.names
        numbered = names.items() if isinstance(names, Mapping) else enumerate(names)
        self._labels: dict[str, int] = {word: label for label, word in numbered}
        self._folded = {word.casefold(): word for word in self._labels}
        self._outlook = Outlook.of(original.language.graph, _between_words(original))

    def warm_up(self) -> None:
        """Compile or load the kernels."""
        self.model(Acceptor.of(("", FILLER), [0], [0], [1], [0], [0]))

    def form(self, word: str) -> str | None:
        """The word as the graph writes it, whatever its letter case; None if it doesn't."""
        return word if word in self._labels else self._folded.get(word.casefold())

    def model(self, acceptor: Acceptor) -> Model:
        """The model with only these sentences. Each word is FILLER or has a `form`."""
        units, phonetics = self.original.units, self.original.units.phonetics
        words = [AS_FILLER if word == FILLER else self._labels[self.form(word) or word] for word in acceptor.words[1:]]
        filler = len(phonetics.transitions if phonetics else units.names)
        fst = restrict(self.original.language.graph, self._outlook, acceptor, np.array([0, *words]), filler, MAX_ARCS)
        graph = to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"])
        if phonetics:
            graph = tied(graph, np.append(phonetics.transitions["column"], len(units.names)))
            units = replace(units, phonetics=replace(phonetics, pronunciations=None))  # those go by the old labels
        return replace(self.original, language=Language(graph, Vocabulary(acceptor.words)), units=units)


restriction_of = lru_cache(16)(Restriction)


def _between_words(model: Model) -> Flags:
    """[state] Whether it starts or ends, follows silence or a separator, or is on the outer side of a label."""
    graph, units = model.language.graph, model.units
    rests, arcs = np.arange(len(graph.states)) == graph.start, graph.arcs
    silent = np.append(~in_words(units), False)
    if units.blank is not None:  # it comes inside words too
        silent[units.blank] = False
    rests[arcs["target"][silent[graph.units if len(graph.units) else arcs["column"]]]] = True
    rests[graph.finals["state"]] = True
    labelled = np.flatnonzero(arcs["output"])
    if units.word_labels == "end":
        rests[arcs["target"][labelled]] = True
    elif units.word_labels == "start" and not units.phonetics:
        rests[graph.states["end"].searchsorted(labelled, "right")] = True
    return rests
