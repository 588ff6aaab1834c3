"""The numbers that steer a search."""

from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict, Field

from wordlattice.core.validation import check
from wordlattice.lattice.lattice import WIDEST_BEAM, Scales


class SearchOverrides(BaseModel):
    """Search options as a request or a model folder gives them: any may be left out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    beam: float | None = Field(None, gt=0, description="Drop paths that cost this much more than the frame's best.")
    lattice_beam: float | None = Field(None, ge=0, description="Keep paths within this cost of the best path.")
    max_active: int | None = Field(None, gt=0, description="The most tokens that a frame keeps.")
    min_active: int | None = Field(None, ge=0, description="The fewest tokens that a frame keeps, whatever the beam.")
    acoustic_scale: float | None = Field(None, ge=1e-6, le=1e3, description="The weight of acoustic costs.")
    graph_scale: float | None = Field(None, ge=0, le=1e3, description="The weight of graph costs.")
    word_penalty: float | None = Field(None, ge=-1e3, le=1e3, description="The cost of each word.")
    hint_weight: float | None = Field(None, ge=0, le=10, description="Multiplies the rewards of hints.")

    def over(self, defaults: "SearchOptions") -> "SearchOptions":
        """The defaults, with each option that was given here in its place."""
        given = {name: value for name in SearchOverrides.model_fields if (value := getattr(self, name)) is not None}
        return replace(defaults, **given) if given else defaults


@dataclass(frozen=True)
class SearchOptions:
    """Pruning with Kaldi's meaning, and the weights of a path's total cost."""

    beam: float = 16.0
    lattice_beam: float = 8.0
    max_active: int = 7000
    min_active: int = 200
    acoustic_scale: float = 1.0
    graph_scale: float = 1.0
    word_penalty: float = 0.0
    hint_weight: float = 1.0

    def __post_init__(self) -> None:
        check(SearchOverrides, vars(self), "search option")

    @property
    def finite_lattice_beam(self) -> float:
        """`lattice_beam` as the search applies it. In its pruning, infinity marks a dead end."""
        return min(self.lattice_beam, WIDEST_BEAM)

    @property
    def scales(self) -> Scales:
        """The weights of a path's total cost."""
        return Scales(float(self.acoustic_scale), float(self.graph_scale), float(self.word_penalty))


NGRAM_SEARCH = SearchOptions(lattice_beam=10, max_active=2000, min_active=0, acoustic_scale=1.8, word_penalty=2)
"""The defaults with an on-the-fly language model over letters. Those of the class are for a prebuilt graph."""
PIECE_SEARCH = SearchOptions(beam=8, lattice_beam=5, max_active=1000, min_active=0, graph_scale=0.4, word_penalty=-1.5)
"""The same over word pieces. A network that writes those knows much of the language, so the n-gram counts less."""
SPELLING_SEARCH = SearchOptions(beam=12, lattice_beam=6, min_active=0)
"""The defaults with no lexicon, where each unit of beam multiplies the spellings in the lattice."""
