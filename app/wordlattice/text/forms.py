"""The normaliser: the other ways in which the same words are written or said, with no model at hand.

It works in two steps. Runs of words are read as one written token, as "two hundred fifty dollars" is $250. Each token
is then written and said in all its ways, by the `Verbalizer` that alignment uses.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from wordlattice.text.english import ABBREVIATIONS, FRACTIONS, MONTHS, SCALES, UNITS, ordinal_digits
from wordlattice.text.normalize import bare_word, unaccented, word_parts
from wordlattice.text.numbers import MONEY, NUMBER, Numbers
from wordlattice.text.scripts import has_unspaced
from wordlattice.text.spoken_numbers import Digits, SpokenNumbers
from wordlattice.text.verbalize import Verbalizer

Words = tuple[str, ...]
_AMOUNT = re.compile(r"([$\u20ac\xa3]?)((?:[1-9]\d{0,2}(?:,\d{3}){1,4}|0|[1-9]\d{0,14})(?:\.\d{1,6})?)([%\u20ac]?)")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)|(\d\d?)[/.](\d\d?)[/.](\d{4})")
_DIGITS_OR_LETTERS = re.compile(rf"{NUMBER}%?|[^\W\d_]+(?:'[^\W\d_]+)*")
_MAY_HOLD_INITIALS = re.compile(r"[a-z]{1,3}(&[a-z]{1,3}|\d+[a-z]{0,2})")  # as in AT&T and FY2021
_LONGEST_WORD, _MOST_INITIALS = 40, 7
_SIGN_OF: dict[Words, str] = {
    **{(unit + end,): sign for sign, (unit, _) in MONEY.items() for end in ("", "s")},
    **{tuple(name.split()): "%" for name in ("percent", "per cent", "%")},
    ("\u20ac",): "\u20ac",
}
_SHORT_FOR = {tuple(way.split()): short for short, ways in (ABBREVIATIONS | FRACTIONS).items() for way in ways}
del _SHORT_FOR["half",], _SHORT_FOR["misses",], _SHORT_FOR["miss",]  # these are mostly other words


class Variant(NamedTuple):
    """Another form of the words from `start` up to `end`."""

    start: int
    end: int
    words: Words
    sure: bool  # False for a guess, as "the rapist" is for "therapist"


class Form(NamedTuple):
    """One way to write or say a whole phrase."""

    words: Words
    sure: bool


@lru_cache(64)
def normalizer(language: str = "en") -> "Normalizer":
    """The shared normaliser of a language, by a tag such as `en` or `fr-CH`."""
    return Normalizer(language)


class Normalizer:
    """Finds the alternative forms of words. They come without letter case and the punctuation around them."""

    def __init__(self, language: str) -> None:
        self._numbers = Numbers(language, loose=False)
        self._spoken_numbers = SpokenNumbers(self._numbers)
        self._verbalizer = Verbalizer(bare_word, self._numbers, capitals_matter=True)
        self._ways = lru_cache(1 << 14)(self._ways_of)

    def forms(
        self, words: Sequence[str], present: Callable[[list[str]], Collection[str]] | None = None, most: int = 32
    ) -> list[Form]:
        """At most `most` forms of a phrase: first as it is, then those that change the least.

        `present` is asked once which of some words a vocabulary has. Other forms than the first keep to those.
        """
        plain = tuple(map(bare_word, words))
        variants = self.variants(words) + [Variant(at, at + 1, (word,), True) for at, word in enumerate(plain)]
        if present:
            known = set(present(sorted({word for variant in variants for word in variant.words})))
            variants = [variant for variant in variants if known.issuperset(variant.words)]
        reached: list[dict[Words, tuple[bool, int]]] = [{(): (False, 0)}, *({} for _ in words)]  # guessed, changes
        for start, end, other, sure in sorted(variants, key=lambda variant: variant.start):
            if len(reached[start]) > most:
                reached[start] = dict(sorted(reached[start].items(), key=lambda item: item[1])[:most])
            for form, (guessed, changes) in reached[start].items():
                cost = (guessed or not sure, changes + (other != plain[start:end]))
                reached[end][form + other] = min(cost, reached[end].get(form + other, cost))
        ranked = sorted(({plain: (False, 0)} | reached[-1]).items(), key=lambda item: item[1])
        return [Form(form, not guessed) for form, (guessed, _) in ranked[:most]]

    def variants(self, words: Sequence[str], *, guesses: bool = True) -> list[Variant]:
        """The other forms of each word and run of words, by their start. The work grows as the words do."""
        plain = tuple(map(bare_word, words))
        found: dict[tuple[int, int, Words], bool] = {}
        number_end = 0
        for at, word in enumerate(words):
            rest = plain[at : at + 32]
            numbers = self._numbers_at(rest) if at >= number_end else []
            number_end = max(number_end, at + min((number.words for number in numbers), default=0))
            ways = [(1, way) for way in self._ways(word)]
            ways += [way for number in numbers for way in self._amounts(number, rest)]
            ways += self._dates(rest) if self._numbers.english else ()
            ways += self._shortened(rest, at > 0 and _is_letter(plain[at - 1]))
            for count, way, sure in (*((*way, True) for way in ways), *(_guesses(rest) if guesses else ())):
                if way and all(way) and way != rest[:count]:
                    found.setdefault((at, at + count, way), sure)
        return [Variant(*place, sure) for place, sure in found.items()]

    def is_number(self, words: Sequence[str]) -> bool:
        """Whether the words say one number, and nothing else."""
        return any(number.words == len(words) for number in self._spoken_numbers.read(words))

    def _ways_of(self, written: str) -> list[Words]:
        """How one written token is said, and how else it is written."""
        word = bare_word(written)
        if len(word) > _LONGEST_WORD:
            return []
        spellings = [written, written.upper()] if _MAY_HOLD_INITIALS.fullmatch(word) else [written]
        said = (way for spelling in spellings for way in self._verbalizer.read(spelling).ways)
        ways = [way for way in said if not re.search(r"\d", "".join(way))]
        ways.append((unaccented(word),))
        if written.isupper() and word.isalpha() and 1 < len(word) <= _MOST_INITIALS:
            ways.append((".".join(word),))
        if re.fullmatch(NUMBER, word):  # as in twenty-five
            ways += [tuple(map(bare_word, said.split())) for said in self._numbers.say(word)]
        elif not word.isalpha():
            parts = tuple(_DIGITS_OR_LETTERS.findall(word) if re.search(r"\d", word) else word_parts(word))
            if sum(map(len, parts)) >= len(re.sub(r"[-./\u2010-\u2014]", "", word)):  # no sign is lost
                ways.append(parts)
                if len(parts) > 1 and not re.search(r"\d\W\d", word):
                    ways += [("".join(parts),), ("-".join(parts),)]
                if len(parts) == 2 and parts[1] in UNITS:
                    ways += [(parts[0], *way.split()) for way in UNITS[parts[1]]] + [(parts[0], ".".join(parts[1]))]
        return list(dict.fromkeys(ways))

    def _numbers_at(self, words: Words) -> list[Digits]:
        """The numbers that the words begin with, in digits or spoken, and with any scale, as in 1.5 million."""
        numbers = [Digits(1, words[0], True)] if _AMOUNT.fullmatch(words[0]) else self._spoken_numbers.read(words)
        for count, text, _ in numbers[:]:
            amount, scale = _AMOUNT.fullmatch(text), SCALES.get("".join(words[count : count + 1]))
            if self._numbers.english and amount and scale and not amount[3] and len(amount[2]) < 7:
                value = Decimal(amount[2].replace(",", "")) * scale
                numbers = [Digits(count + 1, f"{amount[1]}{value.normalize():f}", True)]
        return numbers

    def _amounts(self, number: Digits, words: Words) -> Iterator[tuple[int, Words]]:
        """The forms of a number, and of it with the unit that follows, each after the count of words that it takes."""
        count, text, is_value = number
        yield from ((count, way) for way in self._written(text, is_value))
        for name, sign in _SIGN_OF.items():
            if words[count : count + len(name)] == name and (amount := _AMOUNT.fullmatch(text)) and not amount[1]:
                end, digits = count + len(name), text
                after = end + (words[end : end + 1] == ("and",))
                for cents in self._numbers_at(words[after:]) if sign != "%" and words[after:] else ():
                    if words[after + cents.words :][:1] == (MONEY[sign][1],) and re.fullmatch(r"\d\d?", cents.text):
                        end, digits = after + cents.words + 1, f"{text}.{cents.text:0>2}"
                yield from ((end, way) for way in self._written(digits + sign if sign == "%" else sign + digits, True))
        if words[count : count + 1] == ("o'clock",) and text.isdecimal():
            yield count + 1, (f"{text}:00",)
        if words[count : count + 1] == ("cents",) and re.fullmatch(r"\d\d?", text):
            yield count + 1, (f"$0.{text:0>2}",)
        for half in ("am", "pm"):
            for name in ((half,), (".".join(half),), tuple(half)):
                if words[count : count + len(name)] == name and re.fullmatch(r"\d\d?(:\d\d)?", text):
                    yield from ((count + len(name), way) for way in [(text + half,), *self._ways(text + half)])

    def _written(self, text: str, is_value: bool) -> list[Words]:
        """The forms of digits, with any sign of money or percent."""
        ways = [(text.replace("\xba", ""),), *(self._ways(text) if is_value else ())]
        if not is_value and text.isdecimal() and len(text) in (7, 10):  # a telephone number
            ways.append(("-".join(filter(None, (text[:-7], text[-7:-4], text[-4:]))),))
        if not is_value or not (amount := _AMOUNT.fullmatch(text)):
            return ways + ([(text.replace(".", ","),)] if "." in text and not self._numbers.english else [])
        if not self._numbers.english and re.search(r",|\.\d{3}", text):  # 2.500 may be either of two numbers
            return ways
        sign, value = amount[1] or amount[3], Decimal(amount[2].replace(",", ""))
        digits: list[Words] = [(f"{value}",), (f"{value:,}",)]
        if not self._numbers.english:
            digits = [(f"{value}",), *((way.translate(str.maketrans(".,", ",.")),) for (way,) in digits)]
        spoken: list[Words] = []
        for name, scale in SCALES.items() if self._numbers.english else ():
            if 10**6 <= scale <= value < 1000 * scale and value % (scale // 100) == 0:
                digits.append((count := f"{(value / scale).normalize():f}", name))
                spoken += [(*way, name) for way in self._ways(count)]
        if not sign:
            return ways + digits + spoken
        names = [name for name, its in _SIGN_OF.items() if its == sign]
        signed = [(way[0] + sign if sign == "%" else sign + way[0], *way[1:]) for way in digits]
        return ways + signed + [way + name for way in digits + spoken for name in names]

    def _dates(self, words: Words) -> Iterator[tuple[int, Words]]:
        """The forms of an English date that the words begin with: a month and a day in either order, or all digits."""
        if date := _DATE.fullmatch(words[0]):
            year, month, day = (date[1], date[2], date[3]) if date[1] else (date[6], date[4], date[5])
            years = [(year,), *islice(self._ways(year), 3)]
            for m, d in dict.fromkeys([(month, day)] if date[1] else [(month, day), (day, month)]):
                if 1 <= int(m) <= 12 and 1 <= int(d) <= 31:
                    yield from ((1, way + end) for way in self._days(MONTHS[int(m) - 1], int(d)) for end in years)
        elif set(words[:5]).intersection(MONTHS):
            at = (words[0] in MONTHS) + (words[words[0] in MONTHS :][:1] == ("the",))
            ordinal = [Digits(1, word, True) for word in words[at : at + 1] if re.fullmatch(r"\d\d?[a-z]{2}", word)]
            for count, text, _ in ordinal or (self._numbers_at(words[at:]) if words[at:] else ()):
                end, name = at + count, words[0]
                if name not in MONTHS:
                    end += 1 + (words[end : end + 1] == ("of",))
                    name = "".join(words[end - 1 : end])
                if name in MONTHS and (day := re.fullmatch(r"([1-9]|[12]\d|3[01])(st|nd|rd|th)?", text)):
                    yield from ((end, way) for way in self._days(name, int(day[1])))

    def _days(self, month: str, day: int) -> list[Words]:
        nth = [(ordinal_digits(day),), *self._ways(ordinal_digits(day))]
        ways = [(month, *way) for way in (*nth, (str(day),), *self._ways(str(day)))] + [(str(day), month)]
        for way in nth:
            ways += [(month, "the", *way), ("the", *way, "of", month), (*way, "of", month), (*way, month)]
        return ways

    def _shortened(self, words: Words, within_letters: bool) -> Iterator[tuple[int, Words]]:
        """The abbreviations, initials and hyphenated words that the words may begin."""
        for count in (1, 2, 3) if self._numbers.english else ():
            if count <= len(words) and (short := _SHORT_FOR.get(words[:count])):
                yield count, (short,)
        letters = next((at for at, word in enumerate(words) if not _is_letter(word)), len(words))
        if not within_letters and 1 < letters <= _MOST_INITIALS:
            for first in range(letters, 1, -1):  # the last may be the words "a" and "I"
                yield from ((first, (mark.join(words[:first]),)) for mark in ("", ".", "-"))
                if words[first - 1] not in "ai":
                    break
        for count in range(2, min(len(words), 4) + 1):
            if all(map(str.isalpha, words[:count])) and not has_unspaced(joined := "-".join(words[:count])):
                yield count, (joined,)
        if words[0].isalpha() and words[1:] and not has_unspaced(words[0]) and not self._numbers_at(words[:1]):
            for count, text, _ in self._numbers_at(words[1:]):  # as in COVID-19
                yield from ((count + 1, (words[0] + mark + text,)) for mark in ("-", "") if text.isdecimal())


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha() and not has_unspaced(word)


def _guesses(words: Words) -> Iterator[tuple[int, Words, bool]]:
    """A word may be initials or a compound of any two parts, and two words may be one."""
    word = words[0]
    if word.isalpha() and len(word) <= _LONGEST_WORD and not has_unspaced(word):
        for at in range(1 if len(word) > 3 else 2, len(word) - 1):
            yield from ((1, way, False) for way in ((word[:at], word[at:]), (f"{word[:at]}-{word[at:]}",)))
        if 1 < len(word) <= _MOST_INITIALS:
            yield from ((1, way, False) for way in (tuple(word), (".".join(word),)))
        if words[1:] and words[1].isalpha():
            yield 2, (word + words[1],), False
