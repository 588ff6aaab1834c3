"""From a written word to the ways in which it may be said, in words that the model has."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from anyascii import anyascii

from wordlattice.core.progress import report_progress
from wordlattice.core.text import composed
from wordlattice.text.english import ABBREVIATIONS, FRACTIONS, MONTHS, SCALES, SHORT_SCALES, SIGNS, UNITS
from wordlattice.text.normalize import WordLookup, bare_word, find_word, is_letter, word_parts
from wordlattice.text.numbers import MONEY, NUMBER, Numbers
from wordlattice.text.scripts import has_unspaced, segment_by_lexicon

SpokenForm = tuple[str, ...]
_MOST_READINGS = 16
_INVISIBLE = dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\u2060\ufeff"))
_NUMBER_OR_SIGN = re.compile(rf"({NUMBER}|[&%+=@/#\xa7\xb0]|(?<=\d)[-\u2013](?=\d))")
_GLUED = re.compile(r"[^\W\d_]\d|\d(?!(st|nd|rd|th|s|[ap]m|km|kg|cm|mph)\b)[^\W\d_]", re.IGNORECASE)
_TELEPHONE = re.compile(r"(\d{1,4}-){0,2}\d{3}-\d{4}")
_SHORT_SUM = re.compile(r"([$\u20ac\xa3])(\d{1,3}(?:\.\d{1,3})?)([a-zA-Z]{1,2})")
_REMARK = re.compile(r"[][<>]")  # such as [music] and <cough>
_MARKUP = re.compile(r"</?[biu]>", re.IGNORECASE)


class SpokenForms(NamedTuple):
    """The ways in which one written word may be said."""

    ways: tuple[SpokenForm, ...]  # the likeliest first; none if the model can't say the word
    loose: bool  # whether it may well be said in some other way
    unknown: bool  # whether the ways are mere guesses, if there are any


class Verbalizer:
    """Finds the spoken forms of written words. `form` gives a word as the model has it, or None."""

    def __init__(self, form: WordLookup, numbers: Numbers, capitals_matter: bool) -> None:
        self._form, self._numbers, self._capitals_matter = form, numbers, capitals_matter
        self._spoken = ABBREVIATIONS | SIGNS if numbers.english else {}

    def read_all(self, words: Sequence[str]) -> list[SpokenForms]:
        """Find the ways to say each word of a text. Some depend on the word before or after."""
        distinct = {word: self.read(word) for word in dict.fromkeys(words)}
        readings = [distinct[word] for word in words]
        for at in range(1, len(words)) if self._numbers.english else ():
            if words[at - 1].isalpha() or len(word := bare_word(words[at])) > 9:
                continue
            if word in SCALES and (money := MONEY.get(words[at - 1][0])):  # $5 million is five million dollars
                amount = self.read(words[at - 1][1:])
                readings[at - 1], readings[at] = amount, self._first([f"{word} {money[0]}s"], readings[at])
            elif word in MONTHS and re.fullmatch(r"\d\d?(st|nd|rd|th)?", words[at - 1]):  # 5 May is the fifth of May
                days = self._numbers.ordinals(words[at - 1].rstrip("stndrh"))
                phrases = [f"{article}{day} of" for day in days for article in ("the ", "")]
                readings[at - 1] = self._first(phrases, readings[at - 1])
        return readings

    def _first(self, phrases: list[str], reading: SpokenForms) -> SpokenForms:
        return reading._replace(ways=(*self._phrases(phrases), *reading.ways))

    def read(self, word: str) -> SpokenForms:
        """Find the ways to say one written word, with its numbers, signs and abbreviations."""
        if word.isascii() and word.isalpha():
            ways = tuple(self._letters(word))
            return SpokenForms(ways, not ways, not ways)
        report_progress()
        text = _MARKUP.sub("", composed(word).translate(_INVISIBLE))
        whole = (self._form(form) for form in dict.fromkeys((text, _trimmed(text))) if form and " " not in form)
        literal: list[SpokenForm] = [(form,) for form in whole if form]
        pieces = _NUMBER_OR_SIGN.split(unicodedata.normalize("NFKC", text).replace("\N{FRACTION SLASH}", "/"))
        parts: list[list[SpokenForm]] = []
        foreign = False
        for at, piece in enumerate(pieces):
            if at % 2 == 0:
                for run in word_parts(piece, digits=False):
                    after_number = at > 0 and self._numbers.english and piece.startswith(run)
                    parts.append(self._phrases(UNITS.get(run.lower(), []) if after_number else []) + self._letters(run))
                    foreign |= not self._has_script_of(run)
            elif len(piece) > 1 or piece.isdecimal():
                parts.append(self._phrases(self._numbers.say(piece)))
            else:
                parts.append(self._phrases(self._spoken.get(piece, [""])) or [()])
        as_a_whole = self._phrases(self._whole("".join(pieces).strip("().,;:!?")))
        joined = (sum(choice, ()) for choice in _evenly(parts))
        ways = tuple(way for way in dict.fromkeys((*as_a_whole, *joined, *literal)) if way)
        unknown = not (literal or as_a_whole) and (not ways or foreign or bool(_GLUED.search(text)))
        return SpokenForms(ways, unknown or len(pieces) > 1 or bool(_REMARK.search(text)), unknown)

    def _whole(self, text: str) -> list[str]:
        """The ways to say what is more than its parts: a telephone number, a fraction, or a sum such as $5M."""
        numbers = self._numbers
        if _TELEPHONE.fullmatch(text):
            return numbers.one_by_one(re.sub(r"\D", "", text))
        if numbers.english and (short := _SHORT_SUM.fullmatch(text)) and (scale := SHORT_SCALES.get(short[3].lower())):
            return [f"{amount} {scale} {MONEY[short[1]][0]}s" for amount in numbers.say(short[2])[:2]]
        return FRACTIONS.get(text, []) if numbers.english else []

    def _has_script_of(self, run: str) -> bool:
        """Whether a run of letters can be said without putting it into Latin ones."""
        if self._form(run) or any(map(_is_latin, run)):
            return True
        return has_unspaced(run) and all(map(self._form, segment_by_lexicon(run, self._form)))

    def _letters(self, run: str) -> list[SpokenForm]:
        """A run of letters: in full if it is short for something, as it stands, and letter by letter."""
        ways = self._phrases(self._spoken[short]) if (short := run.lower()) in self._spoken else []
        if plain := self._words(run):
            ways.append(plain)
        if self._capitals_matter and run.isupper() and 1 < len(run) <= 7:
            ways += self._phrases([" ".join(run), *self._numbers.say_roman(run)])
        return ways

    def _words(self, run: str) -> SpokenForm:
        """The model's word for a run of letters; in a script without spaces perhaps several. Empty if it has none."""
        if has_unspaced(run) and not self._form(run):
            parts = [self._form(part) or "" for part in segment_by_lexicon(run, self._form)]
            if all(parts):
                return tuple(parts)
        return (word,) if (word := self._find(run)) else ()

    def _find(self, run: str) -> str | None:
        """A transcript's word was said in any case, so a transliteration is better than nothing."""
        latin = anyascii(run)
        return find_word(run, self._form) or self._form(latin) or self._form(latin.replace("'", ""))

    def _phrases(self, phrases: list[str]) -> list[SpokenForm]:
        """Those of the phrases whose every word the model has."""
        ways = []
        for phrase in phrases:
            forms = [self._words(run) for run in word_parts(phrase, digits=False)]
            if all(forms) and not any(map(str.isdecimal, phrase)):
                ways.append(sum(forms, ()))
        return list(dict.fromkeys(ways))


def _evenly(parts: list[list[SpokenForm]]) -> Iterator[tuple[SpokenForm, ...]]:
    """Choices of one way for each part. If they are too many, the parts with the most ways give up their last."""
    for most in (_MOST_READINGS, 8, 4, 3, 2, 1):
        choices = list(islice(product(*(ways[:most] for ways in parts)), _MOST_READINGS + 1))
        if len(choices) <= _MOST_READINGS:
            break
    return iter(choices)


def _is_latin(character: str) -> bool:
    return unicodedata.name(character, "").startswith("LATIN")


def _trimmed(text: str) -> str:
    """Without the punctuation at its ends, but with an apostrophe there, as in 'tis."""
    kept = [at for at, character in enumerate(text) if is_letter(character) or character.isdecimal()]
    return text[kept[0] : kept[-1] + 1] if kept else ""
