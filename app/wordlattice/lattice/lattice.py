"""The word lattice, and its pruning."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, Records, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.jit.compile import kernel
from wordlattice.lattice.draw import MOST_DRAWN_ARCS, Picture, write_svg
from wordlattice.lattice.forward_backward import forward_backward, within_beam
from wordlattice.lattice.written import written_words

RUN = np.dtype([("unit", "i4"), ("start", "i4"), ("previous", "i4")], align=True)
"""A unit that lasts from frame `start` until the next run. Alignments share their earlier runs; -1 ends the chain."""
Runs: TypeAlias = Records
WIDEST_BEAM = 1e20
"""What stands for no pruning where infinity would mark a dead end."""
ARC_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("source", "target", "word", "last_run", "form"), np.int32),
    **dict.fromkeys(("graph_cost", "acoustic_cost", "lm_cost", "log_mass"), np.float64),
}
_NO_FORMS = np.zeros(0, np.int32)


class Scales(NamedTuple):
    """The weights with which a path's costs add up to its total."""

    acoustic: float = 1.0
    graph: float = 1.0
    word_penalty: float = 0.0

    def total(self, graph_cost: Any, acoustic_cost: Any, words: Any) -> Any:
        """The total cost, for numbers or for arrays, always in double precision."""
        return (
            np.float64(self.graph) * graph_cost + np.float64(self.acoustic) * acoustic_cost + self.word_penalty * words
        )


@dataclass(frozen=True, eq=False)
class Lattice:
    """A word-aligned lattice, like Kaldi's `CompactLattice` after `lattice-align-words`.

    Word arcs sorted by source, each going forward. Node 0 starts, the last node ends, and nodes go by time. An arc
    stands for all the alignments of its word between its two nodes. Its costs and units are the best one's.
    """

    frame: Ints  # [node] frames consumed on arrival
    source: Ints  # [arc]
    target: Ints  # [arc]
    word: Ints  # [arc] index into `words`; 0 is silence
    graph_cost: Doubles  # [arc] negative natural log, unscaled
    acoustic_cost: Doubles  # [arc] unscaled
    lm_cost: Doubles  # [arc] the share of `graph_cost` that an on-the-fly language model gave
    log_mass: Doubles  # [arc] ln(all its alignments / the best one), at `scales`
    last_run: Ints  # [arc] index into `runs`; -1 when the arc has no frames
    runs: Runs
    words: tuple[str, ...]
    scales: Scales
    beam: float  # no path that the search found within so much of the best is missing
    form: Ints = field(default_factory=lambda: _NO_FORMS)  # [arc] index into `forms`; 0 if it is written as its word
    forms: tuple[str, ...] = ("",)  # words with their capitals and punctuation, and the punctuation on silences

    def __post_init__(self) -> None:
        if len(self.forms) == 1:
            object.__setattr__(self, "form", np.zeros(len(self.word), np.int32))
        for name, dtype in (ARC_COLUMNS | {"frame": np.int32}).items():
            object.__setattr__(self, name, readonly(getattr(self, name), dtype))
        lengths = {len(getattr(self, name)) for name in ARC_COLUMNS}
        if len(lengths) > 1 or not _is_sound(self.frame, self.source, self.target):
            raise InvalidInput(
                "a lattice's arcs go forward and are sorted by source, "
                "and its nodes go by time and each lie on a path from the first to the last"
            )

    @lazy
    def start_frame(self) -> Ints:
        """[arc] Its first frame."""
        return readonly(self.frame[self.source])

    @lazy
    def end_frame(self) -> Ints:
        """[arc] The frame after its last."""
        return readonly(self.frame[self.target])

    @lazy
    def cost(self) -> Doubles:
        """[arc] The total cost of its best alignment."""
        return readonly(self.scales.total(self.graph_cost, self.acoustic_cost, self.word > 0))

    @lazy
    def summed_cost(self) -> Doubles:
        """[arc] The total cost of all its alignments."""
        return readonly(self.cost - self.log_mass)

    @lazy
    def alpha_beta(self) -> tuple[Doubles, Doubles]:
        """[node] The cost of all paths up to it, and of all paths on from it."""
        return forward_backward(self.source, self.target, self.summed_cost, len(self.frame) - 1, summed=True)

    @lazy
    def posterior(self) -> Doubles:
        """[arc] The share of all path probability that crosses it."""
        alpha, beta = self.alpha_beta
        return readonly(np.exp(np.minimum(beta[0] - alpha[self.source] - self.summed_cost - beta[self.target], 0)))

    @lazy
    def first_arc(self) -> Longs:
        """[node] Its first arc, and after the last node the number of arcs."""
        return readonly(np.searchsorted(self.source, np.arange(len(self.frame) + 1, dtype=np.int32)))

    def _repr_svg_(self, frame_shift: float = 1) -> str:
        """How a notebook draws it. Its nodes show frames, unless a frame shift makes seconds of them."""
        return write_svg(self.picture(frame_shift))

    def picture(self, frame_shift: float) -> Picture:
        """As much of the lattice as a drawing can show, with its best path marked."""
        shown = pruned_to_fit(self, MOST_DRAWN_ARCS)
        best = within_beam(shown.source, shown.target, shown.cost, len(shown.frame) - 1, 0)
        words = [shown.words[word] for word in shown.word.tolist()]
        return Picture(
            np.float64(frame_shift) * shown.frame, shown.source, shown.target, words, shown.posterior, best, shown.beam
        )

    def written(self, path: Ints) -> list[str]:
        """The words of a path, given as its arcs, with their capitals and punctuation."""
        words = map(self.words.__getitem__, self.word[path].tolist())
        if len(self.forms) == 1:
            return list(filter(None, words))
        return written_words(zip(words, map(self.forms.__getitem__, self.form[path].tolist()), strict=True))

    def alignment(self, arcs: Ints) -> list[tuple[int, int, int]]:
        """The units along a path, as runs of (unit, start frame, end frame)."""
        backward: list[tuple[int, int, int]] = []
        end = int(self.end_frame[arcs[-1]])
        for run in self.last_run[arcs[::-1]].tolist():
            while run >= 0:
                unit, start, run = self.runs[run].item()
                if backward and backward[-1][0] == unit:
                    end = backward.pop()[2]
                backward.append((unit, start, end))
                end = start
        return backward[::-1]


@kernel
def _is_sound(frame: Ints, source: Ints, target: Ints) -> bool:
    """Whether the arcs are sorted and go forward in time, and every node lies on a path."""
    entered, previous = np.zeros(len(frame), np.bool_), -1
    for arc in range(len(source)):
        tail = source[arc]
        if tail != previous and (tail != previous + 1 or (tail > 0 and not entered[tail])):
            return False
        if not 0 <= tail < target[arc] < len(frame) or frame[tail] > frame[tail + 1]:
            return False
        entered[target[arc]], previous = True, tail
    return 0 <= previous == len(frame) - 2


def narrower(beam: float) -> float:
    """The next lattice beam to try when a lattice is over its budget. It reaches 0 in a few steps."""
    return min(0.75 * beam, 24.0) if beam > 2 else 0.5 * beam if beam > 0.5 else 0.0


def pruned(lattice: Lattice, beam: float) -> Lattice:
    """Keep only the arcs of paths within `beam` of the best, as Kaldi's `lattice-prune` does."""
    kept = within_beam(lattice.source, lattice.target, lattice.cost, len(lattice.frame) - 1, beam)
    return _with_arcs(lattice, kept, beam)


def between(lattice: Lattice, first: int, last: int) -> Lattice:
    """The part of the lattice that leads from one node to a later one. Its frames stay as they are."""
    inside = np.flatnonzero((lattice.source >= first) & (lattice.target <= last))
    source, target = lattice.source[inside] - first, lattice.target[inside] - first
    kept = within_beam(source, target, lattice.cost[inside], last - first, min(lattice.beam, WIDEST_BEAM))
    return _with_arcs(lattice, inside[kept], lattice.beam)


def _with_arcs(lattice: Lattice, kept: Longs, beam: float) -> Lattice:
    used = np.zeros(len(lattice.frame), np.bool_)
    used[lattice.source[kept[0]]] = used[lattice.target[kept]] = True
    columns, node = {name: getattr(lattice, name)[kept] for name in ARC_COLUMNS}, np.cumsum(used) - 1
    columns |= {end: node[columns[end]] for end in ("source", "target")}
    return replace(lattice, frame=lattice.frame[used], beam=min(beam, lattice.beam), **columns)


def pruned_to_fit(lattice: Lattice, max_arcs: int, *, by_frames: bool = False) -> Lattice:
    """Prune until the lattice has at most so many arcs, or frames on arcs, or only its best path."""
    while lattice.beam > 0 and (step_counts(lattice).sum() if by_frames else len(lattice.word)) > max_arcs:
        lattice = pruned(lattice, narrower(lattice.beam))
    return lattice


def as_listed(lattice: Lattice, listed: Container[str]) -> Lattice:
    """The lattice with the written form in place of each bare word, where a word list has that form."""
    has_form = np.array([bool(form) and form in listed for form in lattice.forms])[lattice.form] & (lattice.word > 0)
    if not has_form.any():
        return lattice
    texts, table = (*lattice.words, *lattice.forms), {"": 0}
    places = np.where(has_form, len(lattice.words) + lattice.form, lattice.word).tolist()
    word = np.array([table.setdefault(texts[place], len(table)) for place in places], np.int32)
    return replace(lattice, word=word, words=tuple(table))


def step_counts(lattice: Lattice) -> Longs:
    """[arc] Its frames; an arc with none is still a step."""
    return np.maximum(lattice.end_frame - lattice.start_frame, 1).astype(np.int64)
