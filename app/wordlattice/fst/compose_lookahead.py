"""Composes a lexicon transducer with a grammar, looking ahead so that only words of the grammar are ever begun.

Language-model costs are paid as early as they can be known, and a word's label is written as soon as it is the only
one left. From there on, all histories that lead to the same next state share the rest of the word.
"""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Floats, Ints, Longs, offsets_of, with_capacity
from wordlattice.core.errors import TooLarge
from wordlattice.fst.fst import FST_ARC, Fst, FstArcs
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.jit.hashmap import intern, new_map, pair_key

MAX_STATES = 60_000_000
_ARCS_PER_STATE = 6
# A state pairs one of the lexicon with one of the grammar in a phase, or else with a promise of the next word.
_FREE = 0  # between words: the grammar may still take its epsilon arcs
_BACKED_OFF = 1  # it has taken one, so the next word must begin now; that leaves each path one way to be taken
_BOUND = 2  # the next word has begun
_PHASES = 3


class Reach(NamedTuple):
    """The output labels that can come first on the paths from each state."""

    first: Longs  # [state] its first interval, and after the last state their number
    intervals: Ints  # [interval] its first label, and the one after its last; rising within a state
    end_label: int  # stands for reaching a final state


class _Side(NamedTuple):
    first: Longs  # [state] its first arc
    arcs: FstArcs
    final: Floats

    @staticmethod
    def of(fst: Fst) -> "_Side":
        order = np.argsort((fst.source.astype(np.int64) << 32) + fst.arcs["input"], kind="stable")
        first = offsets_of(np.bincount(fst.source, minlength=len(fst.final)))
        return _Side(first, fst.arcs.take(order), np.array(fst.final))


class _Job(NamedTuple):
    lexicon: _Side
    reach: Reach
    grammar: _Side
    labels: Ints  # [grammar arc] its input
    mass: Doubles  # [grammar arc] its probability
    promise: Longs  # [grammar arc] shared by the arcs with its label and its target
    promised: Longs  # [promise] one such arc
    seen: Longs
    states: Ints  # [state] the lexicon's state, and the phased state of the grammar or, after those, the promise
    paid: Floats  # [state] of the next word's cost
    source: Ints
    arcs: FstArcs
    used: Longs  # states, arcs


def compose(lexicon: Fst, reach: Reach, grammar: Fst) -> Fst:
    """Compose HCL with G, as OpenFst does with its label look-ahead filter, pushing weights and labels.

    Its paths and their costs are those of plain composition. Time and memory are about linear in the result.
    """
    words, rules = _Side.of(lexicon), _Side.of(grammar)
    labels = np.array(rules.arcs["input"])
    keys = (labels.astype(np.int64) << 32) + rules.arcs["target"]
    _, promised, promise = np.unique(keys, return_index=True, return_inverse=True)
    mass = np.exp(-rules.arcs["weight"].clip(-50, 50), dtype=np.float64)

    def attempt(capacity: int) -> Fst | None:
        job = _Job(
            lexicon=words,
            reach=reach,
            grammar=rules,
            labels=labels,
            mass=mass,
            promise=promise,
            promised=promised,
            seen=new_map(capacity),
            states=np.empty((capacity, 2), np.int32),
            paid=np.empty(capacity, np.float32),
            source=np.empty(_ARCS_PER_STATE * capacity, np.int32),
            arcs=np.empty(_ARCS_PER_STATE * capacity, FST_ARC),
            used=np.zeros(2, np.int64),
        )
        if not len(final := _compose(job, lexicon.start, grammar.start)):
            return None
        return Fst(0, final, job.source[: job.used[1]], job.arcs[: job.used[1]], None, grammar.output_symbols)

    if (fst := with_capacity(attempt, 4 * len(labels) + 4 * len(lexicon.final) + 1024, MAX_STATES, factor=3)) is None:
        raise TooLarge(f"composed, the pair has more than {MAX_STATES} states")
    return fst


@inner
def _reaches(reach: Reach, state: int, label: int) -> bool:
    low, high = reach.first[state], reach.first[state + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if reach.intervals[middle, 1] <= label else (low, middle)
    return low < reach.first[state + 1] and reach.intervals[low, 0] <= label


@inner
def _first_from(labels: Ints, low: int, high: int, label: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if labels[middle] < label else (low, middle)
    return low


@inner
def _look_ahead(job: _Job, place: int, history: int) -> tuple[int, int, float]:
    """How many arcs of the grammar's state the lexicon's state can go on to match, the last, and their probability."""
    reach, count, last, mass = job.reach, 0, 0, 0.0
    low, high = job.grammar.first[history], job.grammar.first[history + 1]
    if high - low < reach.first[place + 1] - reach.first[place]:
        for arc in range(low, high):
            if _reaches(reach, place, job.labels[arc]):
                count, last, mass = count + 1, arc, mass + job.mass[arc]
        return count, last, mass
    for interval in range(reach.first[place], reach.first[place + 1]):
        low = _first_from(job.labels, low, high, reach.intervals[interval, 0])
        while low < high and job.labels[low] < reach.intervals[interval, 1]:
            count, last, mass, low = count + 1, low, mass + job.mass[low], low + 1
    return count, last, mass


@inner
def _add(job: _Job, source: int, unit: int, word: int, weight: float, place: int, other: int, paid: float) -> None:
    """An arc to the state of `place` and `other`. Past the room that there is, it is only counted."""
    states, arcs = job.used[0], job.used[1]
    job.used[1] += 1
    if arcs < len(job.arcs) and states < len(job.states):
        target = intern(job.seen, pair_key(place, other), states)
        if target == states:
            job.states[target, 0], job.states[target, 1], job.paid[target] = place, other, paid
            job.used[0] += 1
        arc, job.source[arcs] = job.arcs[arcs], source
        arc.input, arc.output, arc.target = unit, word, target
        arc.weight = weight + (job.paid[target] - job.paid[source])


@inner
def _keep_promise(job: _Job, state: int, place: int, other: int, rule: np.record) -> None:
    for number in range(job.lexicon.first[place], job.lexicon.first[place + 1]):
        arc = job.lexicon.arcs[number]
        if arc.output == rule.input or (arc.output == 0 and _reaches(job.reach, arc.target, rule.input)):
            _add(job, state, arc.input, 0, arc.weight, arc.target, _PHASES * rule.target if arc.output else other, 0.0)


@inner
def _expand(job: _Job, between: Flags, state: int, place: int, history: int, phase: int) -> None:
    grammar, at_edge = job.grammar, job.lexicon.final[place] < np.inf
    low, high = grammar.first[history], grammar.first[history + 1]
    for number in range(job.lexicon.first[place], job.lexicon.first[place + 1]):
        arc = job.lexicon.arcs[number]
        if arc.output == 0 and between[arc.target]:
            if phase == _FREE:
                _add(job, state, arc.input, 0, arc.weight, arc.target, _PHASES * history, 0.0)
            continue
        at_edge = True
        if arc.output != 0:
            match = _first_from(job.labels, low, high, arc.output)
            while match < high and job.labels[match] == arc.output:
                rule, match = grammar.arcs[match], match + 1
                _add(
                    job, state, arc.input, rule.output, arc.weight + rule.weight, arc.target, _PHASES * rule.target, 0.0
                )
            continue
        count, last, mass = _look_ahead(job, arc.target, history)
        if count == 1:
            rule, promise = grammar.arcs[last], _PHASES * len(grammar.final) + job.promise[last]
            _add(job, state, arc.input, rule.output, arc.weight + rule.weight, arc.target, promise, 0.0)
        elif count > 1:
            _add(job, state, arc.input, 0, arc.weight, arc.target, _PHASES * history + _BOUND, -np.log(mass))
    while at_edge and phase != _BOUND and low < high and job.labels[low] == 0:
        rule, low = grammar.arcs[low], low + 1
        _add(job, state, 0, rule.output, rule.weight, place, _PHASES * rule.target + _BACKED_OFF, 0.0)


@kernel
def _compose(job: _Job, place: int, history: int) -> Floats:
    """Expand the composition breadth first from a pair of states, into the arrays of `job`.

    Returns the final weights, or none if the arrays are too small.
    """
    between, phased = np.empty(len(job.lexicon.final), np.bool_), _PHASES * len(job.grammar.final)
    for state in range(len(between)):
        between[state] = _reaches(job.reach, state, job.reach.end_label)
    job.states[0, 0], job.states[0, 1], job.paid[0], job.used[0] = place, _PHASES * history, 0, 1
    intern(job.seen, pair_key(place, _PHASES * history), 0)
    final, state = np.empty(len(job.states), np.float32), 0
    while state < job.used[0]:
        place, other, final[state] = i64(job.states[state, 0]), i64(job.states[state, 1]), np.inf
        if other >= phased:
            _keep_promise(job, state, place, other, job.grammar.arcs[job.promised[other - phased]])
        else:
            _expand(job, between, state, place, other // _PHASES, other % _PHASES)
            final[state] = job.lexicon.final[place] + job.grammar.final[other // _PHASES] - job.paid[state]
        if job.used[0] == len(job.states) or job.used[1] > len(job.arcs):
            return final[:0]
        state += 1
    return final[:state]
