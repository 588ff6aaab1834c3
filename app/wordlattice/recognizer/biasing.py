"""From a request's hints to the automaton that favours them, and back from a path to the hints in it."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, offsets_of, readonly
from wordlattice.core.errors import TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_HINT_LENGTH, MAX_HINTS
from wordlattice.lm.biasing import compile_hints
from wordlattice.lm.on_the_fly import NO_HINTS, WORD_GAP, BiasingFsa
from wordlattice.lm.unigrams import gapped
from wordlattice.models.model import Model
from wordlattice.text.normalize import caseless, sayable
from wordlattice.text.scripts import is_unspaced
from wordlattice.units.units import INITIAL, SEPARATOR

_LISTS_REMEMBERED, _LONGEST_REMEMBERED = 16, 100_000  # clients tend to send the same list with every request
_FEW_HINTS = 100
_KEPT_MARKS = "'#%&@"  # Unicode calls them punctuation, but they are part of what is said
_SPARE_SPACES = re.compile(r" (?= |$)|^ +", re.MULTILINE)


class HeardHint(NamedTuple):
    """A hint as the user gave it, and the words of a path that it matches: from `first` up to `end`."""

    hint: str
    first: int
    end: int


@dataclass(frozen=True, eq=False)
class CompiledHints:
    """A request's hints as an automaton, with what was left out of it."""

    hints: BiasingFsa = NO_HINTS
    applied: Sequence[str] = ()
    unknown: Sequence[str] = ()  # words that the model can't produce; their phrases are left out
    spelled: str = ""  # a line for each applied hint, in the model's words

    def heard(self, words: Sequence[str]) -> list[HeardHint]:
        """Find the hints in a path's words, whatever their case and punctuation: in order, and the longest first."""
        if not self.applied:
            return []
        parts = [(part, at) for at, word in enumerate(words) for part in _matched_form(caseless(word)).split()]
        texts, found = [part for part, _ in parts], []
        for start, (text, first) in enumerate(parts):
            for hint, line in self._by_first_part.get(text, ()):
                if texts[start : start + len(wanted := line.split())] == wanted:
                    found.append(HeardHint(hint, first, parts[start + len(wanted) - 1][1] + 1))
        return sorted(dict.fromkeys(found), key=lambda heard: (heard.first, -heard.end))

    @lazy
    def _by_first_part(self) -> dict[str, list[tuple[str, str]]]:
        index: dict[str, list[tuple[str, str]]] = {}
        for hint, line in zip(self.applied, _matched_form(caseless(self.spelled)).split("\n"), strict=True):
            index.setdefault(line.lstrip().partition(" ")[0], []).append((hint, line))
        return index


@lru_cache(1 << 14)
def _matched_letter(character: str) -> str:
    character = character.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if unicodedata.category(character)[0] == "P" and character not in _KEPT_MARKS:
        return " "
    return f" {character} " if is_unspaced(character) else caseless(character)


def _matched_form(text: str) -> str:
    """Text as hints match it: caseless, with spaces for punctuation and around each letter of an unspaced script."""
    return text.translate({ord(character): _matched_letter(character) for character in set(text)})


def check_hints(phrases: Sequence[str]) -> None:
    """Raise `TooLarge` for too many hints, or too long a one."""
    if len(phrases) > MAX_HINTS or max(map(len, phrases), default=0) > MAX_HINT_LENGTH:
        raise TooLarge(f"the limit is {MAX_HINTS} hints of up to {MAX_HINT_LENGTH} characters each")


class HintCompiler:
    """Compiles hints for one model, and remembers the last few lists."""

    def __init__(self, model: Model) -> None:
        self._units, self._space = model.units, model.search_space
        self._tuning = model.tuning.hints
        self._per_letter = self._tuning.per_letter_under(model.search.scales)
        self._remembered = lru_cache(_LISTS_REMEMBERED)(self._compile)

    def compile(self, phrases: Sequence[str], weight: float = 1.0) -> CompiledHints:
        """Compile phrases into the automaton that favours them. `weight` multiplies their rewards."""
        if not phrases:
            return CompiledHints()
        if isinstance(phrases, str):
            phrases = [phrases]
        check_hints(phrases)
        remembered = sum(map(len, phrases)) <= _LONGEST_REMEMBERED
        return (self._remembered if remembered else self._compile)(tuple(phrases), weight)

    def _compile(self, phrases: Sequence[str], weight: float) -> CompiledHints:
        text = "\n".join(phrases)
        if self._recase and text.count("\n") < len(phrases) and self._is_spelled(cased := self._recase(text)):
            return CompiledHints(self._by_letters(cased, weight), phrases, (), self._units.text(cased))
        unknown: list[str] = []
        lines = [" ".join(self._words_of(phrase, unknown)) for phrase in phrases]
        applied = [phrase for phrase, line in zip(phrases, lines, strict=True) if line]
        build = self._by_letters if self._space.vocabulary.spelled_label else self._by_labels
        text = "\n".join(filter(None, lines))
        hints = build(text, weight) if applied else NO_HINTS
        return CompiledHints(hints, applied, list(dict.fromkeys(unknown)), self._units.text(text))

    @lazy
    def _recase(self) -> Callable[[str], str] | None:
        """How to bring any word to a letter case that the units have, if the model spells every word."""
        alphabet, letters = self._units.alphabet, "".join(self._units.alphabet)
        cases = (case for case in (str.lower, str.upper) if alphabet.issuperset(case(letters)))
        return next(cases, None) if self._space.open_vocabulary else None

    @lazy
    def _is_spelled(self) -> Callable[[str], object]:
        letters = sorted(letter for letter in self._units.alphabet if _matched_letter(letter).strip())
        word = f"[{re.escape(''.join(letters))}]++" if letters else "(?!)"
        return re.compile(f"(?:{word}[ \n])*+{word}").fullmatch

    @lazy
    def _letters(self) -> Ints:
        """[unit, position] What each unit spells as hints match it, with a WORD_GAP where it parts two words."""
        units, gap = self._units, chr(WORD_GAP)
        opens, closes = np.isin(units.roles, (INITIAL, SEPARATOR)).tolist(), units.closes.tolist()
        texts = _matched_form("\n".join(units.spellings)).replace(" ", gap).split("\n")
        rows = np.array([gap * o + text + gap * c for o, text, c in zip(opens, texts, closes, strict=True)], str)
        return readonly(rows.view(np.int32).reshape(len(texts), -1))

    def _words_of(self, phrase: str, unknown: list[str]) -> list[str]:
        """The phrase in words that the model has; none if it lacks one, or has only punctuation."""
        words, missing = [], len(unknown)
        for written in phrase.split():
            if (parts := sayable(written, self._lookup)) is None:
                unknown.append(written)
            words += [found for _, found in parts or ()]
        said = not self._space.vocabulary.spelled_label or _matched_form("".join(words)).strip()
        return words if said and len(unknown) == missing else []

    def _lookup(self, word: str) -> str | None:
        space = self._space
        if not space.vocabulary.spelled_label:
            return space.vocabulary.find(word)
        spelling = self._units.spell(word)
        if spelling and not space.open_vocabulary and space.unigrams:
            return spelling if space.unigrams.costs(gapped(spelling.lower()))[0] < np.inf else None
        return spelling

    def _by_labels(self, text: str, weight: float) -> BiasingFsa:
        words, labels = text.replace("\n", " ").split(" "), self._space.vocabulary.labels
        offsets = offsets_of([line.count(" ") + 1 for line in text.split("\n")])
        costs, lengths = np.full(len(words), self._tuning.cost_in_a_graph), np.array(list(map(len, words)))
        rewards = weight * self._phrase_rewards(costs, lengths, offsets[:-1])
        symbols = np.array([labels[word] for word in words], np.int32)
        return compile_hints(symbols, offsets, rewards, rewards / np.diff(offsets))

    def _by_letters(self, text: str, weight: float) -> BiasingFsa:
        symbols, tuning = gapped(text.lower()), self._tuning
        lengths = np.diff(np.flatnonzero(symbols == WORD_GAP)) - 1
        breaks = np.flatnonzero(lengths == 0)  # two gaps in a row end one phrase and begin the next
        lengths, firsts = lengths[lengths > 0], np.append(0, breaks - np.arange(len(breaks)))
        costs = np.full(len(lengths), tuning.cost_without_lexicon)
        if unigrams := self._space.unigrams:
            costs = np.minimum(unigrams.costs(symbols), tuning.unknown_cost + tuning.unknown_cost_per_letter * lengths)
        rewards = self._phrase_rewards(costs, lengths, firsts)
        rates = np.maximum.reduceat(self._word_rewards(costs, lengths) / (lengths + 1), firsts)
        symbols = gapped(_SPARE_SPACES.sub("", _matched_form(text)))
        starts = 1 + np.flatnonzero((symbols[:-1] == WORD_GAP) & (symbols[1:] == WORD_GAP))
        offsets = np.concatenate(([0], starts, [len(symbols)]))
        return compile_hints(symbols, offsets, weight * rewards, weight * rates, self._letters)

    def _word_rewards(self, costs: Doubles, lengths: Longs) -> Doubles:
        """What each word would earn as a hint by itself, from its cost without the hint and its length."""
        tuning = self._tuning
        allowance = self._per_letter * np.minimum(lengths, tuning.most_letters)
        return np.maximum(np.minimum(costs, tuning.most_cost) - tuning.usual_cost + allowance, tuning.least)

    def _phrase_rewards(self, costs: Doubles, lengths: Longs, firsts: Longs) -> Doubles:
        """Each phrase's reward: that of its dearest word, and a bounded sum for how rare the others are.

        The sum of its words' rewards would let those that were clearly said pay for one that wasn't. In a long
        list, each hint is less likely to be said, and earns less.
        """
        rewards, rarity = self._word_rewards(costs, lengths), np.maximum(costs - self._tuning.rare_cost, 0)
        others = np.add.reduceat(rarity, firsts) - np.maximum.reduceat(rarity, firsts)
        crowding = self._tuning.per_tenfold * max(0.0, np.log10(len(firsts) / _FEW_HINTS))
        total = np.maximum.reduceat(rewards, firsts) + np.minimum(others, self._tuning.most_for_others)
        return np.maximum(total - crowding, self._tuning.least)
