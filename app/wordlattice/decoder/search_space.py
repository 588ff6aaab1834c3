"""What a decoder searches, and what every decoder must do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from wordlattice.core.arrays import Floats
from wordlattice.decoder.options import SearchOptions
from wordlattice.fst.decoding_graph import Graph
from wordlattice.lattice.state_lattice import StateLattice
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa
from wordlattice.lm.on_the_fly import NO_HINTS, BiasingFsa, OnTheFlyLm
from wordlattice.lm.unigrams import Unigrams
from wordlattice.units.units import Units


@dataclass(frozen=True, slots=True, eq=False)
class SearchSpace:
    """The word sequences that a model can recognise, and their costs: a graph, and perhaps an n-gram on the fly."""

    graph: Graph
    vocabulary: Vocabulary
    lm: BackoffFsa = NEUTRAL
    unigrams: Unigrams | None = None  # with an on-the-fly model
    open_vocabulary: bool = False

    def on_the_fly(self, hints: BiasingFsa = NO_HINTS) -> OnTheFlyLm:
        """The automata that a search composes with the graph as it goes."""
        return OnTheFlyLm(self.lm, hints, self.vocabulary.spelled_label)


class Decoder(Protocol):
    """Turns an observation model's output into a state-level lattice. All that follows is the same for any decoder."""

    def __call__(
        self,
        space: SearchSpace,
        units: Units,
        options: SearchOptions,
        blocks: Iterable[Floats],
        seconds: float,
        hints: BiasingFsa = NO_HINTS,
    ) -> StateLattice:
        """Decode a whole input. `seconds` bounds the time spent searching, not that spent waiting for blocks.

        Reading the next block reports progress, and may raise if the work was cancelled.
        """
