"""Archives of Kaldi lattices, compact or not. `kaldi_text` and `kaldi_binary` have the two encodings."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from wordlattice.core.arrays import Ints, Longs, offsets_of, ranges, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import sniff
from wordlattice.jit.compile import kernel
from wordlattice.lattice.io.kaldi_binary import entries as binary_entries
from wordlattice.lattice.io.kaldi_binary import write as write_binary
from wordlattice.lattice.io.kaldi_text import entries as text_entries
from wordlattice.lattice.io.kaldi_text import write as write_text
from wordlattice.lattice.io.raw import END, RawLattice
from wordlattice.lattice.lattice import Lattice, Runs

Buffer = bytes | memoryview


def entries(data: Buffer) -> Iterator[tuple[str, Callable[[], RawLattice]]]:
    """Each lattice's key, and how to read it."""
    for key, read in (binary_entries if sniff(data) == "fst" else text_entries)(data):
        yield key, partial(_compact, read)


def write_kaldi(lattice: Lattice, labels: Mapping[str, int], key: str, *, binary: bool) -> bytes:
    """Write a lattice as Kaldi's `CompactLattice`.

    An archive of one compact lattice. Frames whose units are unknown get input label 1.
    """
    length = (lattice.end_frame - lattice.start_frame).astype(np.int64)
    label = np.array([0, *(labels[word] for word in lattice.words[1:])])[lattice.word]
    units = frame_units(lattice) + 1
    key = re.sub(r"[\s\x00-\x1f\x7f]+", "_", key).lstrip("#") or "recording"
    return (write_binary if binary else write_text)(key, lattice, label, length, units)


def frame_units(lattice: Lattice) -> Ints:
    """Each arc's unit in each of its frames, laid end to end; 0 where the lattice doesn't say."""
    offsets = offsets_of(lattice.end_frame - lattice.start_frame)
    return _frame_units(readonly(lattice.runs), lattice.last_run, lattice.start_frame, offsets)


@kernel
def _frame_units(runs: Runs, last_run: Ints, start: Ints, offsets: Longs) -> Ints:
    """Unroll each arc's linked `runs`, from its `last_run` backwards, into a unit for each frame."""
    units = np.zeros(offsets[-1], np.int32)
    for arc, run in enumerate(last_run):
        end = offsets[arc + 1]
        while run >= 0:
            begin = offsets[arc] + max(runs[run].start - start[arc], 0)
            units[begin:end], end, run = runs[run].unit, begin, runs[run].previous
    return units


def _compact(read: Callable[[], tuple[RawLattice, bool]]) -> RawLattice:
    """As Kaldi does, join each chain of arcs that has no branch, and no word after its first arc."""
    raw, is_compact = read()
    assert raw.units is not None
    if np.any(raw.units < 1) or np.any(raw.label < 0):
        raise InvalidInput("the lattice has a negative label, or input label 0 in a frame")
    if is_compact:
        return raw
    states, ends = np.unique(np.concatenate((raw.source, raw.target)), return_inverse=True)
    source, target = ends.reshape(2, -1)
    inside = (np.bincount(source, minlength=len(states)) == 1) & (np.bincount(target, minlength=len(states)) == 1)
    inside[source[(raw.label != 0) | (raw.target == END) | (raw.source == raw.start)]] = False
    onward = np.full(len(states), -1)
    onward[source[inside[source]]] = np.flatnonzero(inside[source])
    heads = np.flatnonzero(~inside[source])
    order = _chains(heads, onward[target])
    firsts = np.flatnonzero(~inside[source[order]])
    return replace(
        raw,
        source=raw.source[heads],
        target=raw.target[order[np.append(firsts[1:], len(order)) - 1]],
        label=raw.label[heads],
        graph_cost=np.add.reduceat(raw.graph_cost[order], firsts),
        acoustic_cost=np.add.reduceat(raw.acoustic_cost[order], firsts),
        length=np.add.reduceat(raw.length[order], firsts),
        units=raw.units[ranges(offsets_of(raw.length)[order], raw.length[order])],
    )


@kernel
def _chains(heads: Longs, following: Longs) -> Longs:
    """List the arcs chain by chain, from each of the `heads` by way of `following`."""
    order, count = np.empty(len(following), np.int64), 0
    for arc in heads:
        while arc >= 0:
            order[count], count, arc = arc, count + 1, following[arc]
    return order[:count]
