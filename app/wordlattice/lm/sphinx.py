"""CMU Sphinx's binary n-gram format (`.lm.bin`), which holds the English trigram.

It is a trie that starts from an n-gram's last word and goes back in time. Each level past the unigrams is a packed
bit array of (word, back-off code, probability code, first child); the top level has only the word and the probability.
Codes index tables of 65,536 logs in base 1.0001.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from wordlattice.core.arrays import Bytes, Doubles, Floats, Longs
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text
from wordlattice.lm.ngrams import NEVER, NGrams, Order

MAGIC = b"Trie Language Model"
_CODE_BITS = 16
_UNIGRAM = np.dtype([("probability", "<f4"), ("backoff", "<f4"), ("children", "<u4")])


def parse_sphinx(data: bytes) -> NGrams:
    """Parse a Sphinx binary language model."""
    try:
        return _parse(data)
    except (ValueError, IndexError):
        raise InvalidInput("the Sphinx language model is cut short or damaged") from None


@np.errstate(invalid="ignore")
def _parse(data: bytes) -> NGrams:
    at = len(MAGIC)

    def take(dtype: DTypeLike, count: int) -> np.ndarray:
        nonlocal at
        array = np.frombuffer(data, dtype, count, at)
        at += array.nbytes
        return array

    def costs(logs: Floats) -> Doubles:
        return np.minimum(-math.log(1.0001) * logs.astype(np.float64), NEVER)

    counts = take("<u4", int(take("u1", 1)[0])).tolist()
    take("<i4", int(len(counts) > 1))  # the kind of quantisation, of which there is one
    tables = [costs(take("<f4", 1 << _CODE_BITS)) for _ in range(2 * len(counts) - 3)]
    unigrams = take(_UNIGRAM, counts[0] + 1)
    labels = np.arange(1, counts[0] + 1, dtype=np.int32)
    orders = [Order(labels[:, None], costs(unigrams["probability"][:-1]), costs(unigrams["backoff"][:-1]))]
    children = unigrams["children"].astype(np.int64)
    for level in range(1, len(counts)):
        top = level == len(counts) - 1
        widths = [counts[0].bit_length(), _CODE_BITS] + ([] if top else [_CODE_BITS, counts[level + 1].bit_length()])
        packed = take("u1", -(-(counts[level] + 1) * sum(widths) // 8) + 8)
        if children[-1] > counts[level]:  # it may be fewer: the header counts the room, not what is used
            raise ValueError
        word, *codes = _bit_fields(packed, widths, int(children[-1]) + 1)
        words = np.c_[labels[word[:-1]], np.repeat(orders[-1].words, np.diff(children), axis=0)]
        backoff = np.zeros(len(words)) if top else tables[2 * level - 1][codes[0][:-1]]
        orders.append(Order(words, tables[2 * level - 2][codes[0 if top else 1][:-1]], backoff))
        children = codes[-1]
    names = decode_text(take("u1", int(take("<u4", 1)[0])).tobytes().replace(b"\0", b"\n")).split("\n")[:-1]
    sound = all(np.all(column > -NEVER) for order in orders for column in (order.cost, order.backoff))
    if len(names) != counts[0] or not sound:
        raise ValueError
    return NGrams(["", *names], orders)


def _bit_fields(packed: Bytes, widths: list[int], count: int) -> list[Longs]:
    from_each_byte = np.ndarray(len(packed) - 7, "<i8", packed, strides=(1,))
    starts = np.arange(count) * sum(widths)
    offsets = np.cumsum([0, *widths[:-1]])
    return [
        (from_each_byte[(starts + offset) >> 3] >> ((starts + offset) & 7)) & ((1 << width) - 1)
        for offset, width in zip(offsets, widths, strict=True)
    ]
