"""The searches of one alignment: a free one of the whole input, and then one for each piece of the transcript."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from wordlattice.align.hearing import Heard, hear_path, hear_spelling
from wordlattice.align.leeway import piece_acceptor
from wordlattice.align.paths import BestPath, best_path, in_words, with_filler
from wordlattice.align.pieces import Agreement, Piece
from wordlattice.align.placing import Spans
from wordlattice.align.readings import Readings
from wordlattice.align.tape import Tape
from wordlattice.align.written import Written
from wordlattice.compiler.spoken import FILLER
from wordlattice.core.arrays import Doubles
from wordlattice.core.errors import InvalidInput, Notice, Unavailable
from wordlattice.lattice.words import Vocabulary
from wordlattice.lm.context import Context
from wordlattice.models.restricted import Restriction
from wordlattice.models.wording import Wording
from wordlattice.recognizer.recognizer import Observed
from wordlattice.search.options import SearchOptions

SKIP_COST_PER_SPIKE, SKIP_COST_PER_SECOND = 2.5, 15.0
"""What skipped speech costs beyond what was freely heard in it: with a CTC model, and with any other."""
HMM_PRICE = 0.5
"""A wrong word costs an HMM about half of what it costs a CTC model, so its beams and its leeway are halved too."""
BEAM, WIDE_BEAM = 40.0, 80.0
MAX_ACTIVE, LEAST_ACTIVE, TOKENS_PER_PIECE = 10_000, 1000, 20_000_000
"""A long piece, which has nothing to be cut at, keeps fewer tokens."""

_with_filler = lru_cache(16)(with_filler)


class Forcing:
    """One alignment in frames. A word that was left out has no frames, no confidence and nothing spoken."""

    def __init__(self, wording: Wording | Restriction, observed: Observed, tape: Tape, seconds: float) -> None:
        """Hears the input, and leaves its scores on the tape."""
        self._wording, self._tape = wording, tape
        self._spells = isinstance(wording, Wording) and _spells(wording)
        self.heard, model = self._hear(observed, seconds), wording.original
        self._deadline = time.monotonic() + seconds
        ctc, heard = model.units.blank is not None, self.heard
        self._scale, self._price = (1.0, 1.0) if ctc else (model.search.acoustic_scale, HMM_PRICE)
        skip_cost = SKIP_COST_PER_SPIKE if ctc else SKIP_COST_PER_SECOND * observed.frame_shift
        self._filler_scores = heard.fit - heard.toll - np.float32(skip_cost / self._scale) * heard.speech
        self._plain_units, self.units = model.units, _with_filler(model.units)
        self.filler = len(in_words(self.units)) - 1
        self.unit = heard.unit.copy()  # [frame]
        self._shortfall = np.zeros(len(heard.fit))  # [frame] against what was freely heard
        self.notices: dict[str, Notice] = {}

    def run(self, written: Written, readings: Sequence[Readings], strict: bool) -> tuple[Spans, list[str], Doubles]:
        """Each word's frames, what was spoken for it, and its confidence."""
        count = len(readings)
        frames, spoken = Spans(np.zeros(count, np.int64), np.zeros(count, np.int64)), [""] * count
        agreement = Agreement(readings, self.heard)
        frames.start[agreement.known], frames.end[agreement.known] = agreement.start, agreement.end
        for at in agreement.known.tolist():
            spoken[at] = " ".join(readings[at].ways[0])
        # Where the likeliest units spell the transcript, no search could find a better path.
        for piece in agreement.pieces(only_doubts=self._spells and not self.heard.by_letter):
            beam = self._price * (WIDE_BEAM if piece.troubled else BEAM)
            for attempt, width in (
                (piece, beam),
                (piece, 4 * beam),
                (piece.in_doubt(), np.inf if strict else 4 * beam),
            ):
                path, texts, owners = self._search(attempt, written, readings, strict, width)
                if path.finished:
                    break
            if strict and not path.finished:
                raise InvalidInput("no path reads the whole transcript; without `strict`, words can be left out")
            read, said = piece.frames[: len(path.unit)], path.start < path.end
            self.unit[piece.frames], frames.start[piece.words], frames.end[piece.words] = self.filler, 0, 0
            self.unit[read], self._shortfall[read] = path.unit, path.acoustic_cost + self.heard.fit[read]
            self.notices |= {notice.code: notice for notice in path.notices if notice.code == "no_final_state"}
            labels = np.array(path.words, np.int64)[said]
            owner = np.array(owners)[labels]
            frames.start[owner[::-1]], frames.end[owner] = read[path.start[said][::-1]], read[path.end[said] - 1] + 1
            for at in piece.words.tolist():
                spoken[at] = ""
            for at, label in zip(owner.tolist(), labels.tolist(), strict=True):
                spoken[at] = f"{spoken[at]} {texts[label]}".lstrip()
        return frames, spoken, self._confidence(frames, spoken)

    def _hear(self, observed: Observed, seconds: float) -> Heard:
        model, blocks = self._wording.original, self._tape.record(observed.blocks)
        if self._spells:
            return hear_spelling(blocks, model.units)
        language, options = model.language, replace(model.search, max_active=min(model.search.max_active, 2000))
        context = Context(language.lm, spelled_label=language.vocabulary.spelled_label)
        path = best_path(language.graph, context, language.vocabulary, model.units, options, blocks, seconds)
        return hear_path(path, self._tape.frames, model.units, options)

    def _search(
        self, piece: Piece, written: Written, readings: Sequence[Readings], strict: bool, beam: float
    ) -> tuple[BestPath, Sequence[str], list[int]]:
        """The path, whose words are labels; and each label's text and word of the transcript."""
        if (seconds := self._deadline - time.monotonic()) < 0:
            raise Unavailable("the alignment ran past its deadline; send a shorter input")
        acceptor, owners = piece_acceptor(piece, written, readings, FILLER, strict, self._price)
        model = self._wording.model(acceptor)
        units = self.units if model.units is self._plain_units else with_filler(model.units)
        active = min(max(TOKENS_PER_PIECE // len(piece.frames), LEAST_ACTIVE), MAX_ACTIVE)
        options = SearchOptions(beam=beam, max_active=active, min_active=0, acoustic_scale=self._scale)
        blocks = self._tape.replay(piece.frames, np.where(piece.claimed, -np.inf, self._filler_scores[piece.frames]))
        numbered = Vocabulary(list(map(str, range(len(acceptor.words)))))
        path = best_path(model.language.graph, Context(), numbered, units, options, blocks, seconds)
        return path, acceptor.words, owners

    def _confidence(self, frames: Spans, spoken: list[str]) -> Doubles:
        """The likelihood of a word's frames over that of what was freely heard in them, for each of its letters."""
        sums, letters = np.append(0, np.cumsum(self._shortfall)), np.array(list(map(len, spoken)))
        shortfall = self._scale * np.maximum(sums[frames.end] - sums[frames.start], 0)
        return np.where(frames.start < frames.end, np.exp(-shortfall / np.maximum(letters, 1)), 0)


def _spells(wording: Wording) -> bool:
    """Whether its words are strings of CTC letters, and not a lexicon's entries."""
    units = wording.original.units
    return units.blank is not None and all(wording.form(3 * letter) for letter in sorted(units.alphabet)[-3:])
