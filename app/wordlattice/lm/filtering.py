"""Cuts a model down to what one text needs, which is far quicker than compiling all of it."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from wordlattice.core.arrays import Flags, Ints, readonly
from wordlattice.jit.compile import kernel
from wordlattice.jit.hashmap import extend_hash, slot_of
from wordlattice.lm.backoff_fsa import NEUTRAL
from wordlattice.lm.corpus import Corpus
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, NGrams, Order
from wordlattice.lm.scoring import LanguageModel

_SLOTS_PER_SYMBOL, _MOST_SLOTS = 16, 1 << 28


def filtered(model: NGrams, corpus: Corpus) -> NGrams:
    """Cut a model down to the n-grams of a text, which it then scores just as the whole model does."""
    return NGrams(model.words, [model.orders[0], *map(sieve_for(corpus, model.words), model.orders[1:])])


def sieve_for(corpus: Corpus, words: Sequence[str]) -> Callable[[Order], Order]:
    """Keeps the n-grams that the text has. They are matched by hash alone, since one too many does no harm."""
    names = LanguageModel(words, NEUTRAL)
    start, end = names.symbols([SENTENCE_START, SENTENCE_END]).tolist()
    text = readonly(corpus.framed(names.symbols(corpus.words), start, end))

    @cache
    def marks(length: int) -> Flags:
        return _mark(text, length, np.zeros(min(_SLOTS_PER_SYMBOL * len(text), _MOST_SLOTS), np.bool_))

    def sift(order: Order) -> Order:
        kept = np.flatnonzero(_marked(readonly(order.words), marks(order.words.shape[1])))
        return Order._make(column.take(kept, axis=0) for column in order)

    return sift


@kernel
def _mark(text: Ints, length: int, marks: Flags) -> Flags:
    """Set the bit in `marks` for the hash of each n-gram of the text."""
    for start in range(len(text) - length + 1):
        key = 0
        for position in range(length):
            key = extend_hash(key, text[start + position])
        marks[slot_of(key, len(marks))] = True
    return marks


@kernel
def _marked(grams: Ints, marks: Flags) -> Flags:
    """Whether the bit in `marks` is set for each row of `grams`."""
    found = np.empty(len(grams), np.bool_)
    for gram in range(len(grams)):
        key = 0
        for position in range(grams.shape[1]):
            key = extend_hash(key, grams[gram, position])
        found[gram] = marks[slot_of(key, len(marks))]
    return found
