"""What is kept of a recording: for each minute its word spans, the arcs that join them, and the best words.

Postings follow from passages alone, so they can be found again to delete them, or made anew with other confidences.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import orjson

from wordlattice.core.arrays import Doubles, Ints, Records
from wordlattice.core.errors import TooLarge
from wordlattice.kws.terms import folded, term_of, terms_of
from wordlattice.lattice.confidence import EVIDENCE, LETTERS, Calibration, logistic, word_features
from wordlattice.lattice.word_index import group_spans
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.result import Result

PASSAGE_MS, OVERLAP_MS = 60_000, 20_000
"""A passage has the hits that start in its minute, and goes on past that so that their phrases are whole."""
LEAST_PHRASE = 0.005
"""The posterior below which a phrase isn't found."""
LEAST_SPELLED = 1e-5
"""The same for a word that was spelled out. A word of the model's vocabulary is kept however faint."""
CONTEXT_WORDS = 5
MOST_PASSAGES, MOST_SIDES = 1 << 15, 1 << 10
_SIDE_SHIFT = 53
_LEAST_ARC = 1e-6
_ROUNDED_DOWN = 1 - 2e-7  # or rounding could make a phrase more probable than a part of it
SPAN = np.dtype(
    [
        ("term", "<i8"),
        ("start", "<i4"),  # milliseconds
        ("end", "<i4"),
        ("posterior", "<f4"),
        ("confidence", "<f4"),
        ("evidence", "<f4", EVIDENCE),  # what a calibration looks at; NaN if there were no scores
        ("word", "<i4"),  # index into `words`
    ]
)
PassageSpans: TypeAlias = Records
ARC = np.dtype([("source", "<i4"), ("target", "<i4"), ("span", "<i4"), ("posterior", "<f4"), ("onward", "<f4")])
"""Sorted by source. `span` is -1 for silence, and `onward` is the chance that a path at the source takes the arc."""
PassageArcs: TypeAlias = Records
Spoken = list[tuple[str, int, int]]
"""Words of the best path, with their start and end in milliseconds."""


@dataclass(frozen=True, slots=True, eq=False)
class Passage:
    """A minute of a recording's lattice, as an index keeps it."""

    number: int
    context: Spoken  # from a few words before its spans to a few after
    spans: PassageSpans
    arcs: PassageArcs
    words: list[str]  # folded
    side: int = 0  # 1 + its channel, or 0 where channels weren't kept apart

    def row(self, recording: int) -> tuple[int, bytes, bytes, bytes, bytes]:
        """Its row in the table of passages."""
        blobs = (orjson.dumps(self.context), self.spans.tobytes(), self.arcs.tobytes(), orjson.dumps(self.words))
        return passage_id(recording, self.side, self.number), *blobs

    @staticmethod
    def of_row(id: int, context: bytes, spans: bytes, arcs: bytes, words: bytes) -> "Passage":
        """Read a row of the table of passages."""
        arrays = np.frombuffer(spans, SPAN), np.frombuffer(arcs, ARC)
        _, side, number = place_of(id)
        return Passage(number, orjson.loads(context), *arrays, orjson.loads(words), side)

    def calibrated(self, calibration: Calibration | None) -> "Passage":
        """The passage with another calibration's confidences. Spans with no evidence keep theirs."""
        if np.isnan(self.spans["evidence"]).any():
            return self
        spans, features = self.spans.copy(), word_features(self.spans["evidence"].astype(np.float64))
        spans["confidence"] = logistic(features, calibration.word) if calibration else spans["posterior"]
        return replace(self, spans=spans)


def passage_id(recording: Any, side: Any, number: Any) -> Any:
    """The key of a passage, from numbers or arrays. Those of one side of a recording are consecutive."""
    return (side << _SIDE_SHIFT) + recording * MOST_PASSAGES + number


def place_of(id: Any) -> tuple[Any, Any, Any]:
    """The recording, side and number that `passage_id` was given."""
    return id % (1 << _SIDE_SHIFT) // MOST_PASSAGES, id >> _SIDE_SHIFT, id % MOST_PASSAGES


def cut_passages(result: Result, side: int = 0) -> list[Passage]:
    """Cut a result's lattice into passages."""
    _check_duration(result.duration)
    spans, words, span_of = _spans(result)
    passages = _cut(spans, words, _arcs(result, spans, span_of), _spoken(result.best.words), side)
    return [passage.calibrated(result.calibration) for passage in passages]


def transcript_passages(words: Sequence[Word], duration: float, side: int = 0) -> list[Passage]:
    """Cut the timed words of a transcript that is known to be right into passages. Each word is certain."""
    _check_duration(duration)
    spoken, table = _spoken(words), dict[str, int]()
    spans, arcs = np.zeros(len(spoken), SPAN), np.ones(len(spoken), ARC)
    spans["word"] = [table.setdefault(folded(word), len(table)) for word, _, _ in spoken]
    spans["start"], spans["end"] = ([word[column] for word in spoken] for column in (1, 2))
    spans["term"], spans["evidence"] = terms_of(table)[spans["word"]], np.nan
    spans["posterior"] = spans["confidence"] = 1
    arcs["source"] = arcs["span"] = np.arange(len(spoken))
    arcs["target"] += arcs["source"]
    return _cut(spans, list(table), arcs, spoken, side)


def best_words(passage: Passage) -> list[Word]:
    """The words of the best path that start in a passage's own minute, with their spans' confidences."""
    spans: dict[int, list[tuple[int, int, float]]] = {}
    for term, start, end, confidence in passage.spans[["term", "start", "end", "confidence"]].tolist():
        spans.setdefault(term, []).append((start, end, confidence))
    words = []
    for word, start, end in passage.context:
        if start // PASSAGE_MS == passage.number:
            same = spans.get(term_of(folded(word)), ())
            confidence = max(
                (sure for low, high, sure in same if (low < end and start < high) or low == start), default=0
            )
            words.append(Word(word, start / 1000, end / 1000, start, end, round(confidence, 6)))
    return words


def _check_duration(seconds: float) -> None:
    if seconds * 1000 >= MOST_PASSAGES * PASSAGE_MS:
        raise TooLarge(f"a recording in an index may last {MOST_PASSAGES * PASSAGE_MS // 3_600_000} hours")


def _cut(spans: PassageSpans, words: list[str], arcs: PassageArcs, spoken: Spoken, side: int) -> list[Passage]:
    starts = np.array([start for _, start, _ in spoken], np.int64)
    worded = np.flatnonzero(arcs["span"] >= 0)
    worded = worded[np.argsort(arcs["span"][worded], kind="stable")]
    first_worded = np.searchsorted(arcs["span"][worded], np.arange(len(spans) + 1))
    passages = []
    for number in dict.fromkeys((spans["start"] // PASSAGE_MS).tolist()):
        bounds = (number * PASSAGE_MS, (number + 1) * PASSAGE_MS + OVERLAP_MS)
        (low, high), (before, after) = np.searchsorted(spans["start"], bounds), np.searchsorted(starts, bounds)
        own = spans[low:high].copy()
        used, own["word"] = np.unique(own["word"], return_inverse=True)
        context = spoken[max(before - CONTEXT_WORDS, 0) : after + CONTEXT_WORDS]
        joining = _joining(arcs, worded[first_worded[low] : first_worded[high]], low, high)
        passages.append(Passage(number, context, own, joining, [words[word] for word in used.tolist()], side))
    return passages


def _spans(result: Result) -> tuple[Records, list[str], Ints]:
    """The spans to keep, in order of their starts; their words; and each arc's span, or -1."""
    lattice, found, table = result.lattice, result.spans, {"": 0}
    place = np.array([0, *(table.setdefault(folded(word), len(table)) for word in lattice.words[1:])], np.int32)
    word, posterior, joined = place[lattice.word[found.arc]], found.posterior, np.arange(len(found.arc), dtype=np.int32)
    confidence = result.span_confidence
    calibrable = result.frame_entropy and (
        result.calibration or np.array_equal(confidence, posterior)
    )  # a grammar has its own
    evidence = result.span_evidence(found) if calibrable else np.full((len(word), EVIDENCE), np.nan)
    evidence[:, LETTERS] = np.array(list(map(len, table)))[word]  # a spelling that someone looks for is a real word
    leader = joined
    if len(table) < len(place):  # spellings that differ only in case or punctuation are one word
        frames = lattice.start_frame[found.arc], lattice.end_frame[found.arc]
        leader, joined = group_spans(word, *frames, posterior, merged=True)
        posterior, confidence, tempered = (
            np.minimum(np.bincount(joined, values), 1) for values in (posterior, confidence, evidence[:, 0])
        )
        evidence = np.column_stack((tempered, evidence[leader, 1:]))
    kept = np.flatnonzero((posterior >= LEAST_SPELLED) | result.listed[lattice.word[found.arc[leader]]])
    start, end = map(_milliseconds, result.arc_times(found.arc[leader[kept]]))
    order = np.argsort(start, kind="stable")
    spans, kept = np.zeros(len(kept), SPAN), kept[order]
    spans["start"], spans["end"], spans["word"] = start[order], end[order], word[leader[kept]]
    spans["posterior"], spans["evidence"], spans["term"] = (
        posterior[kept],
        evidence[kept],
        terms_of(table)[spans["word"]],
    )
    spans["confidence"] = confidence[kept]
    number = np.full(len(leader) + 1, -1, np.int32)
    number[kept] = np.arange(len(kept))
    return spans, list(table), number[np.append(joined, -1)[found.span_of]]


def _arcs(result: Result, spans: PassageSpans, span_of: Ints) -> PassageArcs:
    """Those that a phrase can use."""
    lattice = result.lattice
    usable = (lattice.word == 0) | (np.append(spans["posterior"], 0)[span_of] >= LEAST_PHRASE)
    kept = np.flatnonzero(usable & (lattice.posterior >= _LEAST_ARC))
    arcs, through = np.empty(len(kept), ARC), np.bincount(lattice.source, lattice.posterior)
    arcs["source"], arcs["target"], arcs["span"] = lattice.source[kept], lattice.target[kept], span_of[kept]
    arcs["posterior"] = lattice.posterior[kept]
    arcs["onward"] = lattice.posterior[kept] / through[arcs["source"]] * _ROUNDED_DOWN
    return arcs


def _joining(arcs: PassageArcs, worded: np.ndarray, low: int, high: int) -> PassageArcs:
    """The arcs of the spans from `low` to `high` and the silences between them, with nodes and spans from 0."""
    arcs = arcs[worded.min() : worded.max() + 1] if len(worded) else arcs[:0]
    arcs = arcs[(arcs["span"] < 0) | ((arcs["span"] >= low) & (arcs["span"] < high))]
    _, ends = np.unique(np.append(arcs["source"], arcs["target"]), return_inverse=True)
    arcs["source"], arcs["target"] = ends.reshape(2, -1)
    arcs["span"] = np.maximum(arcs["span"] - low, -1)
    return arcs


def _spoken(words: Sequence[Word]) -> Spoken:
    return [(word.word, round(1000 * word.start), round(1000 * word.end)) for word in words]


def _milliseconds(seconds: Doubles) -> Ints:
    return np.rint(1000 * seconds.round(4)).astype(np.int32)
