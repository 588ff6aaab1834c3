"""Cuts a model down to what one text needs, which is far quicker than compiling all of it."""

import numpy as np

from wordlattice.core.arrays import Flags, Ints, sealed
from wordlattice.core.hashing import extend_hash, slot_of
from wordlattice.core.jit import kernel
from wordlattice.lm.ngrams import NGrams, Order

_SLOTS_PER_SYMBOL, _MOST_SLOTS = 16, 1 << 28


def filtered(model: NGrams, text: Ints) -> NGrams:
    """It scores this text, which has its sentence marks, just as the whole model does.

    N-grams are matched by their hashes alone: keeping one too many does no harm.
    """
    orders = model.orders[:1]
    for order in model.orders[1:]:
        marks = np.zeros(min(_SLOTS_PER_SYMBOL * len(text), _MOST_SLOTS), np.bool_)
        kept = np.flatnonzero(_occurs(sealed(order.words), sealed(text), marks))
        orders.append(Order._make(column.take(kept, axis=0) for column in order))
    return NGrams(model.words, orders)


@kernel
def _occurs(grams: Ints, text: Ints, marks: Flags) -> Flags:
    length, found = grams.shape[1], np.empty(len(grams), np.bool_)
    for start in range(len(text) - length + 1):
        key = 0
        for position in range(length):
            key = extend_hash(key, text[start + position])
        marks[slot_of(key, len(marks))] = True
    for gram in range(len(grams)):
        key = 0
        for position in range(length):
            key = extend_hash(key, grams[gram, position])
        found[gram] = marks[slot_of(key, len(marks))]
    return found
