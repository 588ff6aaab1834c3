"""From words as people write them to words that a model has."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from wordlattice.core.errors import Notice
from wordlattice.core.text import composed, listed

_WORD = re.compile(r"\w+(?:'\w+)*|[&%@+=$€£]")  # such signs are spoken; other punctuation isn't


WordLookup = Callable[[str], str | None]
"""Gives a word as a model has it, or None."""


def sayable(written: str, lookup: Callable[[str], str | None]) -> list[tuple[str, str]] | None:
    """A word's parts, each as written and as `lookup` finds it; None if it can't be said.

    It may lose its punctuation, split at hyphens, and lose its accents.
    """
    written = composed(written)
    if whole := lookup(written):
        return [(written, whole)]
    parts = [(part, lookup(part) or lookup(_unaccented(part)) or "") for part in _WORD.findall(written)]
    return parts if all(found for _, found in parts) else None


def _unaccented(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))


def unknown_notices(what: str, words: Sequence[str]) -> tuple[Notice, ...]:
    message = f"{what} with words that the model can't produce were left out: {listed(words)}"
    return (Notice("unknown_words", message),) if words else ()


@lru_cache(1 << 16)
def plain_word(word: str) -> str:
    """A tag such as `[noise]` keeps its brackets."""
    word = composed(word).casefold()
    if word.isalnum() or (word.startswith("[") and word.endswith("]")):
        return word
    return word.strip("".join(letter for letter in word if unicodedata.category(letter).startswith("P")))


def caseless_lookup(words: Collection[str]) -> WordLookup:
    """Finds a word among these as it is written, or else the first that differs only in letter case."""
    folded = {word.casefold(): word for word in reversed(list(words))}
    return lambda word: word if word in words else folded.get(word.casefold())
