"""`Recognizer`: audio or scores in, a `Result` out."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from wordlattice.audio.read import Audio, read_audio
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.core.limits import MAX_HINT_LENGTH, Limits
from wordlattice.core.progress import begin_stage, count_audio, report_progress
from wordlattice.decoder.beam_search import search
from wordlattice.decoder.options import SPELLING_SEARCH, SearchOptions
from wordlattice.lattice.confidence import FrameEntropy
from wordlattice.lattice.word_align.build import word_lattice
from wordlattice.lm.on_the_fly import OnTheFlyLm
from wordlattice.models.cache import default_cache
from wordlattice.models.load import find_model, load_model
from wordlattice.models.load_ngram import lexicon_free_space
from wordlattice.models.model import DEFAULT_FRAME_SHIFT, Model
from wordlattice.recognizer.biasing import HintCompiler
from wordlattice.recognizer.result import Result, pruning_notices
from wordlattice.scores.read import as_matrix
from wordlattice.scores.validate import ScoresKind, log_scores
from wordlattice.text.normalize import unknown_notices
from wordlattice.units.units import spelling_units

_DEFAULT_LIMITS = Limits()
_FRAMES_BETWEEN_CHECKPOINTS = 1000
_DEEPER = {"beam": 1.4, "lattice_beam": 1.7, "max_active": 2.5}

AudioSource = bytes | IO[bytes] | str | PathLike[str]


@dataclass(frozen=True, slots=True, eq=False)
class Emissions:
    """An input as log scores. From audio, the blocks are computed as they are read, and can be read once."""

    blocks: Iterable[Floats]
    frame_shift: float
    duration: float
    sample_rate: int | None = None  # the recording's own
    warnings: tuple[Notice, ...] = ()
    for_index: bool = False  # search deeply, and keep what a later calibration will need


class Recognizer:
    """Decodes with one model. No call affects another's result, and threads may share it."""

    def __init__(self, model: Model, limits: Limits = _DEFAULT_LIMITS) -> None:
        self.model, self.limits = model, limits
        self._hint_compiler = HintCompiler(model)

    @classmethod
    def load(cls, model: str | PathLike[str] = "en", *, limits: Limits = _DEFAULT_LIMITS) -> "Recognizer":
        """From a model folder, or the name of a bundled model (`en`, `demo`)."""
        return cls(load_model(find_model(model), default_cache()), limits)

    @classmethod
    def for_units(
        cls,
        units: Sequence[str],
        *,
        blank: str | None = None,
        separators: Sequence[str] = (),
        limits: Limits = _DEFAULT_LIMITS,
    ) -> "Recognizer":
        """For CTC scores over these units, with no lexicon. A blank or separator with a usual name is found."""
        inventory = spelling_units(units, blank, separators)
        return cls(Model(None, inventory, lexicon_free_space(inventory), SPELLING_SEARCH, "log_probs"), limits)

    def decode_audio(
        self,
        audio: AudioSource,
        *,
        options: SearchOptions | None = None,
        hints: Sequence[str] = (),
        channel: int | None = None,
        sample_rate: int | None = None,
        for_index: bool = False,
    ) -> Result:
        """Decode an audio file, given as its bytes, open, or by its path. `sample_rate` is for headerless PCM.

        `for_index` makes the result fit for a `KeywordStore`: a deeper search, and what recalibrating needs.
        """
        emissions = self.observe_audio(audio, channel=channel, sample_rate=sample_rate)
        return self.decode(replace(emissions, for_index=for_index), options=options, hints=hints)

    def decode_scores(
        self,
        scores: ArrayLike,
        *,
        kind: ScoresKind | None = None,
        options: SearchOptions | None = None,
        hints: Sequence[str] = (),
        frame_shift: float | None = None,
        for_index: bool = False,
    ) -> Result:
        """Decode a frames x units matrix. `kind` defaults to the model's; `frame_shift` is for a model with none."""
        emissions = self.observe_scores(scores, kind=kind, frame_shift=frame_shift)
        return self.decode(replace(emissions, for_index=for_index), options=options, hints=hints)

    def observe_audio(
        self, audio: AudioSource, *, channel: int | None = None, sample_rate: int | None = None
    ) -> Emissions:
        """The first half of `decode_audio`."""
        observation = self.model.observation
        if observation is None:
            raise InvalidInput(
                f"model {self.model.name!r} has no observation model, so it takes `scores` and not audio"
            )
        sound = self._read(audio, observation.sample_rate, channel, sample_rate)
        message = f"the audio file is cut short or damaged; the {sound.duration:.2f} s that could be read were decoded"
        warnings = (Notice("truncated_audio", message),) if sound.truncated else ()
        blocks = observation.scores(sound.samples)
        return Emissions(blocks, observation.frame_shift, sound.duration, sound.source_rate, warnings)

    def for_speaker(
        self, recordings: Iterable[AudioSource], *, channel: int | None = None, sample_rate: int | None = None
    ) -> "Recognizer":
        """A recognizer for one speaker's recordings, which a Kaldi model normalises and adapts to together.

        Decode each with it, one at a time and in order. They are read here too if the model needs them all first.
        """
        if (observation := self.model.observation) is None:
            return self

        def sounds() -> Iterator[Floats]:
            for audio in recordings:
                with suppress(InvalidInput, OSError):  # it is refused when it is decoded
                    yield self._read(audio, observation.sample_rate, channel, sample_rate).samples

        adapted = copy(self)
        adapted.model = replace(self.model, observation=observation.for_speaker(sounds()))
        return adapted

    def _read(self, audio: AudioSource, rate: int, channel: int | None, stated_rate: int | None) -> Audio:
        with ExitStack() as stack:
            if isinstance(audio, str | PathLike):
                audio = stack.enter_context(Path(audio).open("rb"))
            file = io.BytesIO(audio) if isinstance(audio, bytes) else audio
            seconds = self.limits.max_audio_seconds
            return read_audio(file, rate, max_seconds=seconds, channel=channel, stated_rate=stated_rate)

    def observe_scores(
        self, scores: ArrayLike, *, kind: ScoresKind | None = None, frame_shift: float | None = None
    ) -> Emissions:
        """The first half of `decode_scores`."""
        model = self.model
        if frame_shift and model.frame_shift and not math.isclose(frame_shift, model.frame_shift):
            raise InvalidInput(f"frame_shift is {frame_shift}, but the model's is {model.frame_shift}; leave it out")
        matrix = as_matrix(scores, self.limits)
        logs = log_scores(matrix, len(model.units.names), kind or model.scores_kind, kind_was_stated=kind is not None)
        shift = model.frame_shift or frame_shift or DEFAULT_FRAME_SHIFT
        return Emissions([logs], shift, len(logs) * shift)

    def search_defaults(self, emissions: Emissions) -> SearchOptions:
        """For an index, an n-gram search goes deeper: a faint word is no use to a transcript, but may be sought."""
        options = self.model.search
        if not (emissions.for_index and self.model.search_space.unigrams):
            return options
        wider = {name: getattr(options, name) * factor for name, factor in _DEEPER.items()}
        return replace(options, **wider | {"max_active": round(wider["max_active"])})

    def can_write(self, word: str) -> bool:
        """Whether the word, in some letter case, can be in a result."""
        return not self._hint_compiler.compile([word[:MAX_HINT_LENGTH]]).unknown

    def warm_up(self) -> None:
        """Compile or load every kernel, so that no request waits for that."""
        columns = len(self.model.units.names)
        result = self.decode_scores(
            np.zeros((3, columns)), kind="logits", options=SearchOptions(max_active=20), hints=["a"]
        )
        result.nbest(2)
        result.index()
        result.path()
        if self.model.observation:
            list(self.model.observation.scores(np.ones(self.model.observation.sample_rate // 2, np.float32)))

    def decode(
        self, emissions: Emissions, *, options: SearchOptions | None = None, hints: Sequence[str] = ()
    ) -> Result:
        """The second half of either: the search, and the word lattice."""
        model, space, compiled = self.model, self.model.search_space, self._hint_compiler.compile(hints)
        options = options or self.search_defaults(emissions)
        frame_entropy, frames = FrameEntropy(model.units.blank) if model.calibration or emissions.for_index else None, 0

        def blocks() -> Iterator[Floats]:
            nonlocal frames
            report_progress(0)
            begin_stage("observe")
            for block in emissions.blocks:
                begin_stage("search")
                if frame_entropy:
                    frame_entropy.add(block)
                for start in range(0, len(block), _FRAMES_BETWEEN_CHECKPOINTS):
                    report_progress(min(frames * emissions.frame_shift / emissions.duration, 1))
                    yield (piece := block[start : start + _FRAMES_BETWEEN_CHECKPOINTS])
                    frames += len(piece)
                begin_stage("observe")
            begin_stage("lattice")

        context = OnTheFlyLm(space.lm, compiled.hints, space.vocabulary.spelled_label)
        tokens = search(space.graph, context, options, blocks(), model.units, self.limits.max_search_seconds)
        lattice = word_lattice(tokens, model.units, space.vocabulary)
        warnings = [*tokens.notices, *emissions.warnings, *pruning_notices(lattice.beam, options.lattice_beam)]
        warnings += unknown_notices("hints", compiled.unknown)
        count_audio(emissions.duration)
        begin_stage("reply")
        clock = (frames, emissions.frame_shift, emissions.duration, emissions.sample_rate)
        return Result(model, lattice, *clock, compiled.applied, tuple(warnings), frame_entropy, tokens)
