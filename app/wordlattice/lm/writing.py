"""Writes an n-gram model as an ARPA file."""

import bz2
import gzip
import lzma
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Ints, Longs, offsets_of, readonly
from wordlattice.core.files import replacing
from wordlattice.jit.compile import inner, kernel, u64
from wordlattice.lm.ngrams import THREADS, NGrams, Order

_PIECE_BYTES = 4 << 20
_NUMBER_BYTES = 12
_IMPOSSIBLE = 99.0  # toolkits write a probability of 0 as -99
Compressor = Callable[[bytes | memoryview], bytes]
_COMPRESSORS: dict[str, Compressor] = {
    ".gz": partial(gzip.compress, compresslevel=1, mtime=0),
    ".bz2": bz2.compress,
    ".xz": partial(lzma.compress, preset=1),
}


def write_arpa(model: NGrams, path: Path) -> None:
    """Write a model as an ARPA file, compressed if its suffix says so. The file is replaced only once it is whole."""
    with replacing(path) as file:
        stream_arpa(model, file, _COMPRESSORS.get(path.suffix))


def stream_arpa(model: NGrams, file: IO[bytes], compress: Compressor | None = None) -> None:
    """Write a model as ARPA to an open file.

    Pieces are made on several threads. Each is compressed by itself, and readers join those.
    """

    def finished(piece: Callable[[], bytes | memoryview]) -> bytes | memoryview:
        return compress(piece()) if compress else piece()

    pending: deque[Future[bytes | memoryview]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for piece in _pieces(model):
            pending.append(pool.submit(finished, piece))
            if len(pending) > THREADS:
                file.write(pending.popleft().result())
        for last in pending:
            file.write(last.result())


def _pieces(model: NGrams) -> Iterator[Callable[[], bytes | memoryview]]:
    encoded = [word.encode() for word in model.words]
    letters, sizes = np.frombuffer(b"".join(encoded), np.uint8), np.array(list(map(len, encoded)))
    bounds = offsets_of(sizes)

    def lines(order: Order, part: slice) -> memoryview:
        words, cost, backoff = (readonly(column[part]) for column in order)
        return _lines(words, cost, backoff, letters, bounds).data

    counts = "".join(f"ngram {length}={len(order.cost)}\n" for length, order in enumerate(model.orders, 1))
    yield f"\\data\\\n{counts}".encode
    for length, order in enumerate(model.orders, 1):
        yield f"\n\\{length}-grams:\n".encode
        step = max(1, int(_PIECE_BYTES / (length * sizes.mean() + 2 * _NUMBER_BYTES)))
        for first in range(0, len(order.cost), step):
            yield partial(lines, order, slice(first, first + step))
    yield "\n\\end\\\n".encode


@inner
def _put_log(text: Bytes, at: int, cost: float) -> int:
    """Write the cost as a log10, to six decimal places."""
    number = u64(min(abs(cost) / math.log(10), _IMPOSSIBLE) * 1e6 + 0.5)
    if cost > 0 and number > 0:
        text[at], at = 45, at + u64(1)
    end = at + u64(8 + (number >= 10_000_000))
    for place in range(end - at):
        if place == 6:
            text[end - u64(7)] = 46
        else:
            text[end - u64(place + 1)], number = u64(48) + number % u64(10), number // u64(10)
    return end


@kernel
def _lines(words: Ints, cost: Doubles, backoff: Doubles, letters: Bytes, bounds: Longs) -> Bytes:
    """Format n-grams as ARPA lines. `letters` holds the words' UTF-8 end to end, between `bounds`."""
    size = 2 * _NUMBER_BYTES * len(cost)
    for word in words.ravel():
        size += bounds[u64(word + 1)] - bounds[u64(word)] + 1
    text, at = np.empty(size, np.uint8), u64(0)
    for gram in range(len(cost)):
        at = _put_log(text, at, cost[gram])
        for position in range(words.shape[1]):
            word = u64(words[gram, position])
            text[at], at = 32 if position else 9, at + u64(1)
            for letter in range(u64(bounds[word]), u64(bounds[word + u64(1)])):
                text[at], at = letters[letter], at + u64(1)
        if backoff[gram] != 0:
            text[at] = 9
            at = _put_log(text, at + u64(1), backoff[gram])
        text[at], at = 10, at + u64(1)
    return text[:at]
