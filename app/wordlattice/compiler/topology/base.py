"""What the compiler needs to know of an acoustic model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from wordlattice.compiler.compose_lexicon import Gap
from wordlattice.fst.fst import Fst


class Topology(ABC):
    """Numbers a model's phones from 1, and expands a graph over them to one whose input label k reads unit k - 1."""

    phones: Mapping[str, Any]  # by the names that a lexicon may use
    gap: Gap
    filler: tuple[int, ...]  # the symbols of `spoken.FILLER`
    garbage: tuple[int, ...]  # and those of a word that may sound like anything

    @abstractmethod
    def symbols(self, phones: Sequence[str]) -> tuple[int, ...]:
        """The symbols of one word, from the names of its phones."""

    @abstractmethod
    def expand(self, fst: Fst, max_arcs: int, *, minimal: bool) -> Fst:
        """Expand a graph over phones to one that reads a unit in each frame.

        Raises `TooLarge` past `max_arcs` arcs. `minimal` takes longer, for a smaller graph.
        """
