"""Writes a grammar's rules out as an acceptor with epsilon arcs. A path costs its derivation's probability."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_GRAMMAR_WORD_LENGTH
from wordlattice.core.text import quoted
from wordlattice.fst.fst import Acceptor
from wordlattice.grammar.recursion import Cycle, find_cycles
from wordlattice.grammar.rules import Alternatives, Expansion, Reference, Repeat, Rules, Series, check_size

Respell = Callable[[str], Sequence[str] | None]
"""The words that stand for a written one; None if it can't be said."""


class _Task(NamedTuple):
    """Paths to add between two states. They never come back to the first, or go on from the second."""

    expansion: Expansion
    source: int
    target: int
    cost: float
    joints: dict[str, int]  # where each rule of the cycle being written starts; or ends, if it recurs at its start


def expand(rules: Rules, respell: Respell = lambda word: (word,)) -> Acceptor:
    """Write the rules out as one acceptor, as OpenFst's `Replace` does. `respell` gives each word's stand-ins."""
    start = rules.start()
    writer = _Writer(rules.bodies, find_cycles(rules.bodies, start, rules.places), respell)
    return writer.write(start)


class _Writer:
    def __init__(self, bodies: dict[str, Expansion], cycles: dict[str, Cycle], respell: Respell) -> None:
        self._bodies, self._cycles, self._respell = bodies, cycles, respell
        self._labels = {"": 0}
        self._respelled: dict[str, list[int] | None] = {}
        self._arcs: list[float] = []  # source, target, label and cost of each in turn
        self._tasks: list[_Task] = []
        self._states, self._words = 2, 0

    def write(self, start: Expansion) -> Acceptor:
        self._add(start, 0, 1, 0.0, {})
        while self._tasks:
            match task := self._tasks.pop():
                case _Task(Series(parts)):
                    self._series(parts, task)
                case _Task(Alternatives(options, weights)):
                    self._choice(options, weights, task)
                case _Task(Repeat() as repeat):
                    self._repeat(repeat, task)
                case _Task(Reference(name)):
                    self._reference(name, task)
        final = np.where(np.arange(self._states) == 1, 0, np.inf)
        source, target, label, cost = np.array(self._arcs).reshape(-1, 4).T
        return Acceptor.of(list(self._labels), source, target, label, cost, final)

    def _add(self, expansion: Expansion, source: int, target: int, cost: float, joints: dict[str, int]) -> None:
        if not isinstance(expansion, str):
            self._tasks.append(_Task(expansion, source, target, cost, joints))
            return
        labels: list[int] = []
        sayable = True
        for word in expansion.split():
            known = self._respelled[word] if word in self._respelled else self._learn(word)
            sayable &= known is not None
            labels += known or ()
        if sayable:
            for label in labels[:-1]:
                self._arcs += source, self._states, label, cost
                source, cost, self._states = self._states, 0.0, self._states + 1
            self._arcs += source, target, labels[-1] if labels else 0, cost
            self._words = check_size(self._words + len(labels))  # a written word may stand for several

    def _learn(self, word: str) -> list[int] | None:
        if len(word) > MAX_GRAMMAR_WORD_LENGTH:
            raise TooLarge(f"a word may have at most {MAX_GRAMMAR_WORD_LENGTH} characters, and {quoted(word)} has more")
        if "\N{REPLACEMENT CHARACTER}" in word:
            raise InvalidInput(f"{quoted(word)} is not in the grammar's encoding; save it as UTF-8")
        words, labels = self._respell(word), self._labels
        self._respelled[word] = None if words is None else [labels.setdefault(word, len(labels)) for word in words]
        return self._respelled[word]

    def _state(self) -> int:
        self._states += 1
        return self._states - 1

    def _skip(self, source: int, target: int, cost: float) -> None:
        self._arcs += source, target, 0, cost

    def _series(self, parts: list[Expansion], task: _Task) -> None:
        source, cost = task.source, task.cost
        for part in parts[:-1]:
            self._add(part, source, source := self._state(), cost, task.joints)
            cost = 0.0
        self._add(parts[-1] if parts else "", source, task.target, cost, task.joints)

    def _choice(self, options: list[Expansion], weights: list[float], task: _Task) -> None:
        if heaviest := max(weights, default=0):
            whole = task.cost + math.log(heaviest) + math.log(sum(weight / heaviest for weight in weights))
            for option, weight in zip(options, weights, strict=True):
                if weight:
                    self._add(option, task.source, task.target, max(whole - math.log(weight), 0.0), task.joints)

    def _repeat(self, repeat: Repeat, task: _Task) -> None:
        body, min_count, max_count, prob = repeat
        source, cost, again, enough = task.source, task.cost, -math.log(prob), -math.log1p(-prob)
        for count in range(max(min_count, 1) if max_count is None else max_count):
            if count >= min_count:
                self._skip(source, task.target, cost + enough)
                cost += again
            if max_count is None and count + 1 >= min_count:  # the last copy is a loop
                head, tail = self._state(), self._state()
                self._skip(source, head, cost)
                self._add(body, head, tail, 0.0, task.joints)
                self._skip(tail, head, again)
                source, cost = tail, enough
            else:
                self._add(body, source, source := self._state(), cost, task.joints)
                cost = 0.0
        self._skip(source, task.target, cost)

    def _reference(self, name: str, task: _Task) -> None:
        if (cycle := self._cycles.get(name)) is None:
            self._add(self._bodies[name], task.source, task.target, task.cost, {})
            return
        joints, cost = task.joints, task.cost
        if name not in joints:
            joints, shared = {member: self._state() for member in cycle.names}, self._state()
            for member, joint in joints.items():
                ends = (shared, joint) if cycle.at_start else (joint, shared)
                self._add(self._bodies[member], *ends, 0.0, joints)
            self._skip(*((task.source, shared) if cycle.at_start else (shared, task.target)), 0.0)
        self._skip(*((joints[name], task.target) if cycle.at_start else (task.source, joints[name])), cost)
