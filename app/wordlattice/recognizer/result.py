"""Everything that is read off one decoding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints
from wordlattice.core.errors import InvalidInput, Notice, NoticeCode
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_NBEST
from wordlattice.lattice.characters.entries import best_entries
from wordlattice.lattice.characters.lattice import Characters, from_state_lattice
from wordlattice.lattice.confidence import (
    Calibration,
    FrameEntropy,
    logistic,
    sentence_features,
    tempered,
    word_evidence,
    word_features,
)
from wordlattice.lattice.lattice import WIDEST_BEAM, Lattice
from wordlattice.lattice.mbr import confusions
from wordlattice.lattice.nbest import best_paths, sequence_posterior
from wordlattice.lattice.state_lattice import StateLattice
from wordlattice.lattice.word_index import MIN_POSTERIOR, WordSpans, ranked, span_posteriors, word_spans
from wordlattice.lattice.word_times import Levels, WordTimer, neighbours
from wordlattice.models.model import Model
from wordlattice.recognizer.biasing import CompiledHints
from wordlattice.recognizer.hint_spelling import as_hinted
from wordlattice.recognizer.records import (
    CharacterEntry,
    Choice,
    ConfusionNetwork,
    Cost,
    Hypothesis,
    IndexEntry,
    Slot,
    UnitRun,
    Word,
)
from wordlattice.text.scripts import join_words

_NONE = np.array([-1], np.int32)


@dataclass(frozen=True, eq=False)
class Result:
    """A lattice, and what is needed to put it in words and seconds. Nothing is computed until it is asked for."""

    model: Model | None  # a lattice may be read with none
    lattice: Lattice
    frames: int
    frame_shift: float
    duration: float
    sample_rate: int | None = None  # the recording's own
    hints: Sequence[str] = ()  # those that were applied
    warnings: tuple[Notice, ...] = ()
    frame_entropy: FrameEntropy | None = None  # kept when confidences are to be calibrated
    levels: Levels | None = None  # of the audio, if word times are placed by it
    tokens: StateLattice | None = None  # what the search left
    labels: Mapping[str, int] | None = None  # the numbers that the words of a lattice came with
    compiled_hints: CompiledHints | None = None

    @property
    def calibration(self) -> Calibration | None:
        """The model's calibration of confidences.

        None for a lattice that was read, since it lacks the scores that a calibration looks at.
        """
        return self.model.calibration if self.model and self.frame_entropy else None

    def _repr_svg_(self) -> str:
        return self.lattice._repr_svg_(self.frame_shift)

    def warns(self, code: NoticeCode) -> bool:
        """Whether it has a warning with this code."""
        return any(notice.code == code for notice in self.warnings)

    def parts(self) -> dict[str, Any]:
        """Its fields, from which to make another kind of result."""
        return {field.name: getattr(self, field.name) for field in fields(Result)}

    @lazy
    def best_arcs(self) -> Ints:
        """The arcs of the path of least total cost."""
        return best_paths(self.lattice, 1)[0]

    @lazy
    def best(self) -> Hypothesis:
        """The path of least total cost."""
        return self.hypothesis(self.best_arcs)

    @lazy
    def hints_heard(self) -> list[str]:
        """The hints that are in the best path, as they were given."""
        found = self.compiled_hints.heard([word.word for word in self.best.words]) if self.compiled_hints else ()
        return list(dict.fromkeys(heard.hint for heard in found))

    def nbest(self, count: int = 10) -> list[Hypothesis]:
        """The best distinct word sequences within the lattice beam, by their best paths. There may be fewer."""
        if not 1 <= count <= MAX_NBEST:
            raise InvalidInput(f"nbest must be from 1 to {MAX_NBEST}")
        return [self.best, *map(self.hypothesis, best_paths(self.lattice, count)[1:])]

    def index(
        self,
        *,
        merged: bool = True,
        min_posterior: float = MIN_POSTERIOR,
        best_only: bool = False,
        size: int | None = None,
    ) -> list[IndexEntry]:
        """Every word of the lattice with its times, most probable first. `merged` joins a word's overlapping spans."""
        spans = self.spans if merged else word_spans(self.lattice, merged=False)
        confidence = self.span_confidence if merged else self._confidences(spans)
        order = ranked(self.lattice.word, spans, min_posterior, best_only, size)
        arcs = spans.arc[order]
        columns = self._columns(arcs, *self.arc_times(arcs))
        return list(map(IndexEntry, *columns, _rounded(confidence[order], 6), _significant(spans.posterior[order])))

    def character_index(
        self, *, min_posterior: float = MIN_POSTERIOR, best_only: bool = False, size: int | None = None
    ) -> list[CharacterEntry]:
        """An entry for each word and way to time its characters, most probable first."""
        found = best_entries(
            self.characters, by_character=True, min_posterior=min_posterior, best_only=best_only, size=size
        )
        recase = self.model.search_space.vocabulary.recase if self.model else str
        words = list(map(recase, found.words(self.characters)))
        frames = [[*starts, end] for starts, end in zip(found.split(found.frame), found.end.tolist(), strict=True)]
        return list(map(CharacterEntry, *self._entry_columns(words, found.start, found.end, found.posterior), frames))

    def confusions(self, *, min_posterior: float = MIN_POSTERIOR) -> ConfusionNetwork:
        """The lattice as a row of slots. Words below `min_posterior` are left out, unless they lead their slot."""
        found, words = confusions(self.lattice, self.best_arcs), (None, *self.lattice.words[1:])
        kept = (found.posterior >= min_posterior) | (np.diff(found.slot, prepend=0) > 0)
        times = (_rounded(frames[kept] * self.frame_shift, 4) for frames in (found.start, found.end))
        columns = (found.slot[kept].tolist(), found.word[kept].tolist(), _rounded(found.posterior[kept], 8), *times)
        slots = []
        for _, group in groupby(zip(*columns, strict=True), itemgetter(0)):
            choices = list(group)
            if spoken := next((row for row in choices if row[1]), None):
                slots.append(Slot(spoken[3], spoken[4], [Choice(words[row[1]], row[2]) for row in choices]))
        text = join_words(filter(None, (slot.choices[0].word for slot in slots)))
        return ConfusionNetwork(text, round(found.risk, 6), slots)

    def path(self) -> list[UnitRun]:
        """The best path's units, run by run. With no model they are a Kaldi lattice's input labels."""
        if not len(self.lattice.runs) and not self.tokens:
            raise InvalidInput("`path` needs the units of each frame, which this lattice doesn't hold")
        runs = self.lattice.alignment(self.best_arcs)
        if self.model and (self.tokens or self.model.units.phonetics):
            return [UnitRun(*run) for run in self.model.units.labelled(runs)]
        return [UnitRun(str(unit + 1), start, end) for unit, start, end in runs]

    @lazy
    def characters(self) -> Characters:
        """What the search left, as a lattice of characters."""
        if not (self.tokens and self.model):
            raise InvalidInput("index_spans=character needs a lattice of characters; name its `separators`")
        return from_state_lattice(self.tokens, self.model.units)

    @lazy
    def spans(self) -> WordSpans:
        """The lattice's arcs, grouped into occurrences of words."""
        return word_spans(self.lattice, drift=self.tokens.drift if self.tokens else 0)

    @lazy
    def tempered(self) -> Lattice:
        """The lattice with softened posteriors, which calibration starts from."""
        return tempered(self.lattice)

    @lazy
    def listed(self) -> Flags:
        """[word] Whether it comes from a word list, and was not spelled out."""
        if self.model and self.tokens and self.model.search_space.open_vocabulary:
            vocabulary = self.model.vocabulary
            known = vocabulary.find if len(self.lattice.forms) > 1 else vocabulary.labels.__contains__
            return np.fromiter(map(bool, map(known, self.lattice.words)), np.bool_)
        return np.ones(len(self.lattice.words), np.bool_)

    def span_features(self, spans: WordSpans) -> Doubles:
        """What a calibration weighs for each span."""
        return word_features(self.span_evidence(spans))

    def span_evidence(self, spans: WordSpans) -> Doubles:
        """What is known of each span, from which its features follow."""
        assert self.frame_entropy is not None
        lattice, posterior = self.lattice, span_posteriors(self.tempered, spans.span_of, len(spans.arc))
        start, end = lattice.start_frame[spans.arc], lattice.end_frame[spans.arc]
        letters = (np.fromiter(map(len, lattice.words), np.int32) * self.listed)[lattice.word[spans.arc]]
        return word_evidence(posterior, start, end, letters, self.frame_entropy, self.frame_shift)

    def arc_times(self, arcs: Ints) -> tuple[Doubles, Doubles]:
        """The start and end of word arcs in seconds, each on the best path through it."""
        return self._clock.times(arcs, *neighbours(self.lattice, arcs))

    def _confidences(self, spans: WordSpans) -> Doubles:
        calibration = self.calibration
        return logistic(self.span_features(spans), calibration.word) if calibration else spans.posterior

    @lazy
    def span_confidence(self) -> Doubles:
        """[span] Its confidence: calibrated if the model is, and otherwise its posterior."""
        return self._confidences(self.spans)

    def _word_confidences(self, arcs: Ints) -> Doubles:
        return self.span_confidence[self.spans.span_of[arcs]]

    @lazy
    def _clock(self) -> WordTimer:
        timing = self.model.timing if self.model else None
        return WordTimer(self.lattice, timing, self.frame_shift, self.duration, self.levels)

    @lazy
    def _coverage(self) -> float:
        """The chance that the lattice holds the right word sequence."""
        assert self.frame_entropy is not None and self.calibration is not None
        return float(logistic(sentence_features(self.frame_entropy), self.calibration.sentence))

    def hypothesis(self, path: Ints) -> Hypothesis:
        """The words, times, costs and confidences of a path, given as its arcs."""
        lattice = self.lattice
        arcs = path[lattice.word[path] > 0]
        padded = np.concatenate((_NONE, arcs, _NONE))
        _, start, end, start_frame, end_frame = self._columns(arcs, *self._clock.times(arcs, padded[:-2], padded[2:]))
        words = lattice.written(path)
        if self.calibration:
            confidence = self._coverage * sequence_posterior(self.tempered, lattice.word[arcs])
        else:
            confidence = sequence_posterior(lattice, lattice.word[arcs])
        costs = (lattice.cost, lattice.graph_cost, lattice.acoustic_cost)
        timed = list(map(Word, words, start, end, start_frame, end_frame, _rounded(self._word_confidences(arcs), 6)))
        if self.compiled_hints and len(lattice.forms) > 1:
            timed = as_hinted(timed, self.compiled_hints.heard(words))
        return Hypothesis(
            join_words(word.word for word in timed),
            int(confidence * 1e8) / 1e8,  # rounded down, so that a list's confidences never sum to more than 1
            Cost(*(round(float(cost[path].sum()), 4) + 0.0 for cost in costs)),
            timed,
        )

    def _columns(
        self, arcs: Ints, start: Doubles, end: Doubles
    ) -> tuple[list[str], list[float], list[float], list[int], list[int]]:
        lattice = self.lattice
        return (
            [lattice.words[word] for word in lattice.word[arcs].tolist()],
            _rounded(start, 4),
            _rounded(end, 4),
            lattice.start_frame[arcs].tolist(),
            lattice.end_frame[arcs].tolist(),
        )

    def _entry_columns(self, words: list[str], start: Ints, end: Ints, posterior: Doubles) -> list[list[Any]]:
        """For index entries that are no arcs, and so have plain times and posteriors."""
        times = (_rounded(frames * self.frame_shift, 4) for frames in (start, end))
        return [words, *times, start.tolist(), end.tolist(), _rounded(posterior, 6), _significant(posterior)]


def pruning_notices(beam: float, wanted: float) -> tuple[Notice, ...]:
    """The warning for a lattice whose beam is narrower than was wanted, if it is."""
    if beam >= min(wanted, WIDEST_BEAM):
        return ()
    return (Notice("lattice_pruned", f"the lattice was too large, so lattice_beam was narrowed to {beam:.3g}"),)


def _significant(posterior: Doubles) -> list[float]:
    """Eight places, unless that leaves fewer than four digits."""
    return np.where(posterior < 1e-4, posterior, posterior.round(8)).tolist()


def _rounded(values: np.ndarray, places: int) -> list[float]:
    return values.round(places).tolist()
