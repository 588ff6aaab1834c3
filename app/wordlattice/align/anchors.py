"""Finds where a transcript and a first pass agree, and cuts a long alignment there into pieces that can be searched
apart.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from wordlattice.align.first_pass import FirstPass
from wordlattice.core.arrays import Flags, Longs, offsets_of, ranges
from wordlattice.jit.compile import kernel
from wordlattice.text.verbalize import SpokenForms

PIECE_WORDS, PIECE_DOUBTS = 16, 100
"""A piece has from one to two times so many words, if it can be cut there; or the latter, when it has only doubts."""
MARGIN = 4
"""Beside missing or extra text, so many words that were heard are left in doubt: they may belong on its other side."""
_LONG_GAP, _UNEVEN_GAP = 12, 5  # words that match nothing, and how many more there are of one text than of the other
_LETTERS_PER_WORD = 3
_SPARE_WORDS = 50  # at each end of a gap, so many more words are searched for than were heard in it
_BITS = 16
"""A run must be as unlikely as so many coin flips to count, which takes three words of prose or five digits."""
_SHORTEST, _LONGEST = 3, 12
_MOST_PLACES = 32  # of a run that recurs, those nearest to where it would be at an even pace


class Piece(NamedTuple):
    """Some words of the transcript and the frames to align them with.

    Joint j lies before word j, so a piece has one more joint than words.
    """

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
        return Piece(words=words, frames=frames, certain=certain, tight=tight, claimed=claimed, troubled=True)


class Agreement:
    """How a transcript and what was heard agree."""

    def __init__(self, readings: Sequence[SpokenForms], hyp: FirstPass) -> None:
        said = likeliest_tokens(readings, hyp.by_letter)
        bounds = offsets_of(list(map(len, said)))
        found = matches(list(chain.from_iterable(said)), hyp.words)
        first, end = found[bounds[:-1]], found[bounds[1:] - 1] + 1
        whole = (np.minimum.reduceat(found, bounds[:-1]) >= 0) & (end - first == bounds[1:] - bounds[:-1])
        self.known = whole.nonzero()[0]
        """The words whose likeliest reading was heard."""
        self.start, self.end = hyp.start[first[self.known]], hyp.end[end[self.known] - 1]
        """[known] Their frames."""
        self._frames, self._certain, self._tight = len(hyp.speech), whole, np.zeros(len(bounds), np.bool_)

        low, high = (
            _padded(self.known + 1, before=0),
            _padded(self.known, after=len(whole)),
        )  # the joints around each gap
        ref = bounds[high] - bounds[low]
        spoken = _padded(first[self.known], after=len(hyp.words)) - _padded(end[self.known], before=0)
        self._tight[low[ref + spoken == 0]] = True
        self._tight[-1] &= hyp.finished
        word, excess = _LETTERS_PER_WORD if hyp.by_letter else 1, abs(ref - spoken)
        large = (np.maximum(ref, spoken) > _LONG_GAP * word) | (excess > _UNEVEN_GAP * word)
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
        cuts, frames = _padded(inner, 0, len(self._certain)), _padded(self.start[after], 0, self._frames)
        pauses, loose = _padded(self.start[after] - self.end[after - 1], 0, 0), offsets_of(~tight)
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
                        words=words,
                        frames=span,
                        certain=self._certain[words],
                        tight=tight[_padded(words, after=words[-1] + 1)],
                        claimed=claimed[span],
                        troubled=at in troubled,
                    )
                at = onward


def likeliest_tokens(readings: Sequence[SpokenForms], by_letter: bool) -> list[tuple[str, ...]]:
    """Each word's likeliest reading, in words or letters. One that has none gets a token that matches nothing."""
    said = [reading.ways[0] if reading.ways else ("\0",) for reading in readings]
    return [tuple("".join(words)) for words in said] if by_letter else said


def _padded(values: Longs, before: int | None = None, after: int | None = None) -> Longs:
    return np.concatenate([part for part in ([before], values, [after]) if part is values or part[0] is not None])


def matches(ref: Sequence[str], hyp: Sequence[str]) -> Longs:
    """Anchor a reference in a hypothesis, by the longest chain of runs of words that both have.

    [written word] The heard word that it is, or -1. They rise, and come in runs.
    """
    numbers = {word: number for number, word in enumerate(dict.fromkeys([*ref, *hyp]))}
    first, second = (np.fromiter(map(numbers.__getitem__, words), np.int64, len(words)) for words in (ref, hyp))
    return _matches(first, second, len(numbers))


@kernel
def _run_keys(words: Longs, length: int) -> Longs:
    """Hash each run of `length` consecutive word numbers."""
    keys = np.zeros(max(len(words) - length + 1, 0), np.int64)
    for at in range(len(keys)):
        for word in words[at : at + length]:
            keys[at] = (keys[at] + word + 1) * 0x2545F4914F6CDD1D
    return keys


@kernel
def _run_length(words: Longs, vocabulary: int) -> int:
    """How many words in a row are unlikely to match by chance, from the entropy of the text's words."""
    counts, entropy = np.zeros(vocabulary), 0.0
    for word in words:
        counts[word] += 1
    for word in words:
        entropy -= math.log2(counts[word] / len(words)) / len(words)
    return max(_SHORTEST, math.ceil(_BITS / max(entropy, _BITS / _LONGEST)))


@kernel
def _extend(ref: Longs, hyp: Longs, found: Longs) -> None:
    """Match the words that two texts share at each end of a gap, as at the start and the end of a short text."""
    low, first = 0, 0
    for anchor in range(len(ref) + 1):
        if anchor == len(ref) or found[anchor] >= 0:
            high, end = anchor, found[anchor] if anchor < len(ref) else len(hyp)
            after = end + 1
            while low < high and first < end and ref[low] == hyp[first]:
                found[low], low, first = first, low + 1, first + 1
            while low < high and first < end and ref[high - 1] == hyp[end - 1]:
                found[high - 1], high, end = end - 1, high - 1, end - 1
            low, first = anchor + 1, after


@kernel
def _matches(ref: Longs, hyp: Longs, vocabulary: int) -> Longs:
    """The longest common subsequence of the two texts' runs, as the longest rising one of their shared places."""
    length = _run_length(ref, vocabulary)
    wanted, keys = _run_keys(ref, length), _run_keys(hyp, length)
    order = np.argsort(keys, kind="mergesort")
    keys = keys[order]
    links = np.empty((len(wanted) * _MOST_PLACES, 3), np.int32)  # written run, heard run, the link before
    tails, ends, size, count = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int64), 0, 0
    for at in range(len(wanted)):
        low, high = np.searchsorted(keys, wanted[at]), np.searchsorted(keys, wanted[at] + 1)
        if high - low > _MOST_PLACES:
            middle = low + np.searchsorted(order[low:high], at * len(keys) // len(wanted))
            low = min(max(low, middle - _MOST_PLACES // 2), high - _MOST_PLACES)
            high = low + _MOST_PLACES
        for place in order[low:high][::-1]:
            rank = np.searchsorted(tails[:size], place)
            if rank == size or place < tails[rank]:
                links[count, 0], links[count, 1], links[count, 2] = at, place, ends[rank - 1] if rank else -1
                tails[rank], ends[rank], size, count = place, count, max(size, rank + 1), count + 1
    found, link = np.full(len(ref), -1), ends[size - 1] if size else -1
    next_ref, next_hyp = len(ref), len(hyp)
    while link >= 0:
        at, place = links[link, 0], links[link, 1]
        for step in range(min(length, next_ref - at, next_hyp - place)):
            found[at + step] = place + step
        next_ref, next_hyp, link = at, place, links[link, 2]
    _extend(ref, hyp, found)
    return found
