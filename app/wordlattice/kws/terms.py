"""Words and phrases are compared as 64-bit hashes of a plain form. All of this belongs to the stored format.

A term is the hash itself. A key is a term with its upper bits replaced, so that postings that are sought together lie
together: words by their first letters, and phrases by their first word.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from wordlattice.core.arrays import Longs
from wordlattice.text.normalize import caseless, unaccented
from wordlattice.text.scripts import split_unspaced

LONGEST_TERM = 3
"""Phrases of up to so many words have postings of their own."""
MULTIPLIER = 0x5851F42D4C957F2D
KEY_HASH = (1 << 43) - 1
"""The bits that a key takes from its term."""
KEY_GROUP = (1 << 63) - 1 - KEY_HASH
_SIGN = 1 << 63
_UNFIT = re.compile(r"[\s\x00-\x1f\ud800-\udfff]+")
_JOINTS = re.compile(r"[-/%$\xa3\u20ac\u2010-\u2014]")


@lru_cache(1 << 17)
def folded(word: str) -> str:
    """A word as indexes have it: without letter case, in any script, and without the punctuation around it.

    A percentage keeps its sign.
    """
    if word.isascii() and word.isalnum():
        return word[:256].lower()
    plain = caseless(unicodedata.normalize("NFKC", word))
    marks = "".join(letter for letter in plain if unicodedata.category(letter).startswith("P"))
    bare = plain.strip(marks + " ") or plain
    return _UNFIT.sub("_", bare + "%" * (bare[-1:].isdecimal() and f"{bare}%" in plain))[:256]


def parts_of(word: str) -> list[str]:
    """The parts of a folded word that can be sought alone, as in well-known, $250 and a run of Chinese."""
    return [piece for part in _JOINTS.split(unaccented(word)) if part for piece in split_unspaced(part)]


def aliases_of(word: str) -> set[str]:
    """What finds a folded word besides itself."""
    return set() if word.isascii() and word.isalnum() else {unaccented(word), *parts_of(word)} - {word, ""}


def hashed(text: str) -> int:
    """A 64-bit hash of any text."""
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


term_of = lru_cache(1 << 17)(hashed)


def terms_of(words: Iterable[str]) -> Longs:
    """Hash each word to its term."""
    return np.array(list(map(term_of, words)), np.int64)


@lru_cache(1 << 17)
def word_key(word: str) -> int:
    """The key of a word's postings. It is negative."""
    group = sum((ord(letter) & 31) << shift for letter, shift in zip(word, (58, 53, 48, 43), strict=False))
    return (group | term_of(word) & KEY_HASH) - _SIGN


def phrase_term(words: Iterable[str]) -> int:
    """The term of one or more words."""
    term = 0
    for word in words:
        term = ((term ^ term >> 32) * MULTIPLIER + term_of(word) + _SIGN) % (2 * _SIGN) - _SIGN
    return term


def key_of(words: Sequence[str]) -> int:
    """The key of the postings of up to `LONGEST_TERM` words."""
    return word_key(words[0]) if len(words) == 1 else term_of(words[0]) & KEY_GROUP | phrase_term(words) & KEY_HASH
