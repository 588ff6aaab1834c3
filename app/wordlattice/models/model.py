"""A loaded model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from wordlattice.acoustic.base import ObservationModel
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.decoder.options import SearchOptions
from wordlattice.fst.decoding_graph import Graph
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.lattice.confidence import Calibration
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.lattice.word_times import Timing
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa
from wordlattice.lm.unigrams import Unigrams
from wordlattice.models.rescoring import Rescoring
from wordlattice.scores.validate import ScoresKind
from wordlattice.units.units import Units

DEFAULT_FRAME_SHIFT = 0.01


@dataclass(frozen=True, slots=True, eq=False)
class SearchSpace:
    """Which word sequences a model can recognise, and at what cost."""

    graph: Graph
    vocabulary: Vocabulary
    lm: BackoffFsa = NEUTRAL
    unigrams: Unigrams | None = None  # with an on-the-fly model
    open_vocabulary: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    name: str | None
    units: Units
    search_space: SearchSpace
    search: SearchOptions
    scores_kind: ScoresKind
    frame_shift: float | None = None
    description: str = ""
    observation: ObservationModel | None = None
    calibration: Calibration | None = None
    timing: Timing | None = None
    kaldi: KaldiSystem | None = None
    compiler: Callable[[], Compiler] | None = None  # if it has a lexicon; see `wording_of`
    rescoring: Rescoring | None = None  # if it has extra language models


def word_table(model: Model) -> Mapping[int, str] | Sequence[str]:
    return (model.kaldi.words if model.kaldi else None) or model.search_space.vocabulary.names


@lru_cache(maxsize=8)
def model_labels(model: Model) -> dict[str, int]:
    table = word_table(model)
    return {word: label for label, word in (table.items() if isinstance(table, Mapping) else enumerate(table))}
