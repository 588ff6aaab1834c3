"""From number words back to digits, in any language that `Numbers` can say.

The names of small numbers and of the powers of ten come from the language's own rules. Arithmetic over them proposes
digits, which are kept only if `Numbers.say` gives the same words for them. So no language needs a parser of its own.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from wordlattice.text.english import ordinal_digits
from wordlattice.text.normalize import caseless, unaccented
from wordlattice.text.numbers import Numbers, is_year

_MOST_WORDS, _LONGEST_NAME = 20, 40
_MULTIPLIERS = (10**2, 10**3, 10**4, 10**6, 10**8, 10**9, 10**12)
_LONGEST_LINK = 3  # letters, as in "and" and "und"
_POINT = -1


class Digits(NamedTuple):
    """Some words from the start of a text, as digits."""

    words: int
    text: str
    is_value: bool  # whether its other readings mean the same; "ten thirty" is 1030, but no thousand


class _Name(NamedTuple):
    value: int
    ordinal: bool = False


def _squashed(text: str) -> str:
    return re.sub(r"[\s\-\xad]", "", unaccented(caseless(text)))


class SpokenNumbers:
    """Reads number words in one language."""

    def __init__(self, numbers: Numbers) -> None:
        self._numbers, self._names = numbers, dict[str, _Name]()
        for value in (*range(100), *range(200, 1000, 100)):
            self._add(numbers.cardinals(value), _Name(value))
        for value in _MULTIPLIERS:
            if names := [name for count in (2, 5) for name in self._rests(count * value, count)]:
                self._add([*names, *(self._rests(value, 1) or numbers.cardinals(value))], _Name(value))
        for value in (100, 1000):  # such as "cem" and "cento", which take no "one" before them
            names = [name.split()[0] for name in (*numbers.cardinals(value), *numbers.cardinals(value + 1))]
            self._add([name for name in names if len(self._parse([_squashed(name)])) < 2], _Name(value))
        for value in range(10, 20):  # Chinese says "one ten" only after a hundred
            self._add(self._rests(100 + value, 100), _Name(value))
        for value in (*range(1, 100), 100, 1000):
            self._add([name.removeprefix("one ") for name in numbers.ordinals(value)], _Name(value, True))
        fives = tuple(map(_squashed, numbers.cardinals(5)))
        points = [rest.removesuffix(five) for rest in self._rests("3.5", 3) for five in fives if rest.endswith(five)]
        self._add(points, _Name(_POINT))
        if numbers.english:
            self._add(["oh"], _Name(0))
        self._may_begin = lru_cache(1 << 16)(self._begins_a_name)

    def read(self, words: Sequence[str]) -> list[Digits]:
        """The longest run of `words` from the first that is a number, and the longest that is a single value."""
        if not words or not self._may_begin(words[0]):
            return []
        texts: list[str] = []
        for word in words[:_MOST_WORDS]:
            texts.append(text := _squashed(word))
            if not text.isalpha() and any(map(str.isdecimal, text)):
                texts.pop()
                break
            if len(text) > _LONGEST_LINK and not self._parse([re.sub("ies$", "y", text)]):
                break
        found: list[Digits] = []
        for count in range(len(texts), 0, -1):
            said = "".join(texts[:count])
            for text, is_value in self._proposals(texts[:count]):
                if (is_value or not found or found[0].words == count) and any(
                    _squashed(way) == said for way in self._numbers.say(text)
                ):
                    found.append(Digits(count, text, is_value))
            if any(digits.is_value for digits in found):
                break
        return found

    def _begins_a_name(self, word: str) -> bool:
        text = _squashed(word)
        return len(text) == 1 or any(text.startswith(name) or name.startswith(text) for name in self._names)

    def _add(self, names: Sequence[str], meaning: _Name) -> None:
        for name in filter(None, map(_squashed, names)):
            self._names.setdefault(name, meaning)

    def _rests(self, number: int | str, first: int) -> list[str]:
        """What follows the name of `first` in the names of a number, unless it ends in a known multiplier."""
        starts = list(map(_squashed, self._numbers.cardinals(first)))
        names = list(map(_squashed, self._numbers.cardinals(number)))
        rests = [name.removeprefix(max(filter(name.startswith, starts), key=len, default=name)) for name in names]
        smaller = tuple(name for name, meaning in self._names.items() if meaning.value in _MULTIPLIERS)
        return [rest for rest in rests if rest and not rest.endswith(smaller)]

    def _parse(self, words: Sequence[str]) -> list[_Name]:
        """The names in some words, longest first. Other letters are skipped. A name crosses only whole words."""
        text, ends = "".join(words), list(accumulate(map(len, words)))
        names, at = list[_Name](), 0
        while at < len(text):
            word_end = next(end for end in ends if end > at)
            stops = [end for end in reversed(ends) if word_end < end <= at + _LONGEST_NAME]
            stops += range(min(word_end, at + _LONGEST_NAME), at, -1)
            if stop := next((stop for stop in stops if text[at:stop] in self._names), 0):
                names.append(self._names[text[at:stop]])
            at = stop or at + 1
        return names

    def _proposals(self, words: Sequence[str]) -> Iterator[tuple[str, bool]]:
        decade = self._numbers.english and words[-1].endswith("ties")
        names = self._parse([*words[:-1], words[-1][:-3] + "y"] if decade else words)
        values = [name.value for name in names]
        if _POINT in values:
            whole, fraction = _groups(values[: (at := values.index(_POINT))]), values[at + 1 :]
            if len(whole) <= 1 and fraction and 0 <= min(fraction) <= max(fraction) < 100:
                yield f"{sum(whole)}.{''.join(map(str, _groups(fraction)))}", True
        elif groups := _groups(values):
            digits = "".join(map(str, groups))
            if names[-1].ordinal and len(groups) == 1:
                yield ordinal_digits(groups[0]) if self._numbers.english else f"{digits}\xba", True
            elif not names[-1].ordinal:
                yield digits + "s" if decade else digits, len(groups) == 1 or (is_year(digits) and groups[0] > 12)
                if len(groups) > 1 and groups[0] <= 24 and re.fullmatch(rf"{groups[0]}[0-5]\d", digits):
                    yield f"{groups[0]}:{digits[-2:]}", False


def _groups(values: Sequence[int]) -> list[int]:
    """Add and multiply the values of names. A new number begins where one can't go on, as in "nineteen eighty"."""
    groups: list[list[int]] = []
    for value in values:
        terms = groups[-1] if groups else []
        if terms and value in _MULTIPLIERS:
            count = sum(term for term in terms if term < value)
            terms[:] = [*(term for term in terms if term >= value), max(count, 1) * value]
        elif terms and value and terms[-1] > 10 and terms[-1] % 10 ** len(str(value)) == 0:
            terms.append(value)
        elif value or not terms or terms[-1] % 100 or not terms[-1]:  # Chinese names the zero in 503
            groups.append([value])
    return list(map(sum, groups))
