"""The frame-synchronous Viterbi beam search, in bounded memory and time: Kaldi's `LatticeFasterDecoder`."""

import math
import time
from collections.abc import Iterable

import numpy as np

from wordlattice.core.arrays import Floats, readonly
from wordlattice.core.errors import Notice, Unavailable
from wordlattice.decoder.arc_costs import SearchParams
from wordlattice.decoder.beam_cutoff import FAR, apply_cutoff, count_within
from wordlattice.decoder.emitting import min_candidates, process_emitting
from wordlattice.decoder.lattice_links import lattice_steps, link_finals, prune_links
from wordlattice.decoder.nonemitting import process_nonemitting
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.decoder.shortlist import scale_frame
from wordlattice.decoder.workspace import (
    FIRST_PRUNING,
    FRAME_TOKENS,
    MAX_ACTIVE,
    Workspace,
    borrow_workspace,
    home_slot,
    token_for,
)
from wordlattice.fst.decoding_graph import Graph
from wordlattice.jit.compile import f32, inner, kernel
from wordlattice.jit.intrinsics import LANES
from wordlattice.lattice.lattice import narrower
from wordlattice.lattice.state_lattice import StateLattice
from wordlattice.lm.on_the_fly import NO_HINTS, BiasingFsa, OnTheFlyLm
from wordlattice.units.units import Units

LINKS_KEPT, LINKS_KEPT_PER_FRAME = 2_000_000, 8
"""The links that may survive a pruning. Past that, the lattice beam tightens."""
STARTING_CREDIT = 200_000_000
"""The arcs that a search may examine beyond what its frames earn."""
_ARCS_BETWEEN_CLOCK_CHECKS = 5_000_000
ARCS_PER_FRAME = 100_000
"""The work that a search earns with each frame."""
_GUESS_MARGIN = f32(3)


class BeamSearch:
    """One search in progress.

    The budgets count work and not seconds, so the result depends only on the input, however it is cut into chunks.
    The clock can only abort the search.
    """

    def __init__(
        self, graph: Graph, on_the_fly: OnTheFlyLm, options: SearchOptions, work: Workspace, units: Units
    ) -> None:
        self._graph, self._on_the_fly, self._options = graph, on_the_fly, options
        self._lattice_beam = options.finite_lattice_beam
        active = min(options.max_active, MAX_ACTIVE)
        self._params = SearchParams(
            beam=f32(min(options.beam, float(FAR))),
            lattice_beam=f32(self._lattice_beam),
            acoustic_scale=f32(options.acoustic_scale),
            graph_scale=f32(options.graph_scale),
            word_penalty=f32(options.word_penalty),
            max_active=active,
            min_active=min(options.min_active, active),
            capped=active < options.max_active,
            has_lm=not on_the_fly.is_neutral,
            has_hints=on_the_fly.hints is not NO_HINTS,
            blank=-1 if units.blank is None else units.blank,
        )
        tokens = 4 * len(graph.states) if on_the_fly.is_neutral else FRAME_TOKENS  # a small table stays in the cache
        slots = work.slots[: 2 * min(FRAME_TOKENS, tokens, max(1 << 16, 4 * active))]
        slots.fill(-1)
        work.progress[0] = (0, 0, 0, 0, active, STARTING_CREDIT, 0, 0, 0, False, False)
        scaled = np.full(LANES * (len(units.names) // LANES + 1), np.inf, np.float32)
        self._work = work._replace(slots=slots, scaled=scaled, shortlist=np.empty(2 * len(scaled), np.int32))
        self._prune_at = FIRST_PRUNING

    def advance(self, scores: Floats, deadline: float = math.inf) -> None:
        """Read more frames of log scores, with a column for every one that the graph reads."""
        scores, progress = readonly(scores, np.float32), self._work.progress[0]
        while not progress["dead"]:
            done = run_frames(
                self._graph,
                self._on_the_fly,
                self._params,
                self._work,
                scores,
                self._prune_at,
                _ARCS_BETWEEN_CLOCK_CHECKS,
            )
            if progress["links"] >= self._prune_at:
                self._prune_to_budget()
                self._work.slots.fill(-1)
                self._prune_at = max(FIRST_PRUNING, 2 * int(progress["links"]))
                self._work = self._work.with_capacity(self._prune_at)
            scores = scores[done:]
            if not len(scores):
                return
            if time.monotonic() > deadline:
                raise Unavailable("the search ran past its deadline; send a shorter input or use narrower beams")

    def finish(self) -> StateLattice:
        """Apply the final weights, prune to the lattice beam, and return the state-level lattice."""
        progress = self._work.progress[0]
        if not progress["tokens"]:
            self.advance(np.empty((0, 0), np.float32))
        finished = link_finals(self._graph, self._on_the_fly, self._params, self._work)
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
        steps = lattice_steps(self._graph, self._on_the_fly, self._work)
        return StateLattice(steps, self._options.scales, self._lattice_beam, finished, tuple(notices))

    def _prune_to_budget(self) -> None:
        progress, survivors = self._work.progress[0], FRAME_TOKENS
        while True:
            prune_links(self._work, f32(self._lattice_beam), survivors)
            if progress["links"] <= LINKS_KEPT + LINKS_KEPT_PER_FRAME * progress["frames"] or survivors == 1:
                return
            if self._lattice_beam > 0:
                self._lattice_beam = narrower(self._lattice_beam)
                self._params = self._params._replace(lattice_beam=f32(self._lattice_beam))
            else:  # even the best paths into the live tokens are too many: they never merge
                survivors = max(1, min(survivors, int(progress["tokens"] - progress["frontier"]), 2048) // 2)
                progress["narrowed"] = True


def search(
    space: SearchSpace,
    units: Units,
    options: SearchOptions,
    blocks: Iterable[Floats],
    seconds: float,
    hints: BiasingFsa = NO_HINTS,
) -> StateLattice:
    """The `Decoder` for score matrices: a beam search of the space's graph."""
    with borrow_workspace() as work:
        running = BeamSearch(space.graph, space.on_the_fly(hints), options, work, units)
        for block in blocks:
            deadline = time.monotonic() + seconds
            running.advance(block, deadline)
            seconds = deadline - time.monotonic()
        return running.finish()


@inner
def _read_frame(graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, row: Floats) -> None:
    """Make the tokens that read the row, or mark the search dead.

    While `min_active` holds the beam open, the cutoff is guessed to be the last one plus a blank, which is about what
    the tokens that just wait will cost. If that gives too few candidates, all are listed.
    """
    progress, cheapest, reach = work.progress[0], scale_frame(work, row, params.acoustic_scale), -FAR
    if progress.width > params.beam + f32(1e-3):
        reach = min(progress.width + work.scaled[params.blank] + _GUESS_MARGIN, FAR) if params.blank >= 0 else FAR
    while True:
        count, best = process_emitting(graph, on_the_fly, params, work, cheapest, reach)
        listed_to = max(best + params.beam, reach)
        if reach == FAR or (best < FAR and count_within(work.costs, count, listed_to) >= min_candidates(params)):
            break
        reach = FAR
    if best == FAR:
        progress.dead = True
    else:
        progress.width = apply_cutoff(graph, on_the_fly, params, work, row, count, best)


@inner
def _run(
    graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, scores: Floats, links: int, arcs: int
) -> int:
    progress, row = work.progress[0], 0
    while progress.tokens == 0 or (row < len(scores) and progress.links < links and arcs > 0):
        before = progress.credit
        if progress.tokens == 0:
            lm, hint = on_the_fly.lm.start, on_the_fly.hints.automaton.start
            start = token_for(work, home_slot(work, graph.start, lm, hint), graph.start, lm, hint, 1)
            work.tokens[start].cost, progress.width = 0, FAR
        else:
            _read_frame(graph, on_the_fly, params, work, scores[row])
            if progress.dead:
                break
            row += 1
        process_nonemitting(graph, on_the_fly, params, work, progress.width)
        arcs -= before - progress.credit + scores.shape[1]
        progress.credit += ARCS_PER_FRAME
        if progress.credit < 0:  # the work budget is spent, so `max_active` falls until it is earned back
            progress.active = max(1, progress.active - (progress.active >> 2) - 1)
        else:
            progress.active = min(params.max_active, progress.active + (progress.active >> 3) + 1)
    return row


@kernel
def run_frames(
    graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, scores: Floats, links: int, arcs: int
) -> int:
    """Decode rows of `scores` (frames x columns) into the tokens and links of `work`: Kaldi's `AdvanceDecoding`.

    It stops when the rows end, when there are so many `links`, or when so many `arcs` were examined, and returns the
    number of rows read. The first call also opens the search.
    """
    return _run(graph, on_the_fly, params, work, scores, links, arcs)
