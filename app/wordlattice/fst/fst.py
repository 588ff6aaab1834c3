"""Transducers as files give them, and weighted acceptors over words, which every kind of grammar becomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from wordlattice.core.arrays import Flags, Floats, Ints, Longs, Records, offsets_of, readonly, records
from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.fst.decoding_graph import ARC, FINAL, Graph, assemble
from wordlattice.jit.compile import kernel
from wordlattice.units.symbols import Symbols

FST_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("weight", "<f4"), ("target", "<i4")])
FstArcs: TypeAlias = Records
WORD_ARC = np.dtype([("source", "i4"), ("target", "i4"), ("label", "i4"), ("cost", "f4")], align=True)
"""Label 0 is epsilon."""
WordArcs: TypeAlias = Records
GARBAGE = "[unk]"
"""The word that stands for any one word."""


@dataclass(frozen=True, slots=True, eq=False)
class Fst:
    """A transducer in the tropical semiring, before its input labels are tied to score columns.

    Arcs are in any order.
    """

    start: int
    final: Floats  # [state] infinite where the state isn't final
    source: Ints  # [arc]
    arcs: FstArcs  # [arc]
    input_symbols: Symbols | None = None
    output_symbols: Symbols | None = None
    inputs_were_names: bool = False  # in a text file, so that their numbers mean nothing

    def __post_init__(self) -> None:
        count, arcs = len(self.final), self.arcs
        if not 0 <= self.start < count:
            raise InvalidInput("the graph is empty: it has no start state")
        if len(arcs) and not 0 <= arcs["target"].min() <= arcs["target"].max() < count:
            raise InvalidInput(f"an arc leads outside the graph's {count} states")
        if len(arcs) and min(arcs["input"].min(), arcs["output"].min()) < 0:
            raise InvalidInput("an arc has a negative label")
        if not (np.all(arcs["weight"] > -1e20) and np.all(self.final > -1e20)):
            raise InvalidInput("a weight is NaN or minus infinity")
        if not np.any(self.final < np.inf):
            raise InvalidInput("the graph has no final state")


def to_graph(fst: Fst, column: Ints, output: Ints) -> Graph:
    """The search graph, given each arc's score column and word label."""
    source, arcs = fst.source, records(ARC, column, output, fst.arcs["weight"], fst.arcs["target"])
    possible = arcs["weight"] < np.inf
    if not possible.all():
        source, arcs = source[possible], arcs[possible]
    ends = np.flatnonzero(fst.final < np.inf)
    return assemble(fst.start, len(fst.final), source, arcs, records(FINAL, ends, 0, fst.final[ends]))


class NoSentences(InvalidInput):
    """No path of an acceptor reaches a final state."""


@dataclass(frozen=True, eq=False)
class Acceptor:
    """A weighted acceptor over words.

    State 0 starts, and every state lies on a path from it to a final state. `of` sees to that.
    """

    words: tuple[str, ...]  # [label] word 0 is empty, and every other one is on some arc
    arcs: WordArcs  # sorted by source
    final: Floats  # [state] the cost of ending there; infinite where a sentence can't end

    @staticmethod
    def of(words: Sequence[str], source: Any, target: Any, label: Any, cost: Any, final: Any) -> "Acceptor":
        """Make an acceptor, as trim as OpenFst's `Connect` leaves one.

        From arcs in any order. States and words that no sentence uses are dropped.
        """
        arcs, final = np.empty(len(source), WORD_ARC), np.asarray(final, np.float32)
        arcs["source"], arcs["target"], arcs["label"], arcs["cost"] = source, target, label, cost
        arcs = arcs[arcs["cost"] < np.inf]
        useful = reachable(arcs["source"], arcs["target"], np.arange(len(final)) == 0)
        useful &= reachable(arcs["target"], arcs["source"], final < np.inf)
        if not useful.any():
            raise NoSentences("it accepts no sentence")
        arcs = arcs[useful[arcs["source"]] & useful[arcs["target"]]]
        used = np.bincount(np.append(arcs["label"], 0)) > 0
        for column, kept in (("source", useful), ("target", useful), ("label", used)):
            arcs[column] = (np.cumsum(kept) - 1)[arcs[column]]
        names = tuple(words[label] for label in np.flatnonzero(used).tolist())
        return Acceptor(names, readonly(arcs.take(np.argsort(arcs["source"], kind="stable"))), readonly(final[useful]))

    @lazy
    def first_arc(self) -> Longs:
        """[state] Its first arc, and after the last state the number of arcs."""
        return readonly(offsets_of(np.bincount(self.arcs["source"], minlength=len(self.final))))

    def leaving(self, state: int) -> WordArcs:
        """The arcs out of a state."""
        return self.arcs[self.first_arc[state] : self.first_arc[state + 1]]


def reachable(tail: Ints, head: Ints, origins: Flags) -> Flags:
    """[state] Whether arcs lead to it from one of the origins, whose array is reused."""
    return _flood(readonly(tail), readonly(head), origins)


@kernel
def _flood(tail: Ints, head: Ints, reached: Flags) -> Flags:
    """Mark in `reached` every state that arcs from `tail` to `head` lead to from a marked one, depth first."""
    newest, older = np.full(len(reached), -1, np.int32), np.empty(len(tail), np.int32)
    for arc in range(len(tail)):
        older[arc], newest[tail[arc]] = newest[tail[arc]], arc
    waiting = [state for state in range(len(reached)) if reached[state]]
    while waiting:
        arc = newest[waiting.pop()]
        while arc >= 0:
            if not reached[head[arc]]:
                reached[head[arc]] = True
                waiting.append(head[arc])
            arc = older[arc]
    return reached
