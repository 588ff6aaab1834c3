"""Words, phrases and metadata are compared as 64-bit hashes of a plain form. Both belong to the stored format."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from wordlattice.core.arrays import Longs
from wordlattice.core.text import composed

LONGEST_TERM = 3
"""Phrases of up to so many words have postings of their own."""
LONGEST_LIKELY_TERM, LIKELY = 8, 0.2
"""Longer ones have them only where they are so confident. A phrase that is said often fills its pages with those."""
_MULTIPLIER = np.int64(0x5851F42D4C957F2D)
_UNFIT = re.compile(r"[\s\x00-\x1f\ud800-\udfff]+")


@lru_cache(1 << 17)
def folded(word: str) -> str:
    """A word as indexes have it: without letter case, in any script, and without the punctuation around it."""
    plain = composed(unicodedata.normalize("NFKC", word).casefold())
    plain = plain.replace("i\N{COMBINING DOT ABOVE}", "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    marks = "".join(letter for letter in plain if unicodedata.category(letter).startswith("P"))
    return _UNFIT.sub("_", plain.strip(marks) or plain)[:256]


def _hashed(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


term_of = lru_cache(1 << 17)(_hashed)


def terms_of(words: Iterable[str]) -> Longs:
    """Hash each word to its term."""
    return np.array(list(map(term_of, words)), np.int64)


def followed_by(phrases: Longs, words: Longs) -> Longs:
    """The terms of phrases with one more word each."""
    return (phrases ^ (phrases >> 32)) * _MULTIPLIER + words


def tag_of(name: str, value: str) -> int:
    """Hash a metadata field's name and value. It isn't cached, as metadata can be long."""
    return _hashed(f"{len(name)}:{name}{value}")
