"""`Recognizer`: audio or scores in, a `Result` out."""

import io
import math
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from wordlattice.acoustic.band_levels import BandLevels
from wordlattice.acoustic.base import ObservationModel
from wordlattice.audio.channels import Spool, each_channel
from wordlattice.audio.read import Audio, Recording, open_array, open_audio
from wordlattice.audio.samples import Sound
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_HINT_LENGTH, Limits
from wordlattice.core.progress import begin_stage
from wordlattice.decoder.options import SPELLING_SEARCH, SearchOptions
from wordlattice.decoder.transducer.decoder import TransducerDecoder
from wordlattice.lattice.confidence import FrameEntropy
from wordlattice.lattice.word_align.build import word_lattice
from wordlattice.models.cache import default_cache
from wordlattice.models.load import find_model, load_model
from wordlattice.models.load_ngram import lexicon_free_space
from wordlattice.models.model import DEFAULT_FRAME_SHIFT, Model, primary_language
from wordlattice.recognizer.biasing import HintCompiler
from wordlattice.recognizer.channels import MultichannelResult
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.result import Result, pruning_notices
from wordlattice.scores.read import as_matrix
from wordlattice.scores.validate import ScoresKind, log_scores
from wordlattice.text.normalize import unknown_notices
from wordlattice.units.blank import check_blank
from wordlattice.units.units import spelling_units

_DEFAULT_LIMITS = Limits()
_SPOOL: Spool = partial(SpooledTemporaryFile, 4 << 20)
_LONGEST_CHANNELS = 2  # decoded apart, a recording's channels may add up to so many of the longest length

AudioSource = bytes | IO[bytes] | str | PathLike[str] | np.ndarray | Audio
"""A file as its bytes, open or by its path; samples, or channels x samples; or what `read_audio` returned."""


class Recognizer:
    """Decodes with one model. No call affects another's result, and threads may share it."""

    def __init__(self, model: Model, limits: Limits = _DEFAULT_LIMITS) -> None:
        self.model, self.limits = model, limits
        self._hint_compiler = HintCompiler(model)

    @classmethod
    def load(cls, model: str | PathLike[str] = "en", *, limits: Limits = _DEFAULT_LIMITS) -> "Recognizer":
        """Load a model folder, or a bundled model by its name."""
        return cls(load_model(find_model(model), default_cache()), limits)

    @classmethod
    def for_units(
        cls,
        units: Sequence[str],
        *,
        blank: str | int | None = None,
        separators: Sequence[str] = (),
        columns: int | None = None,
        limits: Limits = _DEFAULT_LIMITS,
    ) -> "Recognizer":
        """Make a recognizer that needs no model folder.

        For CTC scores over these units, with no lexicon. A blank or separator with a usual name is found. `blank`
        may be a column (-1 is the last) that `units` leaves out; the scores' number of `columns` settles that.
        """
        inventory = spelling_units(units, blank, separators, columns)
        return cls(Model(None, inventory, lexicon_free_space(inventory), SPELLING_SEARCH, "log_probs"), limits)

    def decode_audio(
        self,
        audio: AudioSource,
        *,
        options: SearchOptions | None = None,
        hints: Sequence[str] = (),
        channel: int | None = None,
        track: int | None = None,
        sample_rate: int | None = None,
        language: str | None = None,
        for_index: bool = False,
    ) -> Result:
        """Decode a file (its bytes, open, or its path) or an array. `sample_rate` is for an array or headerless PCM.

        `for_index` makes the result fit for a `KeywordStore`: a deeper search, and what recalibrating needs.
        """
        emissions = self.observe_audio(audio, channel=channel, track=track, sample_rate=sample_rate)
        return self.decode(replace(emissions, for_index=for_index, language=language), options=options, hints=hints)

    def decode_channels(
        self,
        audio: AudioSource,
        *,
        options: SearchOptions | None = None,
        hints: Sequence[str] = (),
        track: int | None = None,
        sample_rate: int | None = None,
        language: str | None = None,
        for_index: bool = False,
    ) -> MultichannelResult:
        """Decode each channel of a recording by itself, as `decode_audio` does one. The file is read once."""
        results = (
            self.decode(replace(emissions, for_index=for_index, language=language), options=options, hints=hints)
            for emissions in self.observe_channels(audio, track=track, sample_rate=sample_rate)
        )
        return MultichannelResult(tuple(results))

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

    def read_audio(
        self,
        audio: AudioSource,
        *,
        channel: int | None = None,
        track: int | None = None,
        sample_rate: int | None = None,
    ) -> Audio:
        """Decode a recording to one channel at the model's rate. An array or headerless PCM needs `sample_rate`."""
        return self._open(audio, track, sample_rate).held(channel)

    def observe_audio(
        self,
        audio: AudioSource,
        *,
        channel: int | None = None,
        track: int | None = None,
        sample_rate: int | None = None,
        with_levels: bool = False,
    ) -> Emissions:
        """Open a recording, and set the observation model up to score it: the first half of `decode_audio`.

        A file is decoded as the emissions are read, so it must stay open until then. `with_levels` takes its
        band levels even if the model's word times don't use them.
        """
        recording = self._open(audio, track, sample_rate)
        return self._emissions(recording.samples(channel), recording, with_levels)

    def _emissions(self, samples: Sound, recording: Recording, with_levels: bool = False) -> Emissions:
        observation = self._observation
        levels = BandLevels(observation.sample_rate) if with_levels or self.model.times_by_sound else None
        scores = observation.scores(levels.tap(samples) if levels else samples)
        return Emissions(scores, observation.frame_shift, recording, levels=levels)

    def observe_channels(
        self,
        audio: AudioSource,
        *,
        track: int | None = None,
        sample_rate: int | None = None,
        spool: Spool = _SPOOL,
    ) -> Iterator[Emissions]:
        """Yield the emissions of each channel. Read each before taking the next, which waits in a file from `spool`."""
        recording = self._open(audio, track, sample_rate)
        count, most = recording.channels, _LONGEST_CHANNELS * self.limits.max_audio_seconds

        def within_limit() -> Iterator[Floats]:
            for block in recording.blocks:
                if count * max(recording.duration, recording.expected_seconds - 1) > most + 1:
                    raise TooLarge(f"the {count} channels together are longer than the limit of {most:g} s; pick one")
                yield block

        for number, blocks in enumerate(each_channel(within_limit(), count, spool)):
            emissions = self._emissions(recording.as_samples(blocks), recording)
            yield replace(emissions, counted=number > 0, part=(number, count))

    def _open(self, audio: AudioSource, track: int | None, sample_rate: int | None) -> Recording:
        rate, seconds = self._observation.sample_rate, self.limits.max_audio_seconds
        if isinstance(audio, np.ndarray | Audio):
            if track:
                raise InvalidInput("`track` picks a track of a file, but the audio is already samples")
            held = audio if isinstance(audio, Audio) else Audio.of_array(audio, sample_rate)
            return open_array(held, rate, max_seconds=seconds)
        if not isinstance(audio, str | PathLike):
            file = io.BytesIO(audio) if isinstance(audio, bytes) else audio
            return open_audio(file, rate, max_seconds=seconds, track=track, stated_rate=sample_rate)
        with ExitStack() as stack:
            recording = self._open(stack.enter_context(Path(audio).open("rb")), track, sample_rate)
            weakref.finalize(recording, stack.pop_all().close)
        return recording

    @property
    def _observation(self) -> ObservationModel:
        self.model.require("audio")
        assert self.model.observation is not None
        return self.model.observation

    def for_speaker(
        self,
        recordings: Iterable[AudioSource],
        *,
        channel: int | None = None,
        track: int | None = None,
        sample_rate: int | None = None,
    ) -> "Recognizer":
        """A recognizer for one speaker's recordings, which a Kaldi model normalises and adapts to together.

        Decode each with it, one at a time and in order. They are read here too if the model needs them all first.
        """
        if (observation := self.model.observation) is None:
            return self

        def sounds() -> Iterator[Floats]:
            for audio in recordings:
                with suppress(InvalidInput, OSError):  # it is refused when it is decoded
                    yield self.read_audio(audio, channel=channel, track=track, sample_rate=sample_rate).mono

        adapted = copy(self)
        adapted.model = replace(self.model, observation=observation.for_speaker(sounds()))
        return adapted

    def observe_scores(
        self, scores: ArrayLike, *, kind: ScoresKind | None = None, frame_shift: float | None = None
    ) -> Emissions:
        """Check a matrix and turn it into log scores: the first half of `decode_scores`."""
        model = self.model
        model.require("scores")
        if frame_shift and model.frame_shift and not math.isclose(frame_shift, model.frame_shift):
            raise InvalidInput(f"frame_shift is {frame_shift}, but the model's is {model.frame_shift}; leave it out")
        matrix = as_matrix(scores, self.limits)
        logs = log_scores(matrix, len(model.units.names), kind or model.scores_kind, kind_was_stated=kind is not None)
        if model.units.blank is not None and (kind or model.scores_kind) != "log_likelihoods":
            check_blank(logs, model.units.names, model.units.blank)
        shift = model.frame_shift or frame_shift or DEFAULT_FRAME_SHIFT
        return Emissions([logs], shift, len(logs) * shift)

    def search_defaults(self, emissions: Emissions) -> SearchOptions:
        """The search options that apply unless a request gives its own.

        For an index, an n-gram or transducer search goes deeper: a transcript needs no faint word, but a query may.
        """
        options = self.model.search
        if emissions.for_index and (kaldi := self.model.kaldi):
            return replace(options, lattice_beam=max(options.lattice_beam, kaldi.index_lattice_beam))
        deepens = self.model.search_space.unigrams or isinstance(self.model.decoder, TransducerDecoder)
        if not (emissions.for_index and deepens):
            return options
        wider = {name: getattr(options, name) * factor for name, factor in self.model.tuning.index_search}
        return replace(options, **wider | {"max_active": round(wider["max_active"])})

    def can_write(self, word: str) -> bool:
        """Whether the word, in some letter case, can be in a result."""
        return not self._hint_compiler.compile([word[:MAX_HINT_LENGTH]]).unknown

    def decode(
        self, emissions: Emissions, *, options: SearchOptions | None = None, hints: Sequence[str] = ()
    ) -> Result:
        """Search the scores and make the word lattice: the second half of `decode_audio` and `decode_scores`."""
        model, space = self.model, self.model.search_space
        options, frames = options or self.search_defaults(emissions), 0
        compiled = self._hint_compiler.compile(hints, options.hint_weight)
        decoder, entropy = model.decoder, None
        if isinstance(decoder, TransducerDecoder):  # it measures the entropy itself
            decoder = decoder.for_language(primary_language(emissions.language or ""))
        elif model.calibration or emissions.for_index:
            entropy = FrameEntropy(model.units.blank)

        def blocks() -> Iterator[Floats]:
            nonlocal frames
            for block in emissions.read():
                if entropy:
                    entropy.add(block)
                frames += len(block)
                yield block

        tokens = decoder(space, model.units, options, blocks(), self.limits.max_search_seconds, compiled.hints)
        begin_stage("lattice")
        lattice = word_lattice(tokens, model.units, space.vocabulary)
        if model.rescoring:
            lattice = model.rescoring.after_search(lattice, space, tokens.finished)
        warnings = (*tokens.notices, *emissions.warnings, *pruning_notices(lattice.beam, options.lattice_beam))
        begin_stage("reply")
        return Result(
            model=model,
            lattice=lattice,
            frames=frames,
            frame_shift=emissions.frame_shift,
            duration=emissions.duration,
            sample_rate=emissions.sample_rate,
            hints=compiled.applied,
            compiled_hints=compiled,
            warnings=warnings + unknown_notices("hints", compiled.unknown),
            frame_entropy=entropy or tokens.entropy,
            levels=emissions.levels,
            tokens=tokens,
        )
