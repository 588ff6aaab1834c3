"""How units with capitals or punctuation are read by a language model that has none."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Flags
from wordlattice.units.units import Units

_IN_WORDS = "'\N{RIGHT SINGLE QUOTATION MARK}%&@#"  # punctuation to Unicode, but part of what is said
_JOINERS = "-_"  # units that have no other marks spell plain words
_LEAST_PUNCTUATED_SHARE = 0.01  # of a model's words in running text; abbreviations such as "mr." stay below it


class PlainReading(NamedTuple):
    """What each unit stands for in the model's words."""

    fold: Callable[[str], str]  # brings spellings to one letter case; `str` if the model tells cases apart
    pieces: list[tuple[int, str]]  # a unit and its text; one that has letters and marks comes without those too
    marks: Flags | None  # [unit] whether it is only punctuation, which the model passes over; None if it doesn't


def plain_reading(units: Units, words: Sequence[str], costs: Doubles, case: Callable[[str], str]) -> PlainReading:
    """Compare the units with a model's words, given with their unigram costs and the letter case that they are in."""
    alphabet = units.alphabet
    fold = case if any(letter.isupper() and letter.lower() in alphabet for letter in alphabet) else str
    marks = "".join(sign for sign in alphabet if unicodedata.category(sign)[0] == "P" and sign not in _IN_WORDS)
    pieces = [(unit, fold(text)) for unit, text in enumerate(units.spellings) if text]
    if not marks.strip(_JOINERS) or _punctuated_share(words, costs, marks) >= _LEAST_PUNCTUATED_SHARE:
        return PlainReading(fold, pieces, None)
    pieces += [(unit, bare) for unit, text in pieces if (bare := text.strip(marks)) not in ("", text)]
    return PlainReading(fold, pieces, np.array([bool(text) and not text.strip(marks) for text in units.spellings]))


def _punctuated_share(words: Sequence[str], costs: Doubles, marks: str) -> float:
    probability = np.exp(-costs)
    return float(probability[[word.strip(marks) != word for word in words]].sum() / probability.sum())
