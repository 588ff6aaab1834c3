"""From blocks of channels x samples to one channel: a mix of them all, a chosen one, or each in turn."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import IO

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput

Spool = Callable[[], AbstractContextManager[IO[bytes]]]
"""Opens a temporary file."""
_ALIKE = 0.5  # the correlation from which two channels are taken to hold the same sound
_LEAST_SAMPLES = 256  # fewer may be alike by chance
_READ_BYTES = 1 << 18


def check_channel(channel: int | None, count: int) -> None:
    """Refuse a channel that the audio doesn't have."""
    if isinstance(channel, str):
        raise InvalidInput("`channel` is one channel's number; `decode_channels` decodes them all")
    if channel is not None and not 0 <= channel < count:
        raise InvalidInput(f"there is no channel {channel}: the audio has {count}, counted from 0")


def one_channel(blocks: Iterable[Floats], channel: int | None) -> Iterator[Floats]:
    """Pick a channel, or with None take the mean of them all.

    A channel that is wired the wrong way round would cancel the others. So one that runs against a block's loudest is
    inverted first, and stays so until it runs with it.
    """
    signs = np.ones(0, np.float32)
    for block in blocks:
        check_channel(channel, len(block))
        if channel is not None or len(block) == 1:
            yield np.ascontiguousarray(block[channel or 0])
            continue
        signs = signs if len(signs) == len(block) else np.ones(len(block), np.float32)
        signs = _polarities(block, signs) if block.shape[1] >= _LEAST_SAMPLES else signs
        yield sum((sign * row for sign, row in zip(signs[1:], block[1:], strict=True)), block[0]) / len(block)


def _polarities(block: Floats, before: Floats) -> Floats:
    """[channel] -1 if it is to be inverted, which the first never is, and otherwise 1."""
    centred = np.array(block, order="C")
    centred -= centred.mean(1, keepdims=True)
    norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    products = np.einsum("ij,j->i", centred, centred[loudest := int(norms.argmax())])
    signs = np.where(np.abs(products) > _ALIKE * norms * norms[loudest], np.sign(products) * before[loudest], before)
    return signs * signs[0]


def each_channel(blocks: Iterator[Floats], count: int, spool: Spool) -> Iterator[Iterator[Floats]]:
    """Yield the blocks of each channel in turn, from one reading. The later ones wait in files that `spool` makes."""
    with ExitStack() as stack:
        files = [stack.enter_context(spool()) for _ in range(count - 1)]

        def first() -> Iterator[Floats]:
            for block in blocks:
                if len(block) != count:
                    raise InvalidInput(f"the audio changes from {count} channels to {len(block)}; pick one `channel`")
                for file, row in zip(files, block[1:], strict=True):
                    file.write(row.tobytes())
                yield np.ascontiguousarray(block[0])

        yield (reading := first())
        for _ in reading:  # in case its reader stopped early
            pass
        yield from map(_read_back, files)


def _read_back(file: IO[bytes]) -> Iterator[Floats]:
    file.seek(0)
    while data := file.read(_READ_BYTES):
        yield np.frombuffer(bytearray(data), np.float32)
