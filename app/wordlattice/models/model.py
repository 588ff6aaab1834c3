"""A loaded model."""

from collections.abc import Callable
from dataclasses import dataclass

from wordlattice.acoustics.observation import ObservationModel
from wordlattice.acoustics.scores import ScoresKind
from wordlattice.compiler.compiling import Compiler
from wordlattice.core.units import Units
from wordlattice.graph.graph import Graph
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.lattice.confidence import Calibration
from wordlattice.lattice.timing import Timing
from wordlattice.lattice.words import Vocabulary
from wordlattice.lm.automaton import NEUTRAL, Automaton
from wordlattice.lm.unigrams import Unigrams
from wordlattice.models.rescoring import Rescoring
from wordlattice.search.options import SearchOptions

DEFAULT_FRAME_SHIFT = 0.01


@dataclass(frozen=True, slots=True, eq=False)
class Language:
    """Which word sequences a model can recognise, and at what cost."""

    graph: Graph
    vocabulary: Vocabulary
    lm: Automaton = NEUTRAL
    unigrams: Unigrams | None = None  # with an on-the-fly model
    open_vocabulary: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    name: str | None
    units: Units
    language: Language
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
