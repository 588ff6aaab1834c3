"""What is heard without the transcript. It shows where the transcript's words are, and how well any words could fit."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wordlattice.align.paths import BestPath, in_words
from wordlattice.core.arrays import Flags, Floats, Ints, Longs, sealed
from wordlattice.core.jit import kernel
from wordlattice.core.units import INITIAL, SEPARATOR, Units
from wordlattice.search.options import SearchOptions

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_HARDLY_POSSIBLE = -1e4


class Heard(NamedTuple):
    words: list[str]
    start: Ints | Longs  # [word] its first frame
    end: Ints | Longs  # [word]
    speech: Flags  # [frame]
    fit: Floats  # [frame] the log score of what was heard
    toll: Floats  # [frame] what the graph charged for such a frame on average, on the scale of the scores
    by_letter: bool = False  # whether `words` are single letters


def hear_spelling(blocks: Iterable[Floats], units: Units) -> Heard:
    """Each frame's likeliest CTC unit. A script without spaces, or units without word marks, give letters."""
    unit, fit = map(np.concatenate, zip(*(_likeliest(sealed(block)) for block in blocks), strict=True))
    speech, changes = in_words(units)[unit], np.flatnonzero(np.diff(unit, prepend=-1, append=-1))
    runs = unit[changes[:-1]]
    spells, roles = np.flatnonzero(speech[changes[:-1]]), units.roles[runs]
    start, end, toll = changes[spells], changes[spells + 1], np.zeros(len(fit), np.float32)
    texts = np.array(units.spellings, object)[runs[spells]]
    if _by_letter(units):
        sizes = np.array(list(map(len, units.spellings)))[runs[spells]]
        return Heard(list("".join(texts)), start.repeat(sizes), end.repeat(sizes), speech, fit, toll, True)
    begins = np.flatnonzero(np.diff(np.cumsum((roles == SEPARATOR) | (roles == INITIAL))[spells], prepend=-1))
    texts[begins] = "\n" + texts[begins]
    ends = np.append(begins, len(spells))[1:] - 1
    return Heard("".join(texts).split("\n")[1:], start[begins], end[ends], speech, fit, toll)


def hear_path(path: BestPath, frames: int, units: Units, options: SearchOptions) -> Heard:
    """From a search of the model's own graph. Frames that it couldn't read are put at a score that anything beats."""
    rest, speech = (0, frames - len(path.unit)), in_words(units)[path.unit]
    means = np.bincount(speech, path.graph_cost, 2) / np.maximum(np.bincount(speech, minlength=2), 1)
    toll = (options.graph_scale / options.acoustic_scale * means).astype(np.float32)[speech.astype(int)]
    fit = np.pad(-path.acoustic_cost, rest, constant_values=_HARDLY_POSSIBLE)
    return Heard(path.words, path.start, path.end, np.pad(speech, rest), fit, np.pad(toll, rest))


def _by_letter(units: Units) -> bool:
    if not (units.separators or units.word_start):
        return True
    unspaced = (
        not letter.isascii() and unicodedata.name(letter, "").startswith(_UNSPACED) for letter in units.alphabet
    )
    return 2 * sum(unspaced) > len(units.alphabet)


@kernel
def _likeliest(scores: Floats) -> tuple[Ints, Floats]:
    unit, fit = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32)
    for frame in range(len(scores)):
        best, top = 0, scores[frame, 0]
        for column in range(1, scores.shape[1]):
            if scores[frame, column] > top:
                best, top = column, scores[frame, column]
        unit[frame], fit[frame] = best, top
    return unit, fit
