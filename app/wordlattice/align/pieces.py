"""Decides which words are certain, and cuts a long alignment into pieces that can be searched apart."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from wordlattice.align.anchors import matches
from wordlattice.align.hearing import Heard
from wordlattice.align.readings import Readings
from wordlattice.core.arrays import Flags, Longs, offsets_of, ranges

PIECE_WORDS, PIECE_DOUBTS = 16, 100
"""A piece has from one to two times so many words, if it can be cut there; or the latter, when it has only doubts."""
MARGIN = 4
"""Beside missing or extra text, so many words that were heard are left in doubt: they may belong on its other side."""
_LONG_GAP, _UNEVEN_GAP = 12, 5  # words that match nothing, and how many more there are of one text than of the other
_LETTERS_PER_WORD = 3
_SPARE_WORDS = 50  # at each end of a gap, so many more words are searched for than were heard in it


class Piece(NamedTuple):
    """Joint j lies before word j, so a piece has one more joint than words."""

    words: Longs
    frames: Longs
    certain: Flags  # [word] whether it was heard, so that it can't be missing
    tight: Flags  # [joint] whether nothing was heard there, so that no speech can be skipped
    claimed: Flags  # [frame] whether a certain word was heard in it, so that it can't be skipped
    troubled: bool  # whether a long stretch of its text or of its speech matches nothing

    @staticmethod
    def in_doubt(words: Longs, frames: Longs) -> "Piece":
        """One in which nothing is taken for granted."""
        certain, tight, claimed = (np.zeros(size, np.bool_) for size in (len(words), len(words) + 1, len(frames)))
        return Piece(words, frames, certain, tight, claimed, True)


class Agreement:
    """How a transcript and what was heard agree."""

    def __init__(self, readings: Sequence[Readings], heard: Heard) -> None:
        said = [reading.ways[0] if reading.ways else ("\0",) for reading in readings]
        if heard.by_letter:
            said = [tuple("".join(words)) for words in said]
        bounds = offsets_of(list(map(len, said)))
        found = matches(list(chain.from_iterable(said)), heard.words)
        first, end = found[bounds[:-1]], found[bounds[1:] - 1] + 1
        whole = (np.minimum.reduceat(found, bounds[:-1]) >= 0) & (end - first == bounds[1:] - bounds[:-1])
        self.known = whole.nonzero()[0]
        """The words whose likeliest reading was heard."""
        self.start, self.end = heard.start[first[self.known]], heard.end[end[self.known] - 1]
        """[known] Their frames."""
        self._frames, self._certain, self._tight = len(heard.speech), whole, np.zeros(len(bounds), np.bool_)

        low, high = _with(self.known + 1, before=0), _with(self.known, after=len(whole))  # the joints around each gap
        written = bounds[high] - bounds[low]
        spoken = _with(first[self.known], after=len(heard.words)) - _with(end[self.known], before=0)
        self._tight[low[written + spoken == 0]] = True
        self._tight[-1] &= heard.finished
        word, excess = _LETTERS_PER_WORD if heard.by_letter else 1, abs(written - spoken)
        large = (np.maximum(written, spoken) > _LONG_GAP * word) | (excess > _UNEVEN_GAP * word)
        self._trouble, self._hopeless = low[large], np.zeros(len(whole), np.bool_)
        for gap in (large | (excess > word)).nonzero()[0].tolist():
            since, until = max(low[gap] - MARGIN, 0), high[gap] + MARGIN
            reach = spoken[gap] + _SPARE_WORDS
            self._hopeless[low[gap] + reach : max(high[gap] - reach, 0)] = True
            self._certain[since:until] = self._tight[since : until + 1] = False

    @property
    def overlong(self) -> bool:
        """Whether some words are in no piece because there is far too little speech for them."""
        return bool(self._hopeless.any())

    def pieces(self, only_doubts: bool) -> Iterator[Piece]:
        """A long mismatch gets a piece of its own, so that whatever the search makes of it, the rest is safe.

        A piece that was heard just as it is written needs no search, and is left out. With `only_doubts`, so are the
        stretches of any other piece that were, and their frames.
        """
        tight = self._tight
        if tight.all():
            return
        inner = 1 + (tight[:-2] & tight[1:-1] & tight[2:]).nonzero()[0]  # two words on each side were heard
        after = self.known.searchsorted(inner)
        cuts, frames = _with(inner, 0, len(self._certain)), _with(self.start[after], 0, self._frames)
        pauses, loose = _with(self.start[after] - self.end[after - 1], 0, 0), offsets_of(~tight)
        kept = (loose[cuts[1:] + 1] > loose[cuts[:-1]]) | (not only_doubts)  # [stretch from one cut to the next]
        sizes, troubled = offsets_of((cuts[1:] - cuts[:-1]) * kept), set(inner.searchsorted(self._trouble).tolist())
        claimed, sure = np.zeros(self._frames, np.bool_), self._certain[self.known]
        claimed[ranges(self.start[sure], (self.end - self.start)[sure])] = True
        at, size = 0, PIECE_DOUBTS if only_doubts else PIECE_WORDS
        for fixed in sorted({*troubled, *(cut + 1 for cut in troubled), len(cuts) - 1}):
            while at < fixed:
                onward = fixed
                if sizes[fixed] - sizes[at] > 2 * size:
                    low, high = sizes.searchsorted((sizes[at] + size, sizes[at] + 2 * size))
                    onward = low + pauses[low : max(high, low + 1)].argmax()
                if loose[cuts[onward] + 1] > loose[cuts[at]]:
                    own = at + kept[at:onward].nonzero()[0]
                    words, span = (ranges(edges[own], edges[own + 1] - edges[own]) for edges in (cuts, frames))
                    words = words[~self._hopeless[words]]
                    yield Piece(
                        words,
                        span,
                        self._certain[words],
                        tight[_with(words, after=words[-1] + 1)],
                        claimed[span],
                        at in troubled,
                    )
                at = onward


def _with(values: Longs, before: int | None = None, after: int | None = None) -> Longs:
    return np.concatenate([part for part in ([before], values, [after]) if part is values or part[0] is not None])
