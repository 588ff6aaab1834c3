"""What the steps of graph building share: grouping arcs, joining them up, and growing a result within a limit."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Longs, Records, readonly, with_capacity
from wordlattice.core.errors import TooLarge
from wordlattice.fst.fst import FST_ARC, Fst, FstArcs
from wordlattice.jit.compile import inner, kernel
from wordlattice.jit.hashmap import extend_hash, intern, new_map

Arcs = tuple[Any, Any, Any, Any, Any]
"""Sources, inputs, outputs, weights and targets, which broadcast against each other."""
PAIRING = np.dtype([("state", "i4"), ("final", "f4"), ("memory", "i8")])
"""A state of a product: one of the old graph, and what is remembered of the way there."""
Pairings: TypeAlias = Records


def transducer(start: int, final: Any, *parts: Arcs) -> Fst:
    """Make an FST from its final weights and some groups of arcs."""
    shapes = [np.broadcast(*part) for part in parts]
    total, at = sum(shape.size for shape in shapes), 0
    source, arcs = np.empty(total, np.int32), np.empty(total, FST_ARC)
    columns = (source, arcs["input"], arcs["output"], arcs["weight"], arcs["target"])
    for part, shape in zip(parts, shapes, strict=True):
        for column, values in zip(columns, part, strict=True):
            column[at : at + shape.size].reshape(shape.shape)[...] = values
        at += shape.size
    return Fst(int(start), np.asarray(final, np.float32), source, arcs)


def arcs_of(fst: Fst, chosen: Any = slice(None)) -> Arcs:
    """The chosen arcs of an FST, in the form that `transducer` takes."""
    arcs = fst.arcs[chosen]
    return fst.source[chosen], arcs["input"], arcs["output"], arcs["weight"], arcs["target"]


def with_states(final: Floats, count: int) -> Floats:
    """Final weights for `count` states, of which the new ones aren't final."""
    return np.concatenate((final, np.full(count - len(final), np.inf, np.float32)))


def check_size(arcs: int, max_arcs: int) -> None:
    """Raise `TooLarge` if a graph would have too many arcs."""
    if arcs > max_arcs:
        raise TooLarge(f"the graph would have more than {max_arcs:,} arcs; use a smaller grammar or language model")


def grouped(keys: Ints | Longs, count: int) -> tuple[Longs, Ints]:
    """Sort by key, stably and in linear time. Returns where each key below `count` begins, and the order."""
    return _grouped(readonly(keys, np.int32), count)


@kernel
def _grouped(keys: Ints, count: int) -> tuple[Longs, Ints]:
    """A counting sort of `keys`."""
    first, order = np.zeros(count + 2, np.int64), np.empty(len(keys), np.int32)
    for key in keys:
        first[key + 2] += 1
    for key in range(count):
        first[key + 2] += first[key + 1]
    for at in range(len(keys)):
        order[first[keys[at] + 1]] = at
        first[keys[at] + 1] += 1
    return first[:-1], order


def by_source(fst: Fst) -> tuple[Longs, Records]:
    """Where each state's arcs begin, and the arcs in that order."""
    first, order = grouped(fst.source, len(fst.final))
    return first, fst.arcs.take(order)


def splice(fst: Fst, pieces: Mapping[int, Fst], max_arcs: int) -> Fst:
    """Put a copy of an acceptor in the place of each arc that reads its label. The arc's output comes after it."""
    if not pieces or not len(chosen := np.flatnonzero(fst.arcs["input"] >= min(pieces))):
        return fst
    labels, place = np.unique(fst.arcs["input"][chosen], return_inverse=True)
    first, order = grouped(place, len(labels))
    parts: list[Arcs] = []
    kept, states, size = np.ones(len(fst.arcs), bool), len(fst.final), len(fst.arcs)
    for number, label in enumerate(labels.tolist()):
        if piece := pieces.get(label):
            these = chosen[order[first[number] : first[number + 1]], None]
            check_size(size := size + len(these) * len(piece.arcs), max_arcs)
            old, arcs, ends = fst.arcs[these], piece.arcs, np.flatnonzero(piece.final < np.inf)
            base, entries = (
                states + len(piece.final) * np.arange(len(these))[:, None],
                arcs[piece.source == piece.start],
            )
            parts += [
                (fst.source[these], entries["input"], 0, old["weight"] + entries["weight"], base + entries["target"]),
                (base + piece.source, arcs["input"], 0, arcs["weight"], base + arcs["target"]),
                (base + ends, 0, old["output"], piece.final[ends], old["target"]),
            ]
            kept[these], states = False, states + len(these) * len(piece.final)
    return transducer(fst.start, with_states(fst.final, states), arcs_of(fst, kept), *parts)


def product(fst: Fst, walk: Callable[..., tuple[int, int]], settings: tuple[Any, ...], max_arcs: int) -> Fst:
    """The part that can be reached of a graph times an automaton, which the kernel `walk` stands for.

    The kernel gets the graph, the settings, a map and arrays to fill. It returns how many states and arcs it made, or
    no states if it may run out of room.
    """
    first, arcs = by_source(fst)
    final = readonly(fst.final, np.float32)

    def attempt(capacity: int) -> Fst | None:
        pairings, source = np.empty(capacity, PAIRING), np.empty(6 * capacity, np.int32)
        made = np.empty(len(source), FST_ARC)
        states, count = walk(fst.start, final, first, arcs, *settings, new_map(capacity), pairings, source, made)
        check_size(count if states else max(count, capacity), max_arcs)
        return Fst(0, pairings["final"][:states].copy(), source[:count], made[:count]) if states else None

    return with_capacity(attempt, 2 * len(fst.final) + 1024, factor=3)


@inner
def reach(seen: Longs, pairings: Pairings, states: int, state: int, memory: int) -> tuple[int, int]:
    """A pairing's number, and the new number of states."""
    number = intern(seen, extend_hash(extend_hash(0, state), memory), states)
    if number == states:
        pairings[number].state, pairings[number].memory = state, memory
    return number, max(states, number + 1)


@inner
def emit(sources: Ints, arcs: FstArcs, count: int, source: int, label: int, output: int, weight: float, to: int) -> int:
    """Write an arc, and return the new number of arcs."""
    arc, sources[count] = arcs[count], source
    arc.input, arc.output, arc.weight, arc.target = label, output, weight, to
    return count + 1
