"""A lattice as a file has it, and the checks and sorting that make a `Lattice` of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints, Longs, Records, offsets_of, ranges, readonly
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_ARC_FRAMES, MAX_LATTICE_ARCS, MAX_WORD_LENGTH
from wordlattice.core.text import quoted
from wordlattice.jit.compile import kernel
from wordlattice.lattice.lattice import RUN, Lattice, Scales

END = -1
"""The target of an arc that stands for a final weight."""
LARGEST_COST = 1e15


class EmptyLattice(InvalidInput):
    """No path leads from the start to an end."""


@dataclass(frozen=True, slots=True, eq=False)
class RawLattice:
    """A lattice as a file has it.

    Arcs in any order, between states with any numbers. An infinite cost removes an arc.
    """

    start: int
    source: Longs  # [arc]
    target: Longs  # [arc] a state, or END
    label: Longs  # [arc] 0 is no word
    graph_cost: Doubles  # [arc]
    acoustic_cost: Doubles  # [arc]
    length: Longs  # [arc] its frames
    names: Mapping[int, str] | Sequence[str] | None = None  # of the labels, if the file has words and not numbers
    units: Ints | None = None  # each arc's Kaldi input labels, one for each frame, laid end to end
    log_mass: Doubles | None = None
    lm_cost: Doubles | None = None
    form: Longs | None = None  # [arc] index into `forms`, as in a `Lattice`
    forms: tuple[str, ...] = ("",)
    scales: Scales | None = None
    frame_shift: float | None = None
    first_frame: int = 0


def check_arc_count(count: int) -> None:
    """Refuse a lattice with too many arcs."""
    if count > MAX_LATTICE_ARCS:
        raise TooLarge(f"a lattice may have {MAX_LATTICE_ARCS} arcs; prune it, or send it in parts")


def as_lattice(
    raw: RawLattice, names: Mapping[int, str] | Sequence[str] | None, scales: Scales, max_frames: int
) -> tuple[Lattice, dict[str, int]]:
    """Check, trim and sort a raw lattice.

    The lattice, without arcs that lie on no path, and each word's label. With no `names`, words are numbers.
    """
    check_arc_count(len(raw.source))
    if raw.first_frame:
        raw = _with_leading_silence(raw)
    arcs = np.flatnonzero(np.maximum(raw.graph_cost, raw.acoustic_cost) != np.inf)
    if not np.all(np.maximum(np.abs(raw.graph_cost), np.abs(raw.acoustic_cost))[arcs] <= LARGEST_COST):
        raise InvalidInput(f"the lattice has a cost that is NaN, or beyond {LARGEST_COST:g}")
    if np.any(raw.length < 0):
        raise InvalidInput("the lattice has an arc that goes back in time")
    states, source, target = _renumbered(raw.start, raw.source[arcs], raw.target[arcs])
    frame, rank, useful, fault = _order(source, target, readonly(raw.length[arcs], np.int64), len(states))
    if fault > 0:
        raise InvalidInput(f"the lattice has a cycle that leads to state {states[fault - 1]}; it must be acyclic")
    if fault < 0:
        raise InvalidInput(f"paths reach state {states[-fault - 1]} of the lattice after different numbers of frames")
    if not useful.any():
        raise EmptyLattice("the lattice is empty: no path leads from its start to a final state")
    arcs, source, target = arcs[useful], source[useful], target[useful]
    if frame.max() > max_frames or raw.length[arcs].sum() > MAX_ARC_FRAMES:
        raise TooLarge(f"a lattice may last {max_frames} frames, and its arcs {MAX_ARC_FRAMES} together")
    for side in (0, 1):  # a lone first or last arc that says nothing is left out
        outer = np.flatnonzero((source, target)[side] == side)
        if len(outer) == 1 < len(arcs) and _is_void(raw, arcs[outer[0]]):
            arcs, source, target = (np.delete(column, outer) for column in (arcs, source, target))

    used = np.flatnonzero(np.bincount(np.append(source, target)))
    nodes = used[np.lexsort((rank[used], frame[used]))]
    number = np.zeros(len(states), np.int32)
    number[nodes] = np.arange(len(nodes))
    order = np.argsort(number[source], kind="stable")
    arcs, source, target = arcs[order], source[order], target[order]
    words, word, labels = _word_table(raw.label[arcs], names)
    runs, last_run = _runs(raw, arcs, frame[source])
    nothing = np.zeros(len(arcs))
    lattice = Lattice(
        frame=frame[nodes].astype(np.int32),
        source=number[source],
        target=number[target],
        word=word,
        graph_cost=raw.graph_cost[arcs],
        acoustic_cost=raw.acoustic_cost[arcs],
        lm_cost=nothing if raw.lm_cost is None else raw.lm_cost[arcs],
        log_mass=nothing if raw.log_mass is None else raw.log_mass[arcs],
        last_run=last_run,
        runs=runs,
        words=words,
        scales=scales,
        beam=np.inf,
        form=(nothing if raw.form is None else raw.form[arcs]).astype(np.int32),
        forms=raw.forms,
    )
    return lattice, labels


def _with_leading_silence(raw: RawLattice) -> RawLattice:
    start = int(max(raw.source.max(), raw.target.max())) + 1
    arc = {"source": start, "target": raw.start, "length": raw.first_frame}
    columns = ("source", "target", "length", "label", "graph_cost", "acoustic_cost", "log_mass", "lm_cost", "form")
    longer: dict[str, Any] = {
        name: np.append(column, arc.get(name, 0)) for name in columns if (column := getattr(raw, name)) is not None
    }
    return replace(raw, start=start, **longer)


def _is_void(raw: RawLattice, arc: int) -> bool:
    if raw.form is not None and raw.form[arc]:
        return False
    return not (raw.label[arc] or raw.length[arc] or raw.graph_cost[arc] or raw.acoustic_cost[arc])


def _renumbered(start: int, source: Longs, target: Longs) -> tuple[Longs, Longs, Longs]:
    """The start becomes 0, END becomes 1, and the other states keep their order. Returns their old numbers too."""
    ends = np.concatenate(([start, END], source, target))
    ends[ends == start] = END - 1
    if ends.max() < 4 * len(ends):  # as in nearly every file; it needs no sort
        present = np.bincount(ends + 2) > 0
        states, ends = np.flatnonzero(present) - 2, (np.cumsum(present) - 1)[ends + 2]
    else:
        states, ends = np.unique(ends, return_inverse=True)
    states[0] = start
    return states, ends[2 : 2 + len(source)], ends[2 + len(source) :]


@kernel
def _order(source: Longs, target: Longs, length: Longs, states: int) -> tuple[Longs, Longs, Flags, int]:
    """Sort the states topologically, by Kahn's algorithm, and time them as Kaldi's `LatticeStateTimes` does.

    Each state's frame and place in a topological order, and the arcs that lie on a path. The last number is 0, or one
    more than a state after a cycle, or minus that for a state with two frames.
    """
    first, sibling = np.full(states, -1), np.empty(len(source), np.int64)  # each state's arcs are a linked list
    for arc in range(len(source) - 1, -1, -1):
        first[source[arc]], sibling[arc] = arc, first[source[arc]]
    waiting, queue, size = np.zeros(states, np.int64), np.zeros(states, np.int64), 1
    for at in range(states):
        arc = first[queue[at]] if at < size else -1
        while arc >= 0:
            if waiting[target[arc]] == 0 and target[arc] != 0:
                queue[size], size = target[arc], size + 1
            waiting[target[arc]] += 1
            arc = sibling[arc]
    frame, rank, useful = np.full(states, -1), np.zeros(states, np.int64), np.zeros(len(source), np.bool_)
    frame[0], size, forward = 0, 1, True
    for at in range(states if waiting[0] == 0 else 0):
        arc = first[queue[at]] if at < size else -1
        while arc >= 0:
            head, arrival = target[arc], frame[source[arc]] + length[arc]
            if head != 1 and 0 <= frame[head] != arrival:
                return frame, rank, useful, -head - 1
            frame[head], waiting[head] = max(frame[head], arrival), waiting[head] - 1
            forward &= head == 1 or head > source[arc]
            if waiting[head] == 0:
                queue[size], size = head, size + 1
            arc = sibling[arc]
    waiting[1] = 0
    if waiting.any():
        return frame, rank, useful, int(np.argmax(waiting > 0)) + 1
    ends = np.zeros(states, np.bool_)
    ends[1] = True
    for at in range(size - 1, -1, -1):
        state = queue[at]
        arc, rank[state] = first[state], state if forward else at
        while arc >= 0:
            useful[arc] = ends[target[arc]]
            ends[state] |= useful[arc]
            arc = sibling[arc]
    rank[1] = states
    return frame, rank, useful, 0


def _word_table(
    label: Longs, names: Mapping[int, str] | Sequence[str] | None
) -> tuple[tuple[str, ...], Ints, dict[str, int]]:
    used, place = np.unique(label, return_inverse=True)
    table, labels, numbers = {"": 0}, dict[str, int](), []
    for number in used.tolist():
        try:
            text = "" if number == 0 else str(number) if names is None else names[number]
        except LookupError:
            raise InvalidInput(f"the lattice has label {number}, which the symbol table lacks") from None
        if len(text) > MAX_WORD_LENGTH:
            raise TooLarge(f"a word may have {MAX_WORD_LENGTH} characters, but the lattice has {quoted(text)}")
        numbers.append(table.setdefault(text, len(table)))
        labels.setdefault(text, number)
    return tuple(table), np.array(numbers, np.int32)[place], labels


def _runs(raw: RawLattice, arcs: Longs, start: Longs) -> tuple[Records, Ints]:
    """Input label k is unit k - 1."""
    if raw.units is None:
        return np.zeros(0, RUN), np.full(len(arcs), -1, np.int32)
    length = raw.length[arcs]
    units, offsets = raw.units[ranges(offsets_of(raw.length)[arcs], length)], offsets_of(length)
    opens = np.zeros(len(units) + 1, np.bool_)
    opens[offsets] = True
    begins = np.flatnonzero(opens[:-1] | (units != np.roll(units, 1)))
    runs = np.empty(len(begins), RUN)
    runs["unit"], runs["start"] = units[begins] - 1, ranges(start, length)[begins]
    runs["previous"] = np.where(opens[begins], -1, np.arange(len(begins)) - 1)
    return runs, np.where(length > 0, np.searchsorted(begins, offsets[1:]) - 1, -1)
