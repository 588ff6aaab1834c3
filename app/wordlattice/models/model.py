"""A loaded model."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from wordlattice.acoustic.base import ObservationModel
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.core.text import quoted
from wordlattice.decoder.beam_search import search as beam_search
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import Decoder, SearchSpace
from wordlattice.fst.fst import Acceptor
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.lattice.confidence import Calibration
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.lattice.word_times import Timing
from wordlattice.models.graph_compilers import GraphCompiler, IntersectCompiler, LexiconCompiler
from wordlattice.models.load_lexicon import spelling_compiler
from wordlattice.models.rescoring import Rescoring
from wordlattice.models.tuning import Tuning
from wordlattice.scores.validate import ScoresKind
from wordlattice.units.units import Units

DEFAULT_FRAME_SHIFT = 0.01

Ability = Literal["audio", "scores", "grammars", "alignment"]


def primary_language(tag: str) -> str:
    """The language alone, of a tag such as `en-US` or `pt_BR`."""
    return tag.strip().lower().replace("_", "-").partition("-")[0]


@dataclass(frozen=True, eq=False)
class Model:
    """All that decoding needs: units, a search space, a decoder, and perhaps an observation model for audio."""

    name: str | None
    units: Units
    search_space: SearchSpace
    search: SearchOptions
    scores_kind: ScoresKind
    frame_shift: float | None = None
    description: str = ""
    languages: tuple[str, ...] = ()
    observation: ObservationModel | None = None
    decoder: Decoder = beam_search
    tuning: Tuning = field(default_factory=Tuning)
    calibration: Calibration | None = None
    timing: Timing | None = None
    kaldi: KaldiSystem | None = None
    lexicon: Callable[[], Compiler] | None = None  # read at the first call
    rescoring: Rescoring | None = None  # if it has extra language models

    @property
    def abilities(self) -> frozenset[Ability]:
        """What it can be asked for. All but audio needs a decoder that reads a matrix of scores."""
        abilities: set[Ability] = {"audio"} if self.observation else set()
        if self.decoder is beam_search:
            abilities |= {"scores", "grammars", "alignment"}
        return frozenset(abilities)

    @property
    def times_by_sound(self) -> bool:
        """Whether its words' edges are placed by the audio's `BandLevels`, where there is audio."""
        return bool(self.timing and self.timing.starts and self.timing.ends)

    def require(self, ability: Ability) -> None:
        """Raise `InvalidInput` unless it has the ability."""
        if reason := self.lack([ability]):
            raise InvalidInput(reason)

    def lack(self, abilities: Collection[Ability], language: str | None = None) -> str | None:
        """Say why it can't do what is asked; None if it can. A model that states no languages takes any."""
        if "audio" in abilities and not self.observation:
            return f"model {self.name!r} has no observation model, so it takes `scores` and not audio"
        if missing := sorted(set(abilities) - self.abilities):
            return f"model {self.name!r} can't be used for {' or '.join(missing)}"
        if language and self.languages and primary_language(language) not in self.languages:
            return f"language is {quoted(language)}, but model {self.name!r} is for {', '.join(self.languages)}"
        return None

    @lazy
    def graph_compiler(self) -> GraphCompiler:
        """What makes its graphs for grammars and transcripts."""
        units = self.units
        if self.lexicon:
            return LexiconCompiler(self.lexicon(), units, self.kaldi)
        if units.topology == "ctc" and not units.word_labels:
            return LexiconCompiler(spelling_compiler(units), units, None)
        return IntersectCompiler(self.search_space, units)

    def restricted_to(self, acceptor: Acceptor) -> "Model":
        """The model with only the acceptor's sentences."""
        space, units = self.graph_compiler.compile(acceptor)
        return replace(self, search_space=space, units=units)

    @lazy
    def vocabulary(self) -> Vocabulary:
        """The words that it lists. A Kaldi model has all of `words.txt`, and not only those that its graph writes."""
        return Vocabulary(self.kaldi.words) if self.kaldi and self.kaldi.words else self.search_space.vocabulary
