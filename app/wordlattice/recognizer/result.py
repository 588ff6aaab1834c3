"""Everything that is read off one decoding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Doubles, Ints
from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_NBEST
from wordlattice.lattice.confidence import Doubt, logistic, sentence_features, tempered, word_features
from wordlattice.lattice.index import MIN_POSTERIOR, WordSpans, ranked, span_posteriors, word_spans
from wordlattice.lattice.lattice import Lattice
from wordlattice.lattice.paths import best_paths, sequence_posterior
from wordlattice.lattice.timing import Clock, neighbours
from wordlattice.models.model import Model
from wordlattice.recognizer.records import Cost, Hypothesis, IndexEntry, UnitRun, Word

_NONE = np.array([-1], np.int32)


@dataclass(frozen=True, eq=False)
class Result:
    """A lattice, and what is needed to put it in words and seconds. Nothing is computed until it is asked for."""

    model: Model
    lattice: Lattice
    frames: int
    frame_shift: float
    duration: float
    sample_rate: int | None  # the recording's own
    hints: Sequence[str]  # those that were applied
    warnings: tuple[Notice, ...]
    doubt: Doubt | None  # kept when confidences are to be calibrated

    @lazy
    def best_arcs(self) -> Ints:
        return best_paths(self.lattice, 1)[0]

    @lazy
    def best(self) -> Hypothesis:
        """The path of least total cost."""
        return self._hypothesis(self.best_arcs)

    def nbest(self, count: int = 10) -> list[Hypothesis]:
        """The best distinct word sequences within the lattice beam, by their best paths. There may be fewer."""
        if not 1 <= count <= MAX_NBEST:
            raise InvalidInput(f"nbest must be from 1 to {MAX_NBEST}")
        return [self.best, *map(self._hypothesis, best_paths(self.lattice, count)[1:])]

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
        confidence = self._span_confidence if merged else self._confidences(spans)
        order = ranked(self.lattice, spans, min_posterior, best_only, size)
        arcs = spans.arc[order]
        columns = self._columns(arcs, *neighbours(self.lattice, arcs))
        return list(map(IndexEntry, *columns, _rounded(confidence[order], 6), _rounded(spans.posterior[order], 8)))

    def path(self) -> list[UnitRun]:
        """The best path's units, run by run."""
        names = self.model.units.names
        return [UnitRun(names[unit], start, end) for unit, start, end in self.lattice.alignment(self.best_arcs)]

    @lazy
    def spans(self) -> WordSpans:
        return word_spans(self.lattice)

    @lazy
    def tempered(self) -> Lattice:
        return tempered(self.lattice)

    def span_features(self, spans: WordSpans) -> Doubles:
        """What a calibration sees of each span."""
        assert self.doubt is not None
        lattice, posterior = self.lattice, span_posteriors(self.tempered, spans.span_of, len(spans.arc))
        start, end = lattice.start_frame[spans.arc], lattice.end_frame[spans.arc]
        return word_features(posterior, start, end, self.doubt, self.frame_shift)

    def _confidences(self, spans: WordSpans) -> Doubles:
        calibration = self.model.calibration
        return logistic(self.span_features(spans), calibration.word) if calibration else spans.posterior

    @lazy
    def _span_confidence(self) -> Doubles:
        return self._confidences(self.spans)

    @lazy
    def _clock(self) -> Clock:
        return Clock(self.lattice, self.model.timing, self.frame_shift, self.duration)

    @lazy
    def _coverage(self) -> float:
        """The chance that the lattice holds the right word sequence."""
        assert self.doubt is not None and self.model.calibration is not None
        return float(logistic(sentence_features(self.doubt), self.model.calibration.sentence))

    def _hypothesis(self, path: Ints) -> Hypothesis:
        lattice = self.lattice
        arcs = path[lattice.word[path] > 0]
        padded = np.concatenate((_NONE, arcs, _NONE))
        columns = self._columns(arcs, padded[:-2], padded[2:])
        if self.model.calibration:
            confidence = self._coverage * sequence_posterior(self.tempered, lattice.word[arcs])
        else:
            confidence = sequence_posterior(lattice, lattice.word[arcs])
        costs = (lattice.cost, lattice.graph_cost, lattice.acoustic_cost)
        return Hypothesis(
            " ".join(columns[0]),
            int(confidence * 1e8) / 1e8,  # rounded down, so that a list's confidences never sum to more than 1
            Cost(*(round(float(cost[path].sum()), 4) + 0.0 for cost in costs)),
            list(map(Word, *columns, _rounded(self._span_confidence[self.spans.span_of[arcs]], 6))),
        )

    def _columns(
        self, arcs: Ints, before: Ints, after: Ints
    ) -> tuple[list[str], list[float], list[float], list[int], list[int]]:
        lattice = self.lattice
        start, end = self._clock.times(arcs, before, after)
        return (
            [lattice.words[word] for word in lattice.word[arcs].tolist()],
            _rounded(start, 4),
            _rounded(end, 4),
            lattice.start_frame[arcs].tolist(),
            lattice.end_frame[arcs].tolist(),
        )


def _rounded(values: Doubles, places: int) -> list[float]:
    return values.round(places).tolist()
