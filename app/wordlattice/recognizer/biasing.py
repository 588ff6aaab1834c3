"""From a request's hints to the automaton that favours them."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Longs, offsets_of
from wordlattice.core.errors import TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_HINT_LENGTH, MAX_HINTS
from wordlattice.lm.biasing import compile_hints
from wordlattice.lm.on_the_fly import NO_HINTS, WORD_GAP, BiasingFsa
from wordlattice.lm.unigrams import gapped
from wordlattice.models.model import Model
from wordlattice.text.normalize import sayable

_LISTS_REMEMBERED, _LONGEST_REMEMBERED = 16, 100_000  # clients tend to send the same list with every request


class CompiledHints(NamedTuple):
    """A request's hints as an automaton, with what was left out of it."""

    hints: BiasingFsa
    applied: Sequence[str]
    unknown: Sequence[str]  # words that the model can't produce; their phrases are left out


def check_hints(phrases: Sequence[str]) -> None:
    """Raise `TooLarge` for too many hints, or too long a one."""
    if len(phrases) > MAX_HINTS or max(map(len, phrases), default=0) > MAX_HINT_LENGTH:
        raise TooLarge(f"the limit is {MAX_HINTS} hints of up to {MAX_HINT_LENGTH} characters each")


class HintCompiler:
    """Compiles hints for one model, and remembers the last few lists."""

    def __init__(self, model: Model) -> None:
        self._units, self._space = model.units, model.search_space
        self._tuning = model.tuning.hints
        self._remembered = lru_cache(_LISTS_REMEMBERED)(self._compile)

    def compile(self, phrases: Sequence[str]) -> CompiledHints:
        """Compile phrases into the automaton that favours them."""
        if not phrases:
            return CompiledHints(NO_HINTS, (), ())
        if isinstance(phrases, str):
            phrases = [phrases]
        check_hints(phrases)
        text = "\n".join(phrases)
        if text.count("\n") >= len(phrases):
            text = "\n".join(phrase.replace("\n", " ") for phrase in phrases)
        hints, applied, unknown = (self._remembered if len(text) <= _LONGEST_REMEMBERED else self._compile)(text)
        return CompiledHints(hints, phrases if applied is None else [phrases[line] for line in applied], unknown)

    def _compile(self, text: str) -> tuple[BiasingFsa, list[int] | None, list[str]]:
        """From a phrase on each line. Also returns which lines were used (None for all), and the unknown words."""
        if self._recase and self._is_spelled(cased := self._recase(text)):  # most lists need no more than this
            return self._by_letters(cased), None, []
        unknown: list[str] = []
        lines = [" ".join(self._words_of(line, unknown)) for line in text.split("\n")]
        applied = [number for number, line in enumerate(lines) if line]
        build = self._by_letters if self._space.vocabulary.spelled_label else self._by_labels
        return build("\n".join(filter(None, lines))) if applied else NO_HINTS, applied, list(dict.fromkeys(unknown))

    @lazy
    def _recase(self) -> Callable[[str], str] | None:
        """How to bring any word to the units' letter case, if the model spells every word and in one case."""
        letters = "".join(self._units.alphabet)
        cases = (case for case in (str.upper, str.lower) if case(letters) == letters)
        return next(cases, None) if self._space.open_vocabulary else None

    @lazy
    def _is_spelled(self) -> Callable[[str], object]:
        word = f"[{re.escape(''.join(sorted(self._units.alphabet - {' '})))}]++"
        return re.compile(f"(?:{word}[ \n])*+{word}").fullmatch

    def _words_of(self, phrase: str, unknown: list[str]) -> list[str]:
        """The phrase in words that the model has; none if it lacks one."""
        words, missing = [], len(unknown)
        for written in phrase.split():
            if (parts := sayable(written, self._lookup)) is None:
                unknown.append(written)
            words += [found for _, found in parts or ()]
        return words if len(unknown) == missing else []

    def _lookup(self, word: str) -> str | None:
        space = self._space
        if not space.vocabulary.spelled_label:
            return space.vocabulary.find(word)
        spelling = self._units.spell(word)
        if spelling and not space.open_vocabulary and space.unigrams:
            return spelling if space.unigrams.costs(gapped(spelling))[0] < np.inf else None
        return spelling

    def _by_labels(self, text: str) -> BiasingFsa:
        words = text.replace("\n", " ").split(" ")
        offsets = offsets_of([line.count(" ") + 1 for line in text.split("\n")])
        rewards = self._rewards(np.array(self._tuning.cost_in_a_graph), np.array(list(map(len, words))), offsets[:-1])
        return compile_hints(
            np.array([self._space.vocabulary.labels[word] for word in words], np.int32), offsets, rewards
        )

    def _by_letters(self, text: str) -> BiasingFsa:
        symbols = gapped(text)
        gaps = np.flatnonzero(symbols == WORD_GAP)
        lengths = np.diff(gaps) - 1
        breaks = np.flatnonzero(lengths == 0)  # two gaps in a row end one phrase and begin the next
        lengths, costs = lengths[lengths > 0], np.array(self._tuning.cost_without_lexicon)
        if unigrams := self._space.unigrams:
            costs = np.minimum(
                unigrams.costs(symbols), self._tuning.unknown_cost + self._tuning.unknown_cost_per_letter * lengths
            )
        rewards = self._rewards(costs, lengths, np.concatenate(([0], breaks - np.arange(len(breaks)))))
        offsets = np.concatenate(([0], gaps[breaks + 1], [len(symbols)]))
        return compile_hints(symbols, offsets, rewards, self._units.letters)

    def _rewards(self, costs: Doubles, lengths: Longs, first_words: Longs) -> Doubles:
        """Each phrase's reward, from its words' costs and lengths."""
        return np.add.reduceat(
            np.maximum(costs - self._tuning.usual_cost + self._tuning.per_letter * lengths, self._tuning.least),
            first_words,
        )
