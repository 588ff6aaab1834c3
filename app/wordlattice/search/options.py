"""The numbers that steer a search."""

from dataclasses import dataclass

from wordlattice.core.errors import InvalidInput
from wordlattice.lattice.lattice import Scales


@dataclass(frozen=True, slots=True)
class SearchOptions:
    """Pruning with Kaldi's meaning, and the weights of a path's total cost."""

    beam: float = 16.0
    lattice_beam: float = 8.0
    max_active: int = 7000
    min_active: int = 200
    acoustic_scale: float = 1.0
    graph_scale: float = 1.0
    word_penalty: float = 0.0

    def __post_init__(self) -> None:
        if not (self.beam > 0 and self.lattice_beam >= 0 and self.max_active > 0 and self.min_active >= 0):
            raise InvalidInput("beam and max_active must be positive, and lattice_beam and min_active not negative")
        if not (0 < self.acoustic_scale <= 1e3 and 0 <= self.graph_scale <= 1e3 and abs(self.word_penalty) <= 1e3):
            raise InvalidInput(
                "acoustic_scale must be above 0, graph_scale at least 0, and they and word_penalty within 1000"
            )

    @property
    def scales(self) -> Scales:
        return Scales(float(self.acoustic_scale), float(self.graph_scale), float(self.word_penalty))
