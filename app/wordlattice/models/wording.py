"""Gives a loaded model a new language, from an acceptor over words. It is quick enough for one request."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from wordlattice.compiler.compiling import Compiler
from wordlattice.compiler.spoken import FILLER
from wordlattice.core.phonetics import Pronunciations
from wordlattice.core.units import Units
from wordlattice.grammar.acceptor import GARBAGE, Acceptor
from wordlattice.graph.fst import to_graph
from wordlattice.graph.graph import tied
from wordlattice.lattice.words import Vocabulary
from wordlattice.models.lexicons import spelling_compiler
from wordlattice.models.model import Language, Model

MAX_ARCS = 10_000_000

_speller = lru_cache(16)(spelling_compiler)


@dataclass(frozen=True, slots=True)
class Wording:
    original: Model
    compiler: Compiler

    def form(self, word: str) -> str | None:
        """The word as the lexicon or the units have it, whatever its letter case; None if it can't be said."""
        return self.compiler.form(word)

    def model(self, acceptor: Acceptor) -> Model:
        """The model with only these sentences. Its labels are the acceptor's. Raises `TooLarge` past MAX_ARCS."""
        fst, system = self.compiler.graph(acceptor, MAX_ARCS), self.original.kaldi
        graph = to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"])
        if system:
            graph = tied(graph, np.append(system.transitions.table["column"], system.transitions.pdfs))
        language = Language(graph, Vocabulary(dict(enumerate(acceptor.words))))
        return replace(self.original, language=language, units=self._units(acceptor))

    def warm_up(self) -> None:
        """Compile or load the kernels."""
        self.model(Acceptor.of(("", GARBAGE, FILLER), [0, 1, 1], [1, 2, 2], [1, 2, 0], [0, 0, 0], [np.inf, 0, 0]))

    def _units(self, acceptor: Acceptor) -> Units:
        """Where no unit shows the edge of a word, the pronunciations must, or else the labels."""
        units, system, topology = self.original.units, self.original.kaldi, self.compiler.topology
        if system and units.phonetics and not system.positions:
            spoken = (entry for entry in enumerate(acceptor.words) if entry[1] not in ("", FILLER))
            words = [(label, phones) for label, word in spoken for phones, _ in self.compiler.readings(word)]
            pauses = [(0, (phone,)) for phone in (*topology.gap.symbols, *topology.filler)]
            return replace(units, phonetics=replace(units.phonetics, pronunciations=Pronunciations.of(words + pauses)))
        return units if system or units.separators or units.word_start else replace(units, word_labels="end")


def wording_of(model: Model) -> Wording | None:
    """None for a prebuilt graph that has no lexicon, unless its units spell."""
    if model.compiler:
        return Wording(model, model.compiler())
    spells = model.units.blank is not None and not model.units.word_labels
    return Wording(model, _speller(model.units)) if spells else None
