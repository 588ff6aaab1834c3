"""The distinct n-grams of a text and their counts, in sorted order and in linear time."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Ints, Longs, offsets_of
from wordlattice.jit.compile import kernel, u64

BREAK = 0
"""No n-gram holds this symbol."""


class Grams(NamedTuple):
    """The n-grams of one length, sorted. Unigram n is word n, and so unigram 0 is never used."""

    word: Ints  # its last
    prefix: Ints  # the n-gram one shorter that it begins with; 0 for a unigram
    suffix: Ints  # and the one that it ends with
    times: Ints  # how often it occurs


def count_ngrams(text: Ints, words: int, order: int) -> list[Grams]:
    """Count the n-grams of each length up to `order`, as SRILM's `ngram-count` does.

    For a text of symbols below `words` that begins with a BREAK. Lengths that don't occur are left out. Take the
    occurrences of the n-grams in sorted order, put the word before each in front of it, and deal them out by that word:
    that lists the occurrences of the (n+1)-grams in sorted order. So each length takes one pass.
    """
    count = np.bincount(text, minlength=words)
    count[BREAK] = 0
    starts, none = offsets_of(count), np.zeros(words, np.int32)
    levels = [Grams(np.arange(words, dtype=np.int32), none, none, count.astype(np.int32))]
    places, spare = np.empty((2, starts[-1], 2), np.int32)
    _deal_words(text, starts[:-1].copy(), places)
    size, gram_at = len(places), text.copy()
    while len(levels) < order:
        ends = starts[:-1].copy()
        _deal(text, places[:size], ends, spare)
        prefix, suffix, counts = np.empty((3, size), np.int32)
        size, grams = _number(spare, starts, ends, places, gram_at, prefix, suffix, counts, len(levels) + 1 < order)
        if not grams:
            break
        levels.append(Grams(levels[-1].word[suffix[:grams]], prefix[:grams], suffix[:grams], counts[:grams]))
    return levels


@kernel
def _deal_words(text: Ints, ends: Longs, places: Ints) -> None:
    """Put each word's place in the text on that word's pile of `places`, which ends at `ends`."""
    for at in range(len(text)):
        word = u64(text[at])
        if word != BREAK:
            places[ends[word], 0], places[ends[word], 1] = at, word
            ends[word] += 1


@kernel
def _deal(text: Ints, places: Ints, ends: Longs, piles: Ints) -> None:
    """Put the word before each n-gram in front of it, and deal the results into `piles` by that word.

    A place is where an n-gram starts, and its number. In the piles, it is the longer n-gram's start and suffix.
    """
    before = np.empty(len(places), np.int32)
    for at in range(len(places)):  # on its own, so that the cache misses overlap
        before[at] = text[u64(places[at, 0] - 1)]
    for at in range(len(places)):
        word = u64(before[at])
        if word != BREAK:
            piles[u64(ends[word]), 0], piles[u64(ends[word]), 1] = places[at, 0] - 1, places[at, 1]
            ends[word] += 1


@kernel
def _number(
    piles: Ints,
    starts: Longs,
    ends: Longs,
    places: Ints,
    gram_at: Ints,
    prefix: Ints,
    suffix: Ints,
    count: Ints,
    more_to_come: bool,
) -> tuple[int, int]:
    """Gather the piles into places, and return how many places and n-grams there are."""
    size = grams = 0
    for word in range(len(ends)):
        previous = -1
        for at in range(starts[word], ends[word]):
            if piles[at, 1] != previous:
                previous = piles[at, 1]
                prefix[grams], suffix[grams], count[grams], grams = piles[at, 0], previous, 0, grams + 1
            count[grams - 1] += 1
            places[size, 0], places[size, 1], size = piles[at, 0], grams - 1, size + 1
    for gram in range(grams):
        prefix[gram] = gram_at[u64(prefix[gram])]
    for at in range(size if more_to_come else 0):
        gram_at[u64(places[at, 0])] = places[at, 1]
    return size, grams
