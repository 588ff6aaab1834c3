"""`GrammarRecognizer`: a model that recognises only a grammar's sentences, and rejects other speech.

A search under a grammar always finds some sentence, and its posterior is high whenever the others are worse still. So
the path is also compared with the best explanation of the same frames under no grammar at all.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Ints
from wordlattice.core.errors import InvalidInput, Notice, TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.text import listed, quoted
from wordlattice.decoder.options import SearchOptions
from wordlattice.fst.determinize import determinize
from wordlattice.fst.fst import GARBAGE, Acceptor, NoSentences
from wordlattice.grammar.parse import parse_grammar
from wordlattice.grammar.rules import Rules, phrase_rules
from wordlattice.grammar.to_fsa import expand
from wordlattice.lattice.confidence import logistic
from wordlattice.lattice.lattice import ARC_COLUMNS, Lattice
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.lattice.word_index import WordSpans
from wordlattice.models.graph_compilers import GraphCompiler
from wordlattice.models.load_ngram import are_pieces
from wordlattice.models.model import Model
from wordlattice.models.tuning import Rejection
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.records import CharacterEntry, Hypothesis
from wordlattice.recognizer.result import Result
from wordlattice.text.normalize import sayable, unknown_notices

_WIDER = 2.5  # under a grammar the right path has to survive costs that a free search would step around
_LEAST_ACTIVE = 200
_LOOP_WEIGHT = 2.0  # a phone loop pays for every phone, so beating a path by some margin means more than in CTC
_LETTERS_IN = {"CJK": 3, "HIRAGANA": 2, "KATAKANA": 2, "ETHIOPIC": 2, "CHEROKEE": 2, "YI": 2}  # Hangul comes apart
_GRAPH_WEIGHT = 1.5  # the same where the model's own graph stands in for the loop
_PIECE_WEIGHT = 1.8  # a wrong word is wrong in a frame or two, where with letters it is wrong in one for each


class _FreePath(NamedTuple):
    """The best explanation of an input under no grammar, as its costs after each number of frames."""

    acoustic: Doubles
    graph: Doubles  # 0 unless it is a sentence of the model's own language model


def letters_in(word: str) -> int:
    """About how many letters the word would have in an alphabet: a syllable's sign stands for two or three."""
    if word.isascii():
        return len(word)
    signs = (sign for sign in unicodedata.normalize("NFD", word) if not unicodedata.combining(sign))
    return sum(_LETTERS_IN.get(unicodedata.name(sign, "").partition(" ")[0], 1) for sign in signs)


def fit_features(shortfall: Doubles, letters: float) -> Doubles:
    """The features that `Rejection.weights` are for."""
    return np.stack(np.broadcast_arrays(1, np.log(5 + np.maximum(shortfall, 0)), np.log1p(letters)), -1)


@dataclass(frozen=True, eq=False)
class MatchedResult(Result):
    """A result under a grammar.

    Its confidences are posteriors among the grammar's sentences, times how well the speech fits.
    """

    excess: Doubles = field(kw_only=True)  # [arc] its acoustic cost over that of the same frames under no grammar
    rejection: Rejection = field(kw_only=True)

    def evidence(self, path: Ints) -> tuple[Doubles, float]:
        """The shortfall of the path's worst stretch of arcs, and the letters of all its words."""
        so_far = np.append(0, np.cumsum(self._shortfall[path]))
        return (so_far - np.minimum.accumulate(so_far)).max(), self._letters[path].sum()

    def fit(self, path: Ints) -> float:
        """The chance that the path's words were said, at even odds beforehand."""
        return float(logistic(fit_features(*self.evidence(path)), self.rejection.weights))

    def character_index(self, **options: Any) -> list[CharacterEntry]:
        """The index by characters.

        Empty after `no_match`, though the search's tokens still spell the nearest sentences.
        """
        return super().character_index(**options) if self.lattice.word.any() else []

    @lazy
    def _letters(self) -> Ints:
        return np.array(list(map(letters_in, self.lattice.words)), np.int32)[self.lattice.word]

    @lazy
    def _shortfall(self) -> Doubles:
        return self.excess - self.rejection.allowed_per_letter * self._letters

    def _confidences(self, spans: WordSpans) -> Doubles:
        features = fit_features(self._shortfall[spans.arc], self._letters[self.best_arcs].sum())
        return spans.posterior * logistic(features, self.rejection.weights)

    def hypothesis(self, path: Ints) -> Hypothesis:
        """A path's hypothesis, with its confidence lessened by how badly it fits."""
        hypothesis = super().hypothesis(path)
        share = 0 if self.warns("no_match") else self.fit(path)
        hypothesis.confidence = int(hypothesis.confidence * share * 1e8) / 1e8
        return hypothesis


class GrammarRecognizer(Recognizer):
    """Recognises only the sentences of a grammar.

    Speech that is none of its sentences gives no words, and the warning `no_match`.
    """

    def __init__(self, recognizer: Recognizer, rules: Rules) -> None:
        original = recognizer.model
        original.require("grammars")
        acceptor, written, self.unknown_words = _in_models_words(rules, original.graph_compiler)
        model, search = original.restricted_to(acceptor), original.search
        names = {label: written.get(word, word) for label, word in enumerate(acceptor.words)}
        search = replace(search, beam=_WIDER * search.beam, min_active=max(search.min_active, _LEAST_ACTIVE))
        space = replace(model.search_space, vocabulary=Vocabulary(names))
        model = replace(model, search_space=space, search=search, calibration=None, rescoring=None)
        super().__init__(model, recognizer.limits)
        self.min_fit = model.tuning.rejection.least_fit
        self._loop = None if original.units.topology == "ctc" else Recognizer(_phone_loop(original), self.limits)
        self._loop_is_graph = self._loop is not None and self._loop.model.search_space is original.search_space

    @classmethod
    def of_grammar(cls, recognizer: Recognizer, grammar: str | bytes) -> "GrammarRecognizer":
        """Restrict a recognizer by the text of an SRGS (ABNF or XML) or JSGF grammar."""
        with _refusing("the grammar"):
            return cls(recognizer, parse_grammar(grammar))

    @classmethod
    def of_phrases(cls, recognizer: Recognizer, phrases: Sequence[str]) -> "GrammarRecognizer":
        """Restrict a recognizer to exactly one of the phrases."""
        with _refusing("the phrases"):
            return cls(recognizer, phrase_rules([phrases] if isinstance(phrases, str) else phrases))

    def with_min_fit(self, min_fit: float) -> "GrammarRecognizer":
        """The same grammar with another threshold for `no_match`. With 0 the nearest sentence is always taken."""
        if not 0 <= min_fit <= 1:
            raise InvalidInput("min_fit must be from 0 to 1")
        other = copy(self)
        other.min_fit = min_fit
        return other

    def decode(
        self, emissions: Emissions, *, options: SearchOptions | None = None, hints: Sequence[str] = ()
    ) -> MatchedResult:
        """Search under the grammar, and judge whether the speech is its best sentence, begins one, or is none."""
        scores, emissions = emissions.held(len(self.model.units.names), self.limits.max_matrix_cells)
        free = self._free_path(emissions, scores)
        result = self._matched(super().decode(emissions, options=options, hints=hints), free)
        finished = not result.warns("no_final_state")
        if finished and result.fit(result.best_arcs) >= self.min_fit:
            return result
        begun = self._matched(self._beginnings.decode(emissions, options=options, hints=hints), free)
        others = tuple(notice for notice in result.warnings if notice.code != "no_final_state")
        if begun.best.words and begun.fit(begun.best_arcs) >= self.min_fit:
            partial = Notice("no_final_state", "the speech stops before a sentence of the grammar is complete")
            missed = Notice("no_match", f"{quoted(begun.best.text)} only begins a sentence of the grammar")
            return replace(begun, warnings=(*others, partial, missed))
        nearest = f"; the nearest is {quoted(result.best.text)}" if finished and result.best.words else ""
        missed = Notice("no_match", f"the speech is not a sentence of the grammar{nearest}")
        nothing = _silence(result.lattice, result.frames)
        return replace(result, lattice=nothing, excess=np.zeros(1), warnings=(*others, missed))

    @lazy
    def _beginnings(self) -> Recognizer:
        """With no final state, the search ends wherever it is best to."""
        space = self.model.search_space
        graph = space.graph._replace(finals=space.graph.finals[:0])
        return Recognizer(replace(self.model, search_space=replace(space, graph=graph)), self.limits)

    def _free_path(self, emissions: Emissions, scores: Floats) -> _FreePath:
        """Find the best explanation of the frames under no grammar. Only CTC units can come in any order."""
        best, graph = scores.max(1), np.zeros(len(scores) + 1)
        if self._loop:
            result, phonetics = self._loop.decode(emissions), self._loop.model.units.phonetics
            lattice, arcs = result.lattice, result.best_arcs
            unit, start, end = np.array(lattice.alignment(arcs), np.int64).reshape(-1, 3).T
            columns = np.repeat(phonetics.transitions["column"][unit] if phonetics else unit, end - start)
            best[: len(columns)] = scores[np.arange(len(columns)), columns]
            if self._loop_is_graph:
                so_far = np.append(0, np.cumsum(lattice.graph_cost[arcs]))
                graph = np.interp(np.arange(len(graph)), np.append(0, lattice.end_frame[arcs]), so_far)
        return _FreePath(np.append(0, -np.cumsum(np.where(best > -np.inf, best, 0), dtype=np.float64)), graph)

    def _matched(self, result: Result, free: _FreePath) -> MatchedResult:
        lattice, model = result.lattice, self.model
        acoustic, graph = (costs[lattice.end_frame] - costs[lattice.start_frame] for costs in free)
        excess = lattice.acoustic_cost - acoustic
        if self._loop:  # a large vocabulary can imitate any sound, but pays for that with unlikely words
            unlikely = np.maximum(graph - np.maximum(lattice.graph_cost, 0), 0)
            weight = _GRAPH_WEIGHT if self._loop_is_graph else _LOOP_WEIGHT
            excess = weight * (model.search.acoustic_scale * excess - unlikely)
        elif are_pieces(model.units):
            excess = _PIECE_WEIGHT * excess
        parts = result.parts()
        parts["warnings"] += unknown_notices("phrases", self.unknown_words)
        return MatchedResult(**parts, excess=excess, rejection=model.tuning.rejection)


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    """A short grammar can grow too large, so that is invalid input like any other, and not a request too large."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{what} can't be used: {error}") from None


def _in_models_words(rules: Rules, graph_compiler: GraphCompiler) -> tuple[Acceptor, dict[str, str], list[str]]:
    """Also returns how each of the model's words was first written, and the words that it can't say."""
    written: dict[str, str] = {}
    unknown: list[str] = []

    def respell(word: str) -> list[str] | None:
        if word == GARBAGE and graph_compiler.has_garbage:
            return [word]
        if (parts := sayable(word, graph_compiler.form)) is None:
            unknown.append(word)
            return None
        for part, form in parts:
            written.setdefault(form, part)
        return [form for _, form in parts]

    try:
        return determinize(expand(rules, respell)), written, unknown
    except NoSentences:
        if not unknown:
            raise
        raise InvalidInput(f"every sentence has a word that the model can't produce: {listed(unknown)}") from None


@lru_cache(maxsize=32)
def _phone_loop(model: Model) -> Model:
    """For any sequence of the model's phones. If it has no lexicon or too many contexts, its own graph stands in."""
    if model.graph_compiler.has_garbage:
        with suppress(TooLarge):
            model = model.restricted_to(Acceptor.of(("", GARBAGE), [0], [0], [1], [0], [0]))
    return replace(model, search=replace(model.search, lattice_beam=0), calibration=None)


def _silence(like: Lattice, frames: int) -> Lattice:
    columns: dict[str, Any] = dict.fromkeys(ARC_COLUMNS, np.zeros(1))
    columns.update(target=np.ones(1), last_run=np.full(1, -1))
    return replace(like, frame=np.array([0, frames], np.int32), words=("",), **columns)
