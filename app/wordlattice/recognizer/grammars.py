"""`GrammarRecognizer`: a model that recognises only a grammar's sentences, or only some phrases."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from wordlattice.core.arrays import Doubles, Floats
from wordlattice.core.errors import InvalidInput, Notice, TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.text import shown
from wordlattice.grammar.acceptor import GARBAGE, Acceptor, NoSentences
from wordlattice.grammar.expanding import expand
from wordlattice.grammar.merging import merge_paths
from wordlattice.grammar.reading import parse_grammar
from wordlattice.grammar.rules import Rules, phrase_rules
from wordlattice.lattice.lattice import ARC_COLUMNS, Lattice
from wordlattice.lattice.words import Vocabulary
from wordlattice.models.wording import Wording, wording_of
from wordlattice.recognizer.matching import LEAST_FIT, MatchedResult
from wordlattice.recognizer.recognizer import Observed, Recognizer
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.sayable import listed, sayable, unknown_notices
from wordlattice.search.options import SearchOptions

_WIDER = 2.5  # under a grammar the right path has to survive costs that a free search would step around
_LEAST_ACTIVE = 200


class GrammarRecognizer(Recognizer):
    """Speech that is none of its sentences gives no words, and the warning `no_match`."""

    def __init__(self, recognizer: Recognizer, rules: Rules) -> None:
        original = recognizer.model
        if (wording := wording_of(original)) is None:
            raise InvalidInput(
                f"model {original.name!r} has no lexicon and its units don't spell, so it can't take a grammar"
            )
        acceptor, written, self.unknown_words = _in_models_words(rules, wording)
        model, search = wording.model(acceptor), original.search
        names = {label: written.get(word, word) for label, word in enumerate(acceptor.words)}
        search = replace(search, beam=_WIDER * search.beam, min_active=max(search.min_active, _LEAST_ACTIVE))
        language = replace(model.language, vocabulary=Vocabulary(names))
        super().__init__(replace(model, language=language, search=search, calibration=None), recognizer.limits)
        self._loop = None if original.units.blank is not None else _phone_loop(recognizer)

    @classmethod
    def of_grammar(cls, recognizer: Recognizer, grammar: str | bytes) -> "GrammarRecognizer":
        """From the text of an SRGS (ABNF or XML) or JSGF grammar."""
        try:
            return cls(recognizer, parse_grammar(grammar))
        except InvalidInput as error:
            raise type(error)(f"the grammar can't be used: {error}") from None

    @classmethod
    def of_phrases(cls, recognizer: Recognizer, phrases: Sequence[str]) -> "GrammarRecognizer":
        """For exactly one of the phrases."""
        return cls(recognizer, phrase_rules([phrases] if isinstance(phrases, str) else phrases))

    def decode(
        self, observed: Observed, *, options: SearchOptions | None = None, hints: Sequence[str] = ()
    ) -> MatchedResult:
        observed = replace(observed, blocks=[scores := self._whole(observed)])
        free = self._free_costs(observed, scores)
        result = self._matched(super().decode(observed, options=options, hints=hints), free)
        if _finished(result) and result.fit(result.best_arcs) >= LEAST_FIT:
            return result
        begun = self._matched(self._beginnings.decode(observed, options=options, hints=hints), free)
        others = tuple(notice for notice in result.warnings if notice.code != "no_final_state")
        if begun.best.words and begun.fit(begun.best_arcs) >= LEAST_FIT:
            partial = Notice("no_final_state", "the speech stops before a sentence of the grammar is complete")
            missed = Notice("no_match", f"{shown(begun.best.text)} only begins a sentence of the grammar")
            return replace(begun, warnings=(*others, partial, missed))
        nearest = f"; the nearest is {shown(result.best.text)}" if _finished(result) and result.best.words else ""
        missed = Notice("no_match", f"the speech is not a sentence of the grammar{nearest}")
        nothing = _silence(result.lattice, result.frames)
        return replace(result, lattice=nothing, excess=np.zeros(1), warnings=(*others, missed))

    @lazy
    def _beginnings(self) -> Recognizer:
        """With no final state, the search ends wherever it is best to."""
        language = self.model.language
        graph = language.graph._replace(finals=language.graph.finals[:0])
        return Recognizer(replace(self.model, language=replace(language, graph=graph)), self.limits)

    def _whole(self, observed: Observed) -> Floats:
        """The scores are searched more than once."""
        blocks, cells = [], 0
        for block in observed.blocks:
            blocks.append(block)
            if (cells := cells + block.size) > self.limits.max_matrix_cells:
                raise TooLarge(f"with a grammar, frames times units may be at most {self.limits.max_matrix_cells}")
        return (
            blocks[0]
            if len(blocks) == 1
            else np.concatenate([np.empty((0, len(self.model.units.names)), "f4"), *blocks])
        )

    def _free_costs(self, observed: Observed, scores: Floats) -> Doubles:
        """[frames read] The acoustic cost so far under no grammar. Only CTC units can come in any order."""
        best = scores.max(1)
        if self._loop:
            result, phonetics = self._loop.decode(observed), self._loop.model.units.phonetics
            unit, start, end = np.array(result.lattice.alignment(result.best_arcs), np.int64).reshape(-1, 3).T
            columns = np.repeat(phonetics.transitions["column"][unit] if phonetics else unit, end - start)
            best[: len(columns)] = scores[np.arange(len(columns)), columns]
        return np.append(0, -np.cumsum(np.where(best > -np.inf, best, 0), dtype=np.float64))

    def _matched(self, result: Result, free: Doubles) -> MatchedResult:
        lattice, scale = result.lattice, self.model.search.acoustic_scale if self._loop else 1.0
        excess = scale * (lattice.acoustic_cost - (free[lattice.end_frame] - free[lattice.start_frame]))
        parts = {field.name: getattr(result, field.name) for field in fields(result)}
        parts["warnings"] += unknown_notices("phrases", self.unknown_words)
        return MatchedResult(**parts, excess=excess)


def warm_up_grammars(recognizer: Recognizer) -> None:
    """Read the lexicon, and compile or load every kernel, so that no request waits for that."""
    with suppress(InvalidInput):  # the model takes no grammars
        words = recognizer.model.language.vocabulary.names
        some = list(islice(words.values() if isinstance(words, Mapping) else words, 20))
        restricted = GrammarRecognizer.of_phrases(recognizer, [GARBAGE, "-", *some])
        restricted.decode_scores(np.zeros((3, len(recognizer.model.units.names))), kind="logits", hints=some).nbest(2)


def _in_models_words(rules: Rules, wording: Wording) -> tuple[Acceptor, dict[str, str], list[str]]:
    """Also returns how each of the model's words was first written, and the words that it can't say."""
    written: dict[str, str] = {}
    unknown: list[str] = []

    def respell(word: str) -> list[str] | None:
        if (parts := [(word, word)] if word == GARBAGE else sayable(word, wording.form)) is None:
            unknown.append(word)
            return None
        for part, form in parts:
            written.setdefault(form, part)
        return [form for _, form in parts]

    try:
        return merge_paths(expand(rules, respell)), written, unknown
    except NoSentences:
        if not unknown:
            raise
        raise InvalidInput(f"every sentence has a word that the model can't produce: {listed(unknown)}") from None


@lru_cache(maxsize=32)
def _phone_loop(recognizer: Recognizer) -> Recognizer:
    """For any sequence of the model's phones. If that is too large, its own graph stands in."""
    model, wording = recognizer.model, wording_of(recognizer.model)
    assert wording is not None
    with suppress(InvalidInput):
        model = wording.model(Acceptor.of(("", GARBAGE), [0], [0], [1], [0], [0]))
    return Recognizer(replace(model, search=replace(model.search, lattice_beam=0), calibration=None), recognizer.limits)


def _finished(result: MatchedResult) -> bool:
    return all(notice.code != "no_final_state" for notice in result.warnings)


def _silence(like: Lattice, frames: int) -> Lattice:
    columns: dict[str, Any] = dict.fromkeys(ARC_COLUMNS, np.zeros(1)) | {
        "target": np.ones(1),
        "last_run": np.full(1, -1),
    }
    return replace(like, frame=np.array([0, frames], np.int32), words=("",), **columns)
