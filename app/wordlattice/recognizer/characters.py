"""The result of a character lattice. Its index and confidences come from the characters, and so are exact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints
from wordlattice.core.lazy import lazy
from wordlattice.core.units import Units
from wordlattice.lattice.characters.entries import MOST_ENTRIES, best_entries
from wordlattice.lattice.characters.lattice import Characters, from_lattice
from wordlattice.lattice.characters.overlaps import Occurrences, merged_posteriors
from wordlattice.lattice.editing import MOST_STEPS, as_tokens, pruned_to_fit, step_counts
from wordlattice.lattice.index import MIN_POSTERIOR, WordSpans, ranked
from wordlattice.lattice.lattice import Lattice
from wordlattice.lattice.paths import best_paths
from wordlattice.lattice.words import Vocabulary, word_lattice
from wordlattice.recognizer.records import Hypothesis, IndexEntry, UnitRun
from wordlattice.recognizer.result import Result, pruning_notices

_FAINTEST = 1e-7  # a confidence has six places
_CANDIDATE_SHARE = 0.01
"""Merged entries are built around the best exact ones, down to this share of the least posterior wanted."""


@dataclass(frozen=True, eq=False)
class CharacterResult(Result):
    """`lattice` holds the words, as many as fit its budget; `spelled` is the lattice as it came."""

    spelled: Lattice = field(kw_only=True)
    separators: Sequence[int] = field(kw_only=True)

    @lazy
    def characters(self) -> Characters:
        return from_lattice(self.spelled, self.separators)

    @lazy
    def listed(self) -> Flags:
        return np.zeros(len(self.lattice.words), np.bool_)

    def index(
        self,
        *,
        merged: bool = True,
        min_posterior: float = MIN_POSTERIOR,
        best_only: bool = False,
        size: int | None = None,
    ) -> list[IndexEntry]:
        entries = best_entries(
            self.characters,
            by_character=False,
            min_posterior=min_posterior * (_CANDIDATE_SHARE if merged else 1),
            best_only=best_only and not merged,
            size=_candidates(size, 2) if merged else size,
        )
        texts, start, end, posterior = entries.words(self.characters), entries.start, entries.end, entries.posterior
        if merged and texts:
            table: dict[str, int] = {}
            word = np.array([table.setdefault(text, len(table) + 1) for text in texts], np.int32)
            found = Occurrences.grouped(["", *table], word, start, end, posterior)
            leader, sums = found.leader, np.bincount(found.span_of, posterior)
            likeliest, posterior = (
                np.argsort(-sums)[: None if best_only else _candidates(size, 1.3)],
                np.full(len(sums), -1.0),
            )
            posterior[likeliest] = merged_posteriors(self.characters, found, likeliest)
            order = ranked(word, WordSpans(leader, posterior, found.span_of), min_posterior, best_only, size)
            leader, posterior = leader[order], posterior[order]
            texts, start, end = [texts[entry] for entry in leader.tolist()], start[leader], end[leader]
        return list(map(IndexEntry, *self._entry_columns(texts, start, end, posterior)))

    def path(self) -> list[UnitRun]:
        """The best path's characters."""
        lattice = self.spelled
        arcs = [arc for arc in best_paths(lattice, 1)[0].tolist() if lattice.word[arc]]
        names = [lattice.words[word] for word in lattice.word[arcs]]
        return list(map(UnitRun, names, lattice.start_frame[arcs].tolist(), lattice.end_frame[arcs].tolist()))

    @lazy
    def spans(self) -> WordSpans:
        found = self._found
        posterior = merged_posteriors(self.characters, found, np.arange(len(found.leader)))
        return WordSpans(found.leader, posterior, found.span_of)

    @lazy
    def _kept(self) -> float:
        """The share of all path probability that the word lattice holds."""
        return math.exp(min(self.spelled.summed_sweep[1][0] - self.lattice.summed_sweep[1][0], 0))

    @lazy
    def _found(self) -> Occurrences:
        lattice = self.lattice
        found = Occurrences.grouped(
            lattice.words, lattice.word, lattice.start_frame, lattice.end_frame, lattice.posterior
        )
        return found._replace(posterior=np.maximum(found.posterior * self._kept, _FAINTEST))

    def _word_confidences(self, arcs: Ints) -> Doubles:
        return merged_posteriors(self.characters, self._found, self._found.span_of[arcs])

    def hypothesis(self, path: Ints) -> Hypothesis:
        """Its confidence is a share of all paths, and not only of those that the word lattice kept."""
        hypothesis = super().hypothesis(path)
        hypothesis.confidence = int(hypothesis.confidence * self._kept * 1e8) / 1e8
        hypothesis.cost.graph = round(hypothesis.cost.graph - float(self.lattice.lm_cost[path].sum()), 4) + 0.0
        return hypothesis


def _candidates(size: int | None, factor: float) -> int | None:
    return size and min(1000 + round(factor * size), MOST_ENTRIES)


def character_result(spelled: Lattice, separators: Sequence[int], frame_shift: float) -> Result:
    """`separators` are indexes into the lattice's words."""
    lattice = pruned_to_fit(_with_penalty_as_cost(spelled), MOST_STEPS, by_frames=True)
    units = Units(lattice.words, None, tuple(separators), silence=(0,))
    output = -np.isin(lattice.word, [0, *separators], invert=True).astype(np.int32)
    tokens = as_tokens(lattice, np.repeat(lattice.word, step_counts(lattice)), output)
    words = word_lattice(tokens, units, Vocabulary({}))
    words = replace(words, runs=words.runs[:0], last_run=np.full(len(words.word), -1))
    frames, warnings = int(lattice.frame[-1]), pruning_notices(words, spelled.beam)
    return CharacterResult(
        None,
        words,
        frames,
        frame_shift,
        frames * frame_shift,
        warnings=warnings,
        spelled=spelled,
        separators=separators,
    )


def _with_penalty_as_cost(lattice: Lattice) -> Lattice:
    """The penalty is for each character, so a word arc must carry it: in `graph_cost`, with `lm_cost` as its share."""
    scales = lattice.scales
    if scales.graph == 0 != scales.word_penalty:
        lattice, scales = replace(lattice, graph_cost=0 * lattice.graph_cost), scales._replace(graph=1.0)
    penalty = np.where(lattice.word > 0, scales.word_penalty / (scales.graph or 1), 0.0)
    scales = scales._replace(word_penalty=0.0)
    return replace(lattice, graph_cost=lattice.graph_cost + penalty, lm_cost=penalty, scales=scales)
