"""From words as people write them to words that a model has."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import groupby

from wordlattice.core.errors import Notice
from wordlattice.core.text import composed, listed

_SPOKEN_SIGNS = "&%@+=$€£"  # other punctuation is never said
_ACCENTS = re.compile("[\u0300-\u036f]")


WordLookup = Callable[[str], str | None]
"""Gives a word as a model has it, or None."""


def sayable(written: str, lookup: WordLookup) -> list[tuple[str, str]] | None:
    """Split a written word into parts that a model has: each as written and as `lookup` finds it. None if it can't be.

    It may lose its punctuation, split at hyphens, and lose its accents.
    """
    written = composed(written)
    if whole := lookup(written):
        return [(written, whole)]
    parts = [(part, find_word(part, lookup) or "") for part in word_parts(written, _SPOKEN_SIGNS)]
    return parts if all(found for _, found in parts) else None


def find_word(word: str, lookup: WordLookup) -> str | None:
    """Look a word up as it is, and failing that without its accents."""
    return lookup(word) or lookup(unaccented(word))


def unaccented(word: str) -> str:
    """A word without the accents on Latin, Greek and Cyrillic letters. Other scripts keep their marks."""
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", word)))


def caseless(text: str) -> str:
    """Composed text without letter case. Turkish's dotless I is `i` too, as a capital may stand for either."""
    return composed(text.casefold()).replace("i\N{COMBINING DOT ABOVE}", "i").replace("\u0131", "i")


def is_letter(character: str) -> bool:
    """Whether it can be part of a word in any script: a letter, a mark on one, or an apostrophe."""
    return character in "'\N{IDEOGRAPHIC NUMBER ZERO}" or unicodedata.category(character)[0] in "LM"


def word_parts(text: str, signs: str = "", *, digits: bool = True) -> list[str]:
    """Cut text into runs of letters and perhaps digits, and any of the `signs`. Apostrophes count inside a run only."""
    parts: list[str] = []
    for in_word, run in groupby(text, lambda character: is_letter(character) or (digits and character.isalnum())):
        letters = "".join(run)
        parts += [letters.strip("'")] if in_word else [sign for sign in letters if sign in signs]
    return list(filter(None, parts))


def unknown_notices(what: str, words: Sequence[str]) -> tuple[Notice, ...]:
    """The warning that some hints or phrases were left out for these words, if there are any."""
    message = f"{what} with words that the model can't produce were left out: {listed(words)}"
    return (Notice("unknown_words", message),) if words else ()


@lru_cache(1 << 16)
def plain_word(word: str) -> str:
    """A word without its letter case and the punctuation around it. A tag such as `[noise]` keeps its brackets."""
    word = caseless(word)
    if word.isalnum() or (word.startswith("[") and word.endswith("]")):
        return word
    return word.strip("".join(letter for letter in word if unicodedata.category(letter).startswith("P")))


def bare_word(word: str) -> str:
    """A word without its letter case and the punctuation around it, but with a number's minus sign and %."""
    bare = plain_word(word)
    if bare[:1].isdecimal() and word.lstrip("([").startswith("-" + bare[0]):
        bare = "-" + bare
    return bare + "%" if "%" in word and (not bare or bare + "%" in word) else bare


def caseless_lookup(words: Collection[str]) -> WordLookup:
    """Finds a word among these as it is written, or else the first that differs only in letter case."""
    folded = {word.casefold(): word for word in reversed(list(words))}
    return lambda word: word if word in words else folded.get(word.casefold())
