"""The searches of one alignment: a free one of the whole input, and then one for each piece of the transcript."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wordlattice.align.anchors import Agreement, Piece
from wordlattice.align.first_pass import BestPath, FirstPass, best_path, first_pass_of_path, greedy_first_pass
from wordlattice.align.score_buffer import ScoreBuffer
from wordlattice.align.second_chance import forced_on_silence, heard_after_all, unclear_pieces
from wordlattice.align.transcript_fsa import transcript_acceptor
from wordlattice.align.word_times import FrameSpans
from wordlattice.core.arrays import Doubles
from wordlattice.core.errors import InvalidInput, Notice, Unavailable
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.models.model import Model
from wordlattice.recognizer.emissions import Emissions
from wordlattice.text.tokenize import Tokens
from wordlattice.text.verbalize import SpokenForms
from wordlattice.units.units import in_words, with_filler

MAX_ACTIVE, LEAST_ACTIVE, TOKENS_PER_PIECE = 10_000, 1000, 20_000_000
"""A long piece, which has nothing to be cut at, keeps fewer tokens."""
_NO_PATH = "no path reads the whole transcript; without `strict`, words can be left out"
_with_filler = lru_cache(16)(with_filler)


class _Found(NamedTuple):
    path: BestPath  # its words are labels
    texts: Sequence[str]  # [label]
    owners: list[int]  # [label] its word of the transcript


class ForcedSearch:
    """Aligns a transcript in frames, piece by piece, as Kaldi's `gmm-align-compiled` does an utterance.

    One alignment in frames. A word that was left out has no frames, no confidence and nothing spoken.
    """

    def __init__(self, model: Model, tokens: Tokens, readings: Sequence[SpokenForms]) -> None:
        count = len(readings)
        self._model, self._tokens, self._readings = model, tokens, readings
        self._ctc, self._spells = model.units.topology == "ctc", model.graph_compiler.spells
        self._costs = model.tuning.alignment
        self._scale, self._price = (1.0, 1.0) if self._ctc else (model.search.acoustic_scale, self._costs.hmm_share)
        self.units = _with_filler(model.units)
        self.filler = len(in_words(self.units)) - 1
        self.frames, self.spoken = FrameSpans(np.zeros(count, np.int64), np.zeros(count, np.int64)), [""] * count
        self.notices: dict[str, Notice] = {}

    def run(self, emissions: Emissions, strict: bool, seconds: float) -> None:
        """Do the first pass, and then search each piece.

        `seconds` bounds the free search, and then all the others together.
        """
        with closing(ScoreBuffer()) as self._scores:
            first_pass = self.first_pass = self._first_pass(emissions, seconds)
            costs = self._costs
            skip_cost = costs.skip_per_spike if self._ctc else costs.skip_per_second * emissions.frame_shift
            self._filler_scores = (
                first_pass.fit
                - first_pass.graph_cost_per_frame
                - np.float32(skip_cost / self._scale) * first_pass.speech
            )
            self._deadline, self.unit = time.monotonic() + seconds, first_pass.unit.copy()
            self._shortfall = np.zeros(len(first_pass.fit))  # [frame] against what was freely heard
            self._follow(Agreement(self._readings, first_pass), strict)
            if not strict:
                self._reconsider(emissions.frame_shift)

    def _reconsider(self, frame_shift: float) -> None:
        """Put back the words that the search wrongly left out, and leave out those that it forced onto silence."""
        (start, end), first_pass = self.frames, self.first_pass
        for at, first, last in heard_after_all(self.frames, self._readings, first_pass):
            start[at], end[at], self.spoken[at] = first, last, " ".join(self._readings[at].ways[0])
            self.unit[first:last], self._shortfall[first:last] = first_pass.unit[first:last], 0
        if self._ctc and (start == end).any():
            unsure = self._costs.unsure
            for piece in unclear_pieces(
                self.frames, self.confidence(), self._readings, first_pass, frame_shift, unsure
            ):
                if (found := self._search(piece, True, np.inf)).path.finished:
                    self._keep(piece, found)
        for at in forced_on_silence(self.frames, self.confidence(), self.spoken, first_pass, frame_shift):
            self.unit[start[at] : end[at]] = first_pass.unit[start[at] : end[at]]
            start[at], end[at], self.spoken[at] = 0, 0, ""

    def confidence(self) -> Doubles:
        """The likelihood of a word's frames over that of what was freely heard in them, for each of its letters."""
        (start, end), sums, letters = self.frames, np.append(0, self._shortfall.cumsum()), list(map(len, self.spoken))
        shortfall = self._scale * np.maximum(sums[end] - sums[start], 0)
        return np.where(start < end, np.exp(-shortfall / np.maximum(letters, 1)), 0)

    def _first_pass(self, emissions: Emissions, seconds: float) -> FirstPass:
        model, blocks = self._model, self._scores.record(emissions.read())
        if self._spells:
            return greedy_first_pass(blocks, model.units)
        own = model.search  # a rough search will do, as the transcript corrects it
        options = replace(own, beam=0.8 * own.beam, max_active=min(own.max_active, 2000), min_active=20)
        path = best_path(model.search_space, model.units, options, blocks, seconds)
        return first_pass_of_path(path, self._scores.frames, model.units, options)

    def _follow(self, agreement: Agreement, strict: bool) -> None:
        """Where the transcript was heard, no search could find a better path, so that one stands."""
        if strict and agreement.overlong:
            raise InvalidInput(_NO_PATH)
        self.frames.start[agreement.known], self.frames.end[agreement.known] = agreement.start, agreement.end
        for at in agreement.known.tolist():
            self.spoken[at] = " ".join(self._readings[at].ways[0])
        for piece in agreement.pieces(only_doubts=self._spells and not self.first_pass.by_letter):
            beam = self._costs.wide_beam if piece.troubled else self._costs.beam
            found = self._search(piece, strict, self._price * beam)
            if not found.path.finished:
                found = self._search(piece, strict, np.inf)
            if not found.path.finished:
                found = self._search(Piece.in_doubt(piece.words, piece.frames), strict, np.inf)
            if strict and not found.path.finished:
                raise InvalidInput(_NO_PATH)
            self._keep(piece, found)

    def _search(self, piece: Piece, strict: bool, beam: float) -> _Found:
        if (seconds := self._deadline - time.monotonic()) < 0:
            raise Unavailable("the alignment ran past its deadline; send a shorter input")
        acceptor, owners = transcript_acceptor(piece, self._tokens, self._readings, strict, self._costs, self._price)
        model = self._model.restricted_to(acceptor)
        units = self.units if model.units is self._model.units else with_filler(model.units)
        active = min(max(TOKENS_PER_PIECE // len(piece.frames), LEAST_ACTIVE), MAX_ACTIVE)
        options = SearchOptions(beam=beam, max_active=active, min_active=0, acoustic_scale=self._scale)
        blocks = self._scores.replay(piece.frames, np.where(piece.claimed, -np.inf, self._filler_scores[piece.frames]))
        numbered = Vocabulary(list(map(str, range(len(acceptor.words)))))
        return _Found(
            best_path(SearchSpace(model.search_space.graph, numbered), units, options, blocks, seconds),
            acceptor.words,
            owners,
        )

    def _keep(self, piece: Piece, found: _Found) -> None:
        path, (start, end), spoken = found.path, self.frames, self.spoken
        read, said = piece.frames[: len(path.unit)], path.start < path.end
        self.unit[piece.frames], start[piece.words], end[piece.words] = self.filler, 0, 0
        self.unit[read], self._shortfall[read] = path.unit, path.acoustic_cost + self.first_pass.fit[read]
        self.notices |= {notice.code: notice for notice in path.notices if notice.code == "no_final_state"}
        labels = np.array(path.words, np.int64)[said]
        owner = np.array(found.owners)[labels]
        start[owner[::-1]], end[owner] = read[path.start[said][::-1]], read[path.end[said] - 1] + 1
        for at in piece.words.tolist():
            spoken[at] = ""
        for at, label in zip(owner.tolist(), labels.tolist(), strict=True):
            spoken[at] = f"{spoken[at]} {found.texts[label]}".lstrip()
