"""From an acceptor over words to a decoding graph."""

import math
from collections.abc import Callable

from wordlattice.compiler.compose_lexicon import FILLER, Substitution, compose_lexicon
from wordlattice.compiler.lexicon import Dictionary
from wordlattice.compiler.topology.base import Topology
from wordlattice.compiler.topology.ctc import CtcTopology
from wordlattice.fst.fst import GARBAGE, Acceptor, Fst
from wordlattice.text.normalize import WordLookup, caseless_lookup
from wordlattice.units.units import Units


class Compiler:
    """Compiles decoding graphs from a topology and the words that can be said with it. Threads may share it."""

    def __init__(
        self,
        topology: Topology,
        form: WordLookup,
        readings: Callable[[str], list[Substitution]],
        spells: bool = False,
    ) -> None:
        """`form` gives a word as the lexicon or the units have it, or None; `readings` pronounces that."""
        self.topology, self.form, self._readings = topology, form, readings
        self.spells = spells  # whether words are strings of CTC units, and not entries of a lexicon

    @staticmethod
    def pronouncing(topology: Topology, dictionary: Dictionary) -> "Compiler":
        """Make a compiler that looks words up in a lexicon, whatever their letter case."""
        return Compiler(
            topology,
            caseless_lookup(dictionary),
            lambda form: [(topology.symbols(phones), -math.log(p)) for phones, p in dictionary[form].items()],
        )

    @staticmethod
    def spelling(units: Units) -> "Compiler":
        """Make a compiler that spells words in CTC units."""
        topology = CtcTopology(units.for_lexicon())
        return Compiler(topology, units.spell, lambda form: [(way, 0.0) for way in topology.spell(form)], spells=True)

    def readings(self, word: str) -> list[Substitution]:
        """A word's pronunciations with their costs; none if it can't be said."""
        if word == FILLER:
            return [(self.topology.filler, 0.0)]
        if word == GARBAGE:
            return [(self.topology.garbage, 0.0)]
        return self._readings(form) if (form := self.form(word)) else []

    def graph(self, acceptor: Acceptor, max_arcs: int, *, minimal: bool = False) -> Fst:
        """Compile an acceptor into a decoding graph: HCLG, or TLG for CTC.

        Input k reads unit k - 1, and outputs are the acceptor's labels. Raises `TooLarge` past `max_arcs` arcs.
        """
        spoken = compose_lexicon(acceptor, list(map(self.readings, acceptor.words[1:])), self.topology.gap, max_arcs)
        return self.topology.expand(spoken, max_arcs, minimal=minimal)
