"""Start, advance, finish: a frame-synchronous beam search in bounded memory and time."""

import math
import time
from collections.abc import Iterable

import numpy as np

from wordlattice.core.arrays import Floats, sealed
from wordlattice.core.errors import Notice, Unavailable
from wordlattice.core.jit import f32
from wordlattice.core.units import Units
from wordlattice.graph.graph import Graph
from wordlattice.lattice.tokens import TokenLattice, narrower
from wordlattice.lm.context import Context
from wordlattice.search.cutoffs import FAR
from wordlattice.search.frames import run_frames
from wordlattice.search.links import conclude, describe, prune
from wordlattice.search.options import SearchOptions
from wordlattice.search.rules import Rules
from wordlattice.search.vectors import LANES
from wordlattice.search.workspace import FIRST_PRUNING, FRAME_TOKENS, MAX_ACTIVE, Workspace, borrow_workspace

LINKS_KEPT, LINKS_KEPT_PER_FRAME = 2_000_000, 8
"""The links that may survive a pruning. Past that, the lattice beam tightens."""
STARTING_CREDIT = 200_000_000
"""The arcs that a search may examine beyond what its frames earn."""
_ARCS_BETWEEN_CLOCK_CHECKS = 5_000_000


class Search:
    """One search in progress.

    The budgets count work and not seconds, so the result depends only on the input, however it is cut into chunks.
    The clock can only abort the search.
    """

    def __init__(self, graph: Graph, context: Context, options: SearchOptions, work: Workspace, units: Units) -> None:
        self._graph, self._context, self._options = graph, context, options
        self._lattice_beam = options.finite_lattice_beam
        active = min(options.max_active, MAX_ACTIVE)
        self._rules = Rules(
            f32(min(options.beam, float(FAR))),
            f32(self._lattice_beam),
            f32(options.acoustic_scale),
            f32(options.graph_scale),
            f32(options.word_penalty),
            active,
            min(options.min_active, active),
            active < options.max_active,
            not context.is_neutral,
            -1 if units.blank is None else units.blank,
        )
        tokens = 4 * len(graph.states) if context.is_neutral else FRAME_TOKENS  # a small table stays in the cache
        slots = work.slots[: 2 * min(FRAME_TOKENS, tokens, max(1 << 16, 4 * active))]
        slots.fill(-1)
        work.progress[0] = (0, 0, 0, 0, active, STARTING_CREDIT, 0, False, False)
        self._work = work._replace(slots=slots, scaled=np.zeros(max(len(units.names), LANES), np.float32))
        self._prune_at = FIRST_PRUNING

    def advance(self, scores: Floats, deadline: float = math.inf) -> None:
        """Read more frames of log scores, with a column for every one that the graph reads."""
        scores, progress = sealed(scores, np.float32), self._work.progress[0]
        while not progress["dead"]:
            done = run_frames(
                self._graph, self._context, self._rules, self._work, scores, self._prune_at, _ARCS_BETWEEN_CLOCK_CHECKS
            )
            if progress["links"] >= self._prune_at:
                self._prune_to_budget()
                self._work.slots.fill(-1)
                self._prune_at = max(FIRST_PRUNING, 2 * int(progress["links"]))
                self._work = self._work.with_room(self._prune_at)
            scores = scores[done:]
            if not len(scores):
                return
            if time.monotonic() > deadline:
                raise Unavailable("the search ran past its deadline; send a shorter input or use narrower beams")

    def finish(self) -> TokenLattice:
        progress = self._work.progress[0]
        if not progress["tokens"]:
            self.advance(np.empty((0, 0), np.float32))
        finished = conclude(self._graph, self._context, self._rules, self._work)
        self._prune_to_budget()
        notices = []
        if not finished:
            reason = (
                f"no path of the graph can read frame {progress['frames']}"
                if progress["dead"]
                else "no path within the beam ends in a final state of the graph"
            )
            notices.append(Notice("no_final_state", f"{reason}; this is the best partial path"))
        if progress["narrowed"]:
            message = "the scores left too many paths alive, so the beam was narrowed; a better path may exist"
            notices.append(Notice("beam_narrowed", message))
        steps = describe(self._graph, self._context, self._work)
        return TokenLattice(steps, self._options.scales, self._lattice_beam, finished, tuple(notices))

    def _prune_to_budget(self) -> None:
        progress, survivors = self._work.progress[0], FRAME_TOKENS
        while True:
            prune(self._work, f32(self._lattice_beam), survivors)
            if progress["links"] <= LINKS_KEPT + LINKS_KEPT_PER_FRAME * progress["frames"] or survivors == 1:
                return
            if self._lattice_beam > 0:
                self._lattice_beam = narrower(self._lattice_beam)
                self._rules = self._rules._replace(lattice_beam=f32(self._lattice_beam))
            else:  # even the best paths into the live tokens are too many: they never merge
                survivors = max(1, min(survivors, int(progress["tokens"] - progress["frontier"]), 2048) // 2)
                progress["narrowed"] = True


def search(
    graph: Graph, context: Context, options: SearchOptions, chunks: Iterable[Floats], units: Units, seconds: float
) -> TokenLattice:
    """Search a whole input. `seconds` bounds the time spent searching, not that spent waiting for chunks."""
    with borrow_workspace() as work:
        running = Search(graph, context, options, work, units)
        for chunk in chunks:
            deadline = time.monotonic() + seconds
            running.advance(chunk, deadline)
            seconds = deadline - time.monotonic()
        return running.finish()
