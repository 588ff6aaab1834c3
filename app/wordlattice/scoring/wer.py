"""A result scored against what was said."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Flags, Ints
from wordlattice.core.errors import Notice, TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.jit.compile import kernel
from wordlattice.recognizer.result import Result
from wordlattice.scoring.edit_distance import DELETION, INSERTION, SUBSTITUTION, align, edit_distance
from wordlattice.scoring.oracle import closest_path
from wordlattice.scoring.references import Comparison
from wordlattice.scoring.written_forms import rewritten
from wordlattice.text.scripts import join_words

MAX_WORDS, MAX_CHARACTERS = 100_000, 1_000_000
"""In one reference."""
_SCALE_FACTORS, _PENALTY_STEPS = (0.5, 0.625, 0.8, 1, 1.25, 1.6, 2), (-2, -1, 0, 1, 2)


class Errors(NamedTuple):
    """The word errors of one hypothesis, or of many."""

    words: int = 0  # of the reference
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @property
    def total(self) -> int:
        """Substitutions, deletions and insertions together."""
        return sum(self[1:])

    @property
    def rate(self) -> float:
        """The word error rate."""
        return error_rate(self.total, self.words)


def error_rate(errors: int, words: int) -> float:
    """Errors for each word of the reference. With an empty reference, each error counts as 1."""
    return round(errors / max(words, 1), 6)


@dataclass(frozen=True, eq=False)
class Aligned:
    """A reference and a hypothesis, in the form in which their words are compared."""

    reference: list[str]
    hyp: list[str]
    origins: Sequence[tuple[int, int]] = ()  # [hyp] the first and last of the words given to `of` that it stands for

    @staticmethod
    def of(reference: list[str], words: Iterable[Sequence[str]], comparison: Comparison) -> "Aligned":
        """Pair a reference's tokens with those of each word of a hypothesis, written in the reference's way."""
        owned = [(at, token) for at, tokens in enumerate(words) for token in tokens]
        hyp = [token for _, token in owned]
        if comparison.exact:
            return Aligned(reference, hyp, [(at, at) for at, _ in owned])
        runs = rewritten(hyp, reference, comparison.language)
        origins = [(owned[run.start][0], owned[run.end - 1][0]) for run in runs for _ in run.words]
        return Aligned(reference, [word for run in runs for word in run.words], origins)

    @lazy
    def steps(self) -> Bytes:
        """The edits that turn the one into the other."""
        return align(self.reference, self.hyp)

    @lazy
    def errors(self) -> Errors:
        """The count of each kind of edit."""
        steps = self.steps.tobytes()
        return Errors(len(self.reference), *map(steps.count, (SUBSTITUTION, DELETION, INSERTION)))

    def pairs(self) -> list[tuple[str | None, str | None]]:
        """The reference's word and the hypothesis's at each step."""
        ref, hyp = iter(self.reference), iter(self.hyp)
        steps = self.steps.tolist()
        return [(None if step == INSERTION else next(ref), None if step == DELETION else next(hyp)) for step in steps]

    def character_errors(self) -> tuple[int, int]:
        """The character errors, and the reference's characters, with spaces where the script has them."""
        reference = join_words(self.reference)
        return edit_distance(reference, join_words(self.hyp)), len(reference)


class Evaluation:
    """A result scored against its reference. Nothing is computed until it is asked for."""

    def __init__(self, result: Result, reference: str, comparison: Comparison | None = None) -> None:
        self.result, self._comparison = result, comparison or Comparison()
        self.reference = self._comparison.tokens(reference[: MAX_CHARACTERS + 1])
        if len(reference) > MAX_CHARACTERS or len(self.reference) > MAX_WORDS:
            raise TooLarge(f"a reference may have {MAX_WORDS} words and {MAX_CHARACTERS} characters")
        self._forms = list(map(self._comparison.tokens, result.lattice.words))

    @lazy
    def best(self) -> Aligned:
        """The best path, aligned with the reference."""
        return self._aligned(self.result.lattice.word[self.result.best_arcs])

    @property
    def oracle_arcs(self) -> Ints:
        """The path with the fewest errors; of several, the cheapest."""
        return self._oracle[0]

    @lazy
    def oracle(self) -> Aligned:
        """The path with the fewest errors, aligned with the reference."""
        arcs = self.oracle_arcs
        return self.best if arcs is self.result.best_arcs else self._aligned(self.result.lattice.word[arcs])

    @property
    def warnings(self) -> list[Notice]:
        """The result's warnings, and one more if the oracle isn't exact."""
        message = "the lattice and the reference are too long for an exact oracle; a path with fewer errors may exist"
        warnings, exact = list(self.result.warnings), self._oracle[1]
        return warnings if exact else [*warnings, Notice("lattice_pruned", message)]

    def sweep(self, scales: Sequence[float] = (), penalties: Sequence[float] = ()) -> dict[tuple[float, float], int]:
        """The best path's errors under each acoustic scale and word penalty; by default, around the lattice's own."""
        lattice, errors, known = self.result.lattice, {}, dict[bytes, int]()
        own, is_word = lattice.scales, lattice.word > 0
        penalties = penalties or [round(own.word_penalty + step, 6) for step in _PENALTY_STEPS]
        graph, word = own.graph * lattice.graph_cost, lattice.word.astype(np.int32)
        for scale in scales or [float(f"{own.acoustic * factor:.6g}") for factor in _SCALE_FACTORS]:
            cost = graph + scale * lattice.acoustic_cost
            for penalty in penalties:
                hyp = _best_words(lattice.source, lattice.target, cost, is_word, float(penalty), word)
                if (key := hyp.tobytes()) not in known:
                    known[key] = edit_distance(self.reference, self._aligned(hyp).hyp)
                errors[scale, penalty] = known[key]
        return errors

    def _aligned(self, words: Ints) -> Aligned:
        return Aligned.of(self.reference, (self._forms[word] for word in words.tolist() if word), self._comparison)

    @lazy
    def _oracle(self) -> tuple[Ints, bool]:
        """The lattice is matched with the reference as the best path would write it, such as in digits."""
        lattice, best = self.result.lattice, self.result.best_arcs
        if not self.best.errors.total:
            return best, True
        heard = [token for word in lattice.word[best].tolist() if word for token in self._forms[word]]
        wanted = Aligned.of(heard, [self.reference], self._comparison).hyp
        arcs = (lattice.source, lattice.target, lattice.cost, lattice.word)
        path, exact = closest_path(*arcs, [(), *self._forms[1:]], wanted, edit_distance(wanted, heard))
        is_better = edit_distance(self.reference, self._aligned(lattice.word[path]).hyp) < self.best.errors.total
        return path if is_better else best, exact


@kernel
def _best_words(source: Ints, target: Ints, cost: Doubles, is_word: Flags, penalty: float, word: Ints) -> Ints:
    """The words of the best path under other arc costs and a word penalty, by Viterbi."""
    last = source[-1] + 1
    beta, onward = np.full(last + 1, np.inf), np.empty(last, np.int32)
    beta[last] = 0
    for arc in range(len(source) - 1, -1, -1):
        total = cost[arc] + penalty * is_word[arc] + beta[target[arc]]
        if total <= beta[source[arc]]:
            beta[source[arc]], onward[source[arc]] = total, arc
    words, count, node = np.empty(last, np.int32), 0, 0
    while node != last:
        words[count], node = word[onward[node]], target[onward[node]]
        count += words[count] > 0
    return words[:count]
