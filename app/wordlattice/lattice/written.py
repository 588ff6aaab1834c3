"""Written words: capitals and punctuation, for units that have them.

A lattice's words are bare, so that "Room," and "room" pool their probability. Each arc also knows how its best
alignment was written. Punctuation after a word is on the silence that follows, so the word's time isn't stretched.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wordlattice.core.arrays import Flags
from wordlattice.units.units import Units

_SPOKEN_SIGNS = "%&@#\N{PER MILLE SIGN}\N{SECTION SIGN}"  # punctuation to Unicode, but part of what was said
_JOINERS = "'-_\N{RIGHT SINGLE QUOTATION MARK}"  # units that have only these spell plain words
_SENTENCE_ENDS = frozenset(".?!\N{HORIZONTAL ELLIPSIS}\N{IDEOGRAPHIC FULL STOP}\uff01\uff1f")
_TAG = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")


@lru_cache(1 << 12)
def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "P" and character not in _SPOKEN_SIGNS


def _opens(marks: str) -> bool:
    return marks[0] in "¿¡" or unicodedata.category(marks[0]) in ("Ps", "Pi")


def split_marks(written: str) -> tuple[str, str, str]:
    """A word's leading punctuation, the word, and its trailing punctuation. A tag such as `[noise]` keeps its own."""
    if written.isalnum():
        return "", written, ""
    masked = _TAG.sub(lambda tag: "x" * len(tag[0]), written)
    marks = "".join(filter(_is_mark, masked))
    start = len(masked) - len(masked.lstrip(marks))
    end = max(len(masked.rstrip(marks)), start)
    return written[:start], written[start:end], written[end:]


def ends_sentence(written: str) -> bool:
    """Whether a word's trailing punctuation is that of a sentence's end."""
    return not _SENTENCE_ENDS.isdisjoint(split_marks(written)[2])


@dataclass(frozen=True, eq=False)
class Orthography:
    """How units write more than the bare words."""

    cased: bool  # whether they have both letter cases
    trails: Flags  # [unit] whether it is punctuation that may follow a word

    def bare(self, written: str) -> str:
        """The word without its capitals and the punctuation around it."""
        word = split_marks(written)[1]
        return word.lower() if self.cased and not _TAG.fullmatch(word) else word


@lru_cache(32)
def _orthography(spellings: tuple[str, ...]) -> Orthography | None:
    alphabet = set("".join(spelling for spelling in spellings if not _TAG.fullmatch(spelling)))
    cased = any(letter.isupper() and letter.lower() in alphabet for letter in alphabet)
    if not cased and not any(map(_is_mark, alphabet.difference(_JOINERS))):
        return None
    trails = [bool(text) and all(map(_is_mark, text)) and not _opens(text) for text in spellings]
    return Orthography(cased, np.array(trails))


def orthography(units: Units) -> Orthography | None:
    """What the units write. None if that is only bare words, or if they are phones or states and spell nothing."""
    if units.topology != "ctc" or (units.word_labels and not units.unspaced) or units.phonetics:
        return None
    return _orthography(units.spellings)


def written_words(arcs: Iterable[tuple[str, str]]) -> list[str]:
    """The words of a path as they were written, from each arc's bare word and written form; either may be empty.

    Punctuation on a silence joins the word before it.
    """
    words: list[str] = []
    for word, form in arcs:
        if word:
            words.append(form or word)
        elif words and not words[-1].endswith(form):  # a listed word may hold its own punctuation
            words[-1] += form
    return words
