"""A search that can be asked for its best path at any moment, and that holds no workspace while it waits."""

import math
from dataclasses import replace
from typing import NamedTuple

from wordlattice.core.arrays import Floats, Records
from wordlattice.decoder.beam_search import BeamSearch
from wordlattice.decoder.lattice_links import link_finals, prune_links
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.decoder.workspace import FRAME_TOKENS, borrow_workspace
from wordlattice.jit.compile import f32
from wordlattice.lattice.state_lattice import StateLattice
from wordlattice.units.units import Units


class PartialPath(NamedTuple):
    """The best path of an utterance that is still going on."""

    path: StateLattice  # the best one, wherever it ends
    ending_cost: float  # how much dearer the best path that may end here is; infinite if there is none


class _Paused(NamedTuple):
    """The best path into each live token. They soon merge, so this is small."""

    progress: Records
    tokens: Records
    links: Records


class _Resumable(BeamSearch):
    def pause(self) -> _Paused:
        work = self._work
        prune_links(work, f32(0), FRAME_TOKENS)
        work.slots.fill(-1)
        tokens, links = work.progress[0]["tokens"], work.progress[0]["links"]
        return _Paused(work.progress.copy(), work.tokens[:tokens].copy(), work.links[:links].copy())

    def resume(self, paused: _Paused) -> None:
        work = self._work = self._work.with_capacity(len(paused.links))
        work.progress[:], work.tokens[: len(paused.tokens)], work.links[: len(paused.links)] = paused

    def partial_path(self) -> PartialPath:
        """Finishes the search as if the graph had no final states."""
        trial = self._work._replace(progress=self._work.progress.copy())  # concluding only appends
        live = trial.tokens["cost"][trial.progress[0]["frontier"] : trial.progress[0]["tokens"]]
        may_end = link_finals(self._graph, self._on_the_fly, self._params, trial)
        cost = trial.tokens["cost"][trial.progress[0]["frontier"]] - live.min() if may_end else math.inf
        self._graph = self._graph._replace(finals=self._graph.finals[:0])
        return PartialPath(self.finish(), float(cost))


class OnlineDecoder:
    """Keeps the best path of one utterance as its frames arrive, as Kaldi's `OnlineFasterDecoder` does."""

    def __init__(self, space: SearchSpace, units: Units, options: SearchOptions) -> None:
        self._graph, self._on_the_fly, self._units = space.graph, space.on_the_fly(), units
        self._options = replace(options, lattice_beam=0)
        self._paused: _Paused | None = None

    def advance(self, scores: Floats, tentative: Floats) -> PartialPath:
        """Read more frames, and return the best path. The `tentative` ones after them count for this path only."""
        with borrow_workspace() as work:
            running = _Resumable(self._graph, self._on_the_fly, self._options, work, self._units)
            if self._paused:
                running.resume(self._paused)
            running.advance(scores)
            self._paused = running.pause()
            running.advance(tentative)
            return running.partial_path()
