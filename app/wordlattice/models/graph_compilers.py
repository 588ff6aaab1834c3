"""Compiles a search space for one request, from an acceptor over words: a grammar's, or a transcript's."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from wordlattice.compiler.compose_lexicon import FILLER
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.compiler.intersect import AS_FILLER, LookAhead, intersect
from wordlattice.core.arrays import Flags
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.fst.decoding_graph import Graph, tied
from wordlattice.fst.fst import Acceptor, Fst, to_graph
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.units.transitions import Pronunciations
from wordlattice.units.units import Units, in_words

MAX_ARCS = 10_000_000


class GraphCompiler(Protocol):
    """Makes graphs for one model. Threads may share it."""

    spells: bool  # whether words are strings of CTC units, so that any word in their alphabet can be said
    has_garbage: bool  # whether an acceptor may hold GARBAGE

    def form(self, word: str) -> str | None:
        """The word as the model has it, whatever its letter case; None if it can't be said."""

    def compile(self, acceptor: Acceptor) -> tuple[SearchSpace, Units]:
        """A space of only these sentences, with the acceptor's labels, and the units that find their word boundaries.

        Each word is FILLER or has a `form`. Raises `TooLarge` past MAX_ARCS.
        """


def _search_space(fst: Fst, acceptor: Acceptor, units: Units) -> SearchSpace:
    graph = to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"])
    if units.phonetics:  # the filler reads one more column
        graph = tied(graph, np.append(units.phonetics.transitions["column"], len(units.names)))
    return SearchSpace(graph, Vocabulary(dict(enumerate(acceptor.words))))


class LexiconCompiler:
    """Builds a new graph from a lexicon or from spellings, as Kaldi's `TrainingGraphCompiler` does."""

    def __init__(self, compiler: Compiler, units: Units, system: KaldiSystem | None) -> None:
        self._compiler, self._units, self._system = compiler, units, system
        self.spells, self.has_garbage = compiler.spells, True

    def form(self, word: str) -> str | None:
        """Look the word up in the lexicon, or spell it."""
        return self._compiler.form(word)

    def compile(self, acceptor: Acceptor) -> tuple[SearchSpace, Units]:
        """Compose the acceptor with the lexicon and the topology."""
        space = _search_space(self._compiler.graph(acceptor, MAX_ARCS), acceptor, self._units)
        return space, self._with_boundaries(acceptor)

    def _with_boundaries(self, acceptor: Acceptor) -> Units:
        """Where no unit shows the edge of a word, the pronunciations must, or else the labels."""
        units, system, topology = self._units, self._system, self._compiler.topology
        if system and units.phonetics and not system.positions:
            spoken = (entry for entry in enumerate(acceptor.words) if entry[1] not in ("", FILLER))
            words = [(label, phones) for label, word in spoken for phones, _ in self._compiler.readings(word)]
            pauses = [(0, (phone,)) for phone in (*topology.gap.symbols, *topology.filler)]
            return replace(units, phonetics=replace(units.phonetics, pronunciations=Pronunciations.of(words + pauses)))
        return units.for_lexicon() if system or units.marks_words else replace(units, word_labels="end")


class IntersectCompiler:
    """For a prebuilt graph with no lexicon: keeps the paths that an acceptor allows, with their own costs."""

    spells = has_garbage = False

    def __init__(self, space: SearchSpace, units: Units) -> None:
        self._space, self._units = space, units
        self._look_ahead = LookAhead.of(space.graph, _between_words(space.graph, units))

    def form(self, word: str) -> str | None:
        """Look the word up among those that the graph writes."""
        return self._space.vocabulary.find(word)

    def compile(self, acceptor: Acceptor) -> tuple[SearchSpace, Units]:
        """Intersect the graph with the acceptor."""
        units, phonetics, labels = self._units, self._units.phonetics, self._space.vocabulary.labels
        words = [AS_FILLER if word == FILLER else labels[self.form(word) or word] for word in acceptor.words[1:]]
        filler = len(phonetics.transitions if phonetics else units.names)
        fst = intersect(self._space.graph, self._look_ahead, acceptor, np.array([0, *words]), filler, MAX_ARCS)
        if phonetics:
            units = replace(units, phonetics=replace(phonetics, pronunciations=None))  # those go by the old labels
        return _search_space(fst, acceptor, units), units


def _between_words(graph: Graph, units: Units) -> Flags:
    """[state] Whether it starts or ends, follows silence or a separator, or is on the outer side of a label."""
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
