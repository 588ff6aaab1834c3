"""Merges the alignments between two cuts of a marked lattice into one segment.

A walker stands for all partial alignments that left the same cut, reached the same point and wrote the same outputs.
It keeps the best of them and the sum of all.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Records
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.jit.hashmap import extend_hash, pair_key, slot_of
from wordlattice.jit.sequences import Sequences, append
from wordlattice.lattice.forward_backward import add_costs, forward_backward, tolerance
from wordlattice.lattice.lattice import RUN, Runs
from wordlattice.lattice.state_lattice import Steps
from wordlattice.lattice.word_align.boundaries import END_POINT, Marks

SEGMENT = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),  # while it is a walker: the point reached
        ("frame", "i4"),  # where it ends
        ("in_word", "?"),
        ("labels", "i4"),  # the word labels met on the way, which need not be its own
        ("spelling", "i4"),
        ("last_run", "i4"),
        ("sibling", "i4"),  # the previous walker at the same point
        ("best", "f8"),  # the total cost from the start of the lattice
        ("summed", "f8"),  # the same, with every alignment of this segment
        ("graph", "f8"),
        ("acoustic", "f8"),
        ("lm", "f8"),
    ],
    align=True,
)
Segments: TypeAlias = Records
_TALLY = np.dtype([(name, "i8") for name in ("walkers", "frame_start", "segments", "runs", "nodes")], align=True)
_MOST_WALKERS = 1 << 17  # in the frames that one step spans
_WORK_PER_SEGMENT = 24


class Merged(NamedTuple):
    """Segments in order of their targets, from node 0 to the last segment's target."""

    segments: Segments
    runs: Runs
    sequences: Sequences


class _Walk(NamedTuple):
    tally: Records
    ring: Records  # walkers, by their number modulo its length
    slots: Ints  # an open-addressed table of the current frame's walkers
    newest: Ints  # [point] the head of its list of walkers
    node: Ints  # [point] its node, once it was cut at
    since: Ints  # [point] the first walker of its frame
    segments: Segments
    runs: Runs
    sequences: Sequences


def merge_alignments(steps: Steps, marks: Marks, step_cost: Doubles, beam: float, capacity: int) -> Merged | None:
    """Merge the alignments of each word, which is what Kaldi's lattice determinisation does for whole sentences.

    Every alignment within the beam is counted. None if that takes more than `capacity` segments, or as much work.
    """
    cost = step_cost[marks["step"]]
    alpha, beta = forward_backward(marks["source"], marks["target"], cost, END_POINT)
    ring = min(_MOST_WALKERS, 1 << capacity.bit_length())
    walk = _Walk(
        tally=np.zeros(1, _TALLY),
        ring=np.empty(ring + 1, SEGMENT),  # the last one is scratch
        slots=np.full(2 * ring, -1, np.int32),
        newest=np.full(len(beta), -1, np.int32),
        node=np.full(len(beta), -1, np.int32),
        since=np.zeros(len(beta), np.int32),
        segments=np.empty(capacity, SEGMENT),
        runs=np.empty(8 * capacity, RUN),
        sequences=Sequences.with_capacity(capacity),
    )
    if not _merge(steps, marks, cost, alpha, beta, float(beam), walk) or walk.sequences.full:
        return None
    return Merged(walk.segments[: walk.tally["segments"][0]], walk.runs[: walk.tally["runs"][0]], walk.sequences)


@inner
def _walker(walk: _Walk, number: int) -> np.record:
    return walk.ring[number & (len(walk.ring) - 2)]


@inner
def _depart(walk: _Walk, node: int, frame: int, cost: float) -> np.record:
    """A walker that is about to leave a node."""
    walker = walk.ring[len(walk.ring) - 1]
    walker.source, walker.labels, walker.spelling, walker.last_run, walker.sibling = node, 0, 0, -1, -1
    walker.best, walker.summed, walker.graph, walker.acoustic, walker.lm = cost, cost, 0, 0, 0
    walker.frame = frame
    return walker


@inner
def _extend(walk: _Walk, walker: np.record, mark: np.record, step: np.record, cost: float) -> None:
    tally = walk.tally[0]
    labels, spelling = i64(walker.labels), i64(walker.spelling)
    if step.output > 0:
        labels = append(walk.sequences, labels, step.output)
    elif step.output < 0:
        spelling = append(walk.sequences, spelling, step.unit)
    key = extend_hash(pair_key(mark.target, walker.source), pair_key(labels, spelling) * 40503)
    slot = slot_of(key, len(walk.slots))
    while walk.slots[slot] >= tally.frame_start:
        other = _walker(walk, walk.slots[slot])
        if (
            other.target == mark.target
            and other.source == walker.source
            and other.labels == labels
            and other.spelling == spelling
            and other.in_word == mark.in_word
        ):
            break
        slot = slot + 1 if slot + 1 < len(walk.slots) else 0
    if walk.slots[slot] < tally.frame_start:
        new = _walker(walk, tally.walkers)
        new.source, new.target, new.frame, new.in_word = walker.source, mark.target, step.frame, mark.in_word
        new.labels, new.spelling, new.best, new.summed = labels, spelling, np.inf, np.inf
        new.sibling = walk.newest[mark.target]
        walk.slots[slot] = walk.newest[mark.target] = tally.walkers
        walk.since[mark.target] = tally.frame_start
        tally.walkers += 1
    onward = _walker(walk, walk.slots[slot])
    onward.summed = add_costs(onward.summed, walker.summed + cost)
    if walker.best + cost < onward.best:
        onward.best, onward.last_run = walker.best + cost, walker.last_run
        onward.graph, onward.lm = walker.graph + step.graph, walker.lm + step.lm
        onward.acoustic = walker.acoustic + step.acoustic
        if step.unit >= 0 and (walker.last_run < 0 or walk.runs[walker.last_run].unit != step.unit):
            run = walk.runs[tally.runs]
            run.unit, run.start, run.previous = step.unit, walker.frame, walker.last_run
            onward.last_run = tally.runs
            tally.runs += 1


@inner
def _arrive(walk: _Walk, point: int, cutoff: float) -> bool:
    """Make a node of the point, and segments of its walkers that cost at most so much."""
    tally, number = walk.tally[0], walk.newest[point]
    walk.node[point] = tally.nodes
    while number >= 0:
        walker = _walker(walk, number)
        if walker.best <= cutoff:
            if tally.segments == len(walk.segments):
                return False
            walk.segments[tally.segments] = walker
            walk.segments[tally.segments].target = tally.nodes
            tally.segments += 1
        number = walker.sibling
    tally.nodes += 1
    return True


@inner
def _walk_marks(
    steps: Steps,
    marks: Marks,
    cost: Doubles,
    alpha: Doubles,
    beta: Doubles,
    cut: Doubles,
    beam: float,
    walk: _Walk,
) -> bool:
    tally, work = walk.tally[0], _WORK_PER_SEGMENT * len(walk.segments)
    limit = alpha[END_POINT] + beam + tolerance(alpha[END_POINT])
    walk.ring[0] = _depart(walk, 0, 0, 0.0)
    walk.ring[0].target, walk.ring[0].in_word = 0, False
    walk.newest[0], tally.walkers, tally.nodes = 0, 1, 1
    frame = 0
    for number in range(len(marks)):
        mark = marks[number]
        step, cutoff = steps[mark.step], limit - cost[number] - beta[mark.target]
        if step.frame != frame:
            frame, tally.frame_start = step.frame, tally.walkers
        if alpha[mark.source] > cutoff or walk.newest[mark.source] < 0:
            continue
        oldest, walker = walk.since[mark.source], _walker(walk, walk.newest[mark.source])
        if tally.walkers - oldest >= len(walk.ring) - 1:  # the ring has come round to the source's walkers
            return False
        if mark.cut:
            if walk.node[mark.source] < 0 and not _arrive(walk, mark.source, limit - cut[mark.source]):
                return False
            walker = _depart(walk, walk.node[mark.source], walker.frame, alpha[mark.source])
        while True:
            work -= 1
            if work < 0 or tally.walkers - oldest >= len(walk.ring) - 1 or tally.runs == len(walk.runs):
                return False
            if walker.best <= cutoff:
                _extend(walk, walker, mark, step, cost[number])
            if walker.sibling < 0:
                break
            walker = _walker(walk, walker.sibling)
    return _arrive(walk, END_POINT, limit)


@kernel
def _merge(steps: Steps, marks: Marks, cost: Doubles, alpha: Doubles, beta: Doubles, beam: float, walk: _Walk) -> bool:
    """Walk the `marks` in order, each with its `cost`, and fill the arrays of `walk`. False if they are too small."""
    cut = np.full(len(beta), np.inf)  # the best cost on from a point, by way of a cut there
    for number in range(len(marks)):
        mark = marks[number]
        if mark.cut:
            cut[mark.source] = min(cut[mark.source], cost[number] + beta[mark.target])
    return _walk_marks(steps, marks, cost, alpha, beta, cut, beam, walk)
