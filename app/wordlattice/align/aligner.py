"""`Aligner`: audio or scores and their transcript in, an `Alignment` out.

The input is first recognised freely. Where that agrees with the transcript, the two are cut into pieces. Each piece is
then searched on a graph of its own words, in which the doubtful ones can be left out and other speech can be skipped.
"""

from functools import partial
from os import PathLike
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from wordlattice.align.first_pass import FirstPass
from wordlattice.align.forced_search import ForcedSearch
from wordlattice.align.result import AlignedWord, Alignment, Stretch
from wordlattice.align.word_times import in_seconds, place_the_rest, skipped_speech
from wordlattice.compiler.compose_lexicon import FILLER
from wordlattice.core.errors import Notice
from wordlattice.core.text import listed
from wordlattice.fst.fst import GARBAGE
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.recognizer import AudioSource, Recognizer
from wordlattice.scores.validate import ScoresKind
from wordlattice.text.forms import normalizer
from wordlattice.text.numbers import Numbers, language_of
from wordlattice.text.scripts import segment_by_lexicon, split_unspaced
from wordlattice.text.tokenize import Tokens, tokenize
from wordlattice.text.verbalize import SpokenForms, Verbalizer
from wordlattice.units.alphabets import CHINESE_OR_JAPANESE


class Verbalized(NamedTuple):
    """A transcript's words, and the ways to say each."""

    tokens: Tokens
    readings: list[SpokenForms]
    language: str

    def may_fit(self, first_pass: FirstPass, at: int, start: int, end: int) -> bool:
        """Whether a word that can't be checked may be what is said in some frames. Another number is not."""
        if not (reading := self.readings[at]).loose or reading.unknown:
            return reading.loose
        heard = first_pass.words[first_pass.end.searchsorted(start, "right") : first_pass.start.searchsorted(end)]
        return not normalizer(self.language).is_number(heard)


class Aligner:
    """Aligns transcripts with a recognizer's model. No call affects another's result, and threads may share it."""

    def __init__(self, recognizer: Recognizer) -> None:
        self.recognizer = recognizer
        recognizer.model.require("alignment")

    @classmethod
    def load(cls, model: str | PathLike[str] = "en") -> "Aligner":
        """Load a model folder, or a bundled model by its name."""
        return cls(Recognizer.load(model))

    def align_audio(
        self, audio: AudioSource, transcript: str, *, language: str | None = None, strict: bool = False
    ) -> Alignment:
        """Align an audio file, given as its bytes, open, or by its path."""
        return self.align(self.recognizer.observe_audio(audio), self.verbalize(transcript, language), strict=strict)

    def align_scores(
        self,
        scores: ArrayLike,
        transcript: str,
        *,
        kind: ScoresKind | None = None,
        language: str | None = None,
        strict: bool = False,
    ) -> Alignment:
        """Align a frames x units matrix. `kind` defaults to the model's."""
        return self.align(
            self.recognizer.observe_scores(scores, kind=kind), self.verbalize(transcript, language), strict=strict
        )

    def verbalize(self, transcript: str, language: str | None = None) -> Verbalized:
        """Cut a transcript into words, and find how each may be said.

        `language` says how numbers are read. It is by default the model's own, or English.
        """
        language = language_of(language, self.recognizer.model.languages)
        tokens = tokenize(transcript, self._segment)
        verbalizer = Verbalizer(self._form, Numbers(language), capitals_matter=not " ".join(tokens.words).isupper())
        return Verbalized(tokens, verbalizer.read_all(tokens.words), language)

    def align(self, emissions: Emissions, transcript: Verbalized, *, strict: bool = False) -> Alignment:
        """Align scores with a verbalised transcript. With `strict`, no word is left out and no speech is skipped."""
        tokens, readings, _ = transcript
        forced = ForcedSearch(self.recognizer.model, tokens, readings)
        forced.run(emissions, strict, self.recognizer.limits.max_search_seconds)
        frames, spoken, confidence = forced.frames, forced.spoken, forced.confidence()
        skipped = skipped_speech(forced.unit == forced.filler, forced.first_pass.speech)
        may_fit = partial(transcript.may_fit, forced.first_pass)
        skipped = place_the_rest(frames, tokens.words, may_fit, skipped, emissions.frame_shift)
        timing = self.recognizer.model.timing
        times, skipped_times = in_seconds(
            frames, spoken, skipped, timing, emissions.frame_shift, emissions.duration, emissions.levels
        )
        placed = frames.start < frames.end
        status: list[Any] = ["aligned" if there else "not_in_audio" for there in placed.tolist()]
        columns = (column.tolist() for column in (*times, *frames, confidence.round(4)))
        units, spells = self.recognizer.model.units, self.recognizer.model.graph_compiler.spells
        said = [units.text(text) if spells and not text.isascii() else text for text in spoken]
        words = list(map(AlignedWord, tokens.words, *columns, status, said, tokens.lines))
        warnings = [*emissions.warnings, *forced.notices.values()]
        if unknown := list({word: 0 for word, way in zip(tokens.words, readings, strict=True) if way.unknown}):
            message = f"the model lacks these words, so their times are guesses: {listed(unknown)}"
            warnings.append(Notice("unknown_words", message))
        if not placed.any() or not forced.first_pass.speech.any():
            warnings.append(Notice("no_match", "no word of the transcript was found; is it this recording's?"))
        clock = (emissions.duration, emissions.frame_shift, emissions.sample_rate)
        stretches = list(map(Stretch, *skipped_times.tolist()))
        return Alignment(words, stretches, *clock, tuple(warnings), forced.units, forced.unit, tokens.subtitles)

    def _segment(self, text: str) -> list[str]:
        """Text without spaces is cut into a lexicon's words, or into characters for units that spell it."""
        model = self.recognizer.model
        if not model.graph_compiler.spells:
            return segment_by_lexicon(text, self._form)
        letters = split_unspaced(text)
        needs_no_separator = model.units.unspaced or CHINESE_OR_JAPANESE.search(text)
        return letters if needs_no_separator and any(map(self._form, letters)) else [text]

    def _form(self, word: str) -> str | None:
        form = self.recognizer.model.graph_compiler.form(word)
        return None if form in (FILLER, GARBAGE) else form
