"""The script that a language is written in, and that of each unit."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

LATIN = "LATIN"
_WRITTEN_IN = {
    LATIN: "af az bs ca cs cy da de en es et eu fi fr ga gl hr hu id is it lb lt lv ms mt nb nl nn no pl pt ro sk sl "
    "sq sv sw tl tr vi",
    "CYRILLIC": "be bg kk ky mk mn ru tg uk",
    "GREEK": "el",
    "ARABIC": "ar fa ur",
    "HEBREW": "he",
    "DEVANAGARI": "hi mr ne",
    "ARMENIAN": "hy",
    "GEORGIAN": "ka",
    "HANGUL": "ko",
    "THAI": "th",
}
SCRIPTS = {language: script for script, languages in _WRITTEN_IN.items() for language in languages.split()}
"""By ISO 639-1 code, as the names of Unicode's letters have it. A language with several scripts is not listed."""


def unit_scripts(spellings: Sequence[str]) -> NDArray[np.str_]:
    """[unit] The script of its first letter; empty if it has none, as digits and punctuation don't."""
    firsts = (next(filter(str.isalpha, spelling), None) for spelling in spellings)
    return np.array([unicodedata.name(first, "").partition(" ")[0] if first else "" for first in firsts])
