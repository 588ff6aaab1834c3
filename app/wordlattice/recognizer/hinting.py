"""From a request's hints to the automaton that favours them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Longs, offsets_of
from wordlattice.core.errors import TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_HINT_LENGTH, MAX_HINTS
from wordlattice.lm.context import NO_HINTS, WORD_GAP, Hints
from wordlattice.lm.hints import compile_hints
from wordlattice.models.model import Model

# A hinted word gets back what it costs without the hint, less _USUAL_COST, and then some for each letter: the longer
# the word, the more letters the observation model can get wrong, and the less it can be confused with other words.
_USUAL_COST, _PER_LETTER, _LEAST_REWARD = 4.0, 1.0, 1.0
_UNKNOWN_COST, _UNKNOWN_COST_PER_LETTER = 9.0, 2.0
_COST_IN_A_GRAPH, _COST_WITHOUT_LEXICON = 10.0, 6.0
_GAP = chr(WORD_GAP)
_WORD = re.compile(r"\w+(?:'\w+)*")


class Hinted(NamedTuple):
    hints: Hints
    applied: Sequence[str]
    unknown: Sequence[str]  # words that the model can't produce; their phrases are left out


class Hinter:
    def __init__(self, model: Model) -> None:
        self._units, self._language = model.units, model.language

    def compile(self, phrases: Sequence[str]) -> Hinted:
        if not phrases:
            return Hinted(NO_HINTS, (), ())
        if len(phrases) > MAX_HINTS or max(map(len, phrases)) > MAX_HINT_LENGTH:
            raise TooLarge(f"the limit is {MAX_HINTS} hints of up to {MAX_HINT_LENGTH} characters each")
        text, unknown = self._spelled_at_once(phrases), list[str]()
        if text is None:
            found = {phrase: self._words_of(phrase, unknown) for phrase in phrases}
            phrases = [phrase for phrase, words in found.items() if words]
            text = "\n".join(" ".join(found[phrase]) for phrase in phrases)
        if not phrases:
            return Hinted(NO_HINTS, (), list(dict.fromkeys(unknown)))
        build = self._by_letters if self._language.vocabulary.spelled_label else self._by_labels
        return Hinted(build(text), phrases, list(dict.fromkeys(unknown)))

    def _spelled_at_once(self, phrases: Sequence[str]) -> str | None:
        """A line of spelled words for each phrase, if they need no more than a change of case. Most lists don't."""
        text = "\n".join(phrases)
        spaced = f" {text} ".replace("\n", " ")
        if not self._language.open_vocabulary or "  " in spaced or text.count("\n") >= len(phrases):
            return None
        cased = self._units.spell(spaced.replace(" ", ""))
        if cased is None or self._has_both_cases:
            return None
        return text.upper() if cased.isupper() else text.lower()

    @lazy
    def _has_both_cases(self) -> bool:
        return any(map(str.isupper, self._units.alphabet)) and any(map(str.islower, self._units.alphabet))

    def _words_of(self, phrase: str, unknown: list[str]) -> list[str]:
        """The phrase in words that the model has. A word may lose its accents and punctuation, or split at hyphens."""
        words, missing = [], len(unknown)
        for written in unicodedata.normalize("NFC", phrase).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split():
            plain = "".join(c for c in unicodedata.normalize("NFKD", written) if not unicodedata.combining(c))
            for parts in ([written], _WORD.findall(written), _WORD.findall(plain)):
                found = list(filter(None, map(self._lookup, parts)))
                if len(found) == len(parts):
                    words += found
                    break
            else:
                unknown.append(written)
        return words if len(unknown) == missing else []

    def _lookup(self, word: str) -> str | None:
        language = self._language
        if not language.vocabulary.spelled_label:
            return word if word in self._labels else word.casefold() if word.casefold() in self._labels else None
        spelling = self._units.spell(word)
        return spelling if language.open_vocabulary or spelling in language.unigram_costs else None

    @lazy
    def _labels(self) -> dict[str, int]:
        """A prebuilt graph's words, as they are written and with their case folded."""
        names = self._language.vocabulary.names
        assert isinstance(names, Mapping)
        return {name.casefold(): label for label, name in names.items()} | {
            name: label for label, name in names.items()
        }

    def _by_labels(self, text: str) -> Hints:
        words = text.replace("\n", " ").split(" ")
        offsets = offsets_of([line.count(" ") + 1 for line in text.split("\n")])
        rewards = _rewards(np.array(_COST_IN_A_GRAPH), np.array(list(map(len, words))), offsets[:-1])
        return compile_hints(np.array([self._labels[word] for word in words], np.int32), offsets, rewards)

    def _by_letters(self, text: str) -> Hints:
        padded = _GAP + text.replace(" ", _GAP).replace("\n", 2 * _GAP) + _GAP
        symbols = np.frombuffer(padded.encode("utf-32-le"), np.int32)
        gaps = np.flatnonzero(symbols == WORD_GAP)
        lengths = np.diff(gaps) - 1
        breaks = np.flatnonzero(lengths == 0)  # two gaps in a row end one phrase and begin the next
        lengths, costs = lengths[lengths > 0], np.array(_COST_WITHOUT_LEXICON)
        if known := self._language.unigram_costs:
            listed = np.fromiter(
                map(known.get, text.replace("\n", " ").split(" "), repeat(np.inf)), float, len(lengths)
            )
            costs = np.minimum(listed, _UNKNOWN_COST + _UNKNOWN_COST_PER_LETTER * lengths)
        rewards = _rewards(costs, lengths, np.concatenate(([0], breaks - np.arange(len(breaks)))))
        offsets = np.concatenate(([0], gaps[breaks + 1], [len(symbols)]))
        return compile_hints(symbols, offsets, rewards, self._units.letters)


def _rewards(costs: Doubles, lengths: Longs, first_words: Longs) -> Doubles:
    """Each phrase's reward, from its words' costs and lengths."""
    return np.add.reduceat(np.maximum(costs - _USUAL_COST + _PER_LETTER * lengths, _LEAST_REWARD), first_words)
