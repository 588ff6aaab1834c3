"""Decides which words are certain, and cuts a long alignment into pieces that can be searched apart."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from wordlattice.align.anchors import matches
from wordlattice.align.hearing import Heard
from wordlattice.align.readings import Readings
from wordlattice.core.arrays import Flags, Longs, offsets_of

PIECE_WORDS = 200
"""A piece has from one to two times so many words, if it can be cut there."""
MARGIN = 4
"""Beside missing or extra text, so many words that were heard are left in doubt: they may belong on its other side."""
_LONG_GAP, _UNEVEN_GAP = 12, 5  # words that match nothing, and how many more there are of one text than of the other
_LETTERS_PER_WORD = 3


class Piece(NamedTuple):
    """Joint j lies before word j, so a piece has one more joint than words."""

    words: range
    frames: range
    certain: Flags  # [word] whether it was heard, so that it can't be missing
    tight: Flags  # [joint] whether nothing was heard there, so that no speech can be skipped
    troubled: bool  # whether a long stretch of its text or of its speech matches nothing

    def in_doubt(self) -> "Piece":
        """The same with nothing taken for granted."""
        return self._replace(certain=np.zeros_like(self.certain), tight=np.zeros_like(self.tight), troubled=True)


def plan_pieces(readings: Sequence[Readings], heard: Heard) -> Iterator[Piece]:
    """A long mismatch gets a piece of its own, so that whatever the search makes of it, the rest is safe."""
    first, end = _heard_spans(readings, heard)
    count, known, certain = len(readings), np.flatnonzero(first >= 0), first >= 0
    tight = np.append(first, len(heard.words)) == np.append(0, end)
    tight[:-1] &= certain

    gap_start, gap_end = np.append(0, known + 1), np.append(known, count)
    written, spoken = gap_end - gap_start, np.append(first[known], len(heard.words)) - np.append(0, end[known])
    stretch = _LETTERS_PER_WORD if heard.by_letter else 1
    if heard.by_letter:
        letters = offsets_of([len("".join(reading.ways[0])) if reading.ways else 1 for reading in readings])
        written = letters[gap_end] - letters[gap_start]
    large = (np.maximum(written, spoken) > _LONG_GAP * stretch) | (abs(written - spoken) > _UNEVEN_GAP * stretch)
    uneven = large | (abs(written - spoken) > stretch)
    for low, high in zip(gap_start[uneven].tolist(), gap_end[uneven].tolist(), strict=True):
        certain[max(low - MARGIN, 0) : high + MARGIN] = tight[max(low - MARGIN, 0) : high + MARGIN + 1] = False

    inner = 1 + np.flatnonzero(tight[:-2] & tight[1:-1] & tight[2:])  # two words on each side were heard
    cuts = np.concatenate(([0], inner, [count]))
    frames = np.concatenate(([0], heard.start[first[inner]], [len(heard.speech)]))
    pauses = np.concatenate(([0], frames[1:-1] - heard.end[first[inner] - 1], [0]))
    troubled = set(inner.searchsorted(gap_start[large]).tolist())  # the cuts before those gaps
    at = 0
    for fixed in sorted({*troubled, *(cut + 1 for cut in troubled), len(cuts) - 1}):
        while at < fixed:
            onward = fixed
            if cuts[fixed] - cuts[at] > 2 * PIECE_WORDS:
                low, high = cuts.searchsorted((cuts[at] + PIECE_WORDS, cuts[at] + 2 * PIECE_WORDS))
                onward = low + pauses[low : max(high, low + 1)].argmax()
            word, stop = int(cuts[at]), int(cuts[onward])
            span = range(frames[at], frames[onward])
            yield Piece(range(word, stop), span, certain[word:stop], tight[word : stop + 1], at in troubled)
            at = onward


def _heard_spans(readings: Sequence[Readings], heard: Heard) -> tuple[Longs, Longs]:
    """[written word] The heard words that its likeliest reading is, as first and end; -1 for both if it isn't."""
    said = [reading.ways[0] if reading.ways else ("\0",) for reading in readings]
    if heard.by_letter:
        said = [tuple("".join(words)) for words in said]
    bounds = offsets_of(list(map(len, said)))
    found = matches(list(chain.from_iterable(said)), heard.words)
    first, end = found[bounds[:-1]], found[bounds[1:] - 1] + 1
    whole = (np.minimum.reduceat(found, bounds[:-1]) >= 0) & (end - first == np.diff(bounds))
    return np.where(whole, first, -1), np.where(whole, end, -1)
