"""Applies CTC's rule to a lattice that has an arc for each frame and unit, as PyLaia writes them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wordlattice.core.arrays import ranges
from wordlattice.lattice.characters.lattice import REPEAT
from wordlattice.lattice.lattice import ARC_COLUMNS, Lattice, pruned_to_fit

_MOST_ARCS = 4_000_000


def collapsed(lattice: Lattice, blank: int, separators: Sequence[int]) -> Lattice:
    """The same paths, with blanks as silence and a character's further frames as the word REPEAT.

    `blank` and `separators` are indexes into the lattice's words. Each node is split by the unit that led to it, so a
    lattice that would grow too large is pruned first.
    """
    while (split := _split(lattice, blank, separators)) is None:
        lattice = pruned_to_fit(lattice, len(lattice.word) // 2)
    return split


def _split(lattice: Lattice, blank: int, separators: Sequence[int]) -> Lattice | None:
    width, last, first = len(lattice.words), len(lattice.frame) - 1, lattice.first_arc
    word = np.where(lattice.word == blank, 0, lattice.word)
    passes = (lattice.word == 0) & (lattice.end_frame == lattice.start_frame)  # an epsilon parts no two units
    keys = np.unique(np.append(0, (lattice.target.astype(np.int64) * width + word * (lattice.target < last))[~passes]))
    while True:
        node, held = np.divmod(keys, width)
        degree = first[node + 1] - first[node]
        if degree.sum() > _MOST_ARCS and lattice.beam > 0:
            return None
        arc, source = ranges(first[node], degree), np.repeat(np.arange(len(keys)), degree)
        target = lattice.target[arc].astype(np.int64)
        reached = target * width + np.where(passes[arc], held[source], word[arc]) * (target < last)
        if np.isin(reached, keys).all():
            break
        keys = np.union1d(keys, reached)
    columns = {name: getattr(lattice, name)[arc] for name in ARC_COLUMNS}
    columns["word"] = np.where((word[arc] == held[source]) & ~np.isin(word[arc], [0, *separators]), width, word[arc])
    columns |= {"source": source, "target": keys.searchsorted(reached)}
    return replace(lattice, frame=lattice.frame[node], words=(*lattice.words, REPEAT), **columns)
