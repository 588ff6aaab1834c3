"""What a language model says of words and texts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints, offsets_of, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.core.text import quoted
from wordlattice.lm.backoff_fsa import UNSEEN, BackoffFsa, follow_each, text_costs
from wordlattice.lm.corpus import Corpus
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, UNKNOWN, NGrams, compile_ngrams

IMPOSSIBLE = 98.9 * math.log(10)
"""From this cost on, a word has the probability 0, which toolkits write as -99 in log10."""


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """An n-gram model that is ready to score words."""

    words: Sequence[str]  # [symbol]
    automaton: BackoffFsa

    @staticmethod
    def of(ngrams: NGrams) -> "LanguageModel":
        """Compile a model as it was read or trained."""
        return LanguageModel(ngrams.words, compile_ngrams(ngrams))

    @lazy
    def labels(self) -> dict[str, int]:
        """Each word's symbol."""
        return {word: label for label, word in enumerate(self.words) if word}

    @lazy
    def unknown(self) -> int:
        """The symbol for a word that the model lacks."""
        return self.labels.get(UNKNOWN, self.labels.get(UNKNOWN.upper(), UNSEEN))

    def symbols(self, words: Iterable[str]) -> Ints:
        """The symbols of these words, with `unknown` for those that it lacks."""
        labels, unknown = self.labels, self.unknown
        return np.array([labels.get(word, unknown) for word in words], np.int32)

    def in_any_case(self, words: Iterable[str]) -> Ints:
        """The symbols of words as they are written or else in another letter case; UNSEEN for the rest."""
        labels = self.labels
        return np.array([labels.get(word) or self._folded.get(word.casefold(), UNSEEN) for word in words], np.int32)

    @lazy
    def _folded(self) -> dict[str, int]:
        return {word.casefold(): label for word, label in self.labels.items()}

    @lazy
    def rarest(self) -> float:
        """The highest cost of a word with no history, among those that are possible."""
        symbols = readonly(np.arange(len(self.words)), np.int32)
        costs, _ = follow_each(self.automaton, readonly(np.zeros_like(symbols)), symbols)
        return float(costs[costs < IMPOSSIBLE].max())

    def probability(self, word: str, history: Sequence[str] = ()) -> float:
        """The probability of a word after others. They begin a sentence only if the first is `<s>`."""
        symbols = self.symbols([*history, word])
        if symbols[-1] == UNSEEN:
            raise InvalidInput(f"the model has neither the word {quoted(word)} nor {UNKNOWN}")
        cost = text_costs(self.automaton._replace(start=0), readonly(symbols), readonly([0, len(symbols)], np.int64))[
            -2
        ]
        return math.exp(-cost) if cost < IMPOSSIBLE else 0.0


class WordScores(NamedTuple):
    """Each word of a text and each sentence's end, in turn."""

    cost: Doubles
    lacking: Flags  # whether it is out of the vocabulary


def score_text(model: LanguageModel, corpus: Corpus) -> WordScores:
    """Score each word of a text.

    A word out of the vocabulary costs what `<unk>` does, or with no such word is impossible.
    """
    if SENTENCE_END not in model.labels:
        raise InvalidInput(f"the model has no {SENTENCE_END}, so it can't score sentences from {SENTENCE_START} on")
    symbols, bounds = model.symbols(corpus.words).take(corpus.tokens), offsets_of(corpus.lengths)
    cost = text_costs(model.automaton, readonly(symbols), readonly(bounds))
    lacking = np.insert(symbols == model.unknown, bounds[1:], False)
    cost[(cost >= IMPOSSIBLE) | (lacking & (model.unknown == UNSEEN))] = np.inf
    return WordScores(cost, lacking)


@dataclass(frozen=True, slots=True)
class Perplexity:
    """How well a model predicts a text.

    As SRILM defines the figures. Words out of the vocabulary, and those of probability 0, are left out.
    """

    sentences: int
    words: int
    oovs: int
    zeroprobs: int
    logprob: float  # log10
    ppl: float | None  # per word or sentence end
    ppl1: float | None  # per word; None if no word was scored


def perplexity(scored: WordScores, sentences: int, score_unknown: bool = False) -> Perplexity:
    """Add up a text's scores.

    With `score_unknown`, words out of the vocabulary are scored as `<unk>` and not left out.
    """
    known = scored.cost if score_unknown else scored.cost[~scored.lacking]
    possible = known[known < np.inf]
    cost = float(possible.sum())
    ppl, ppl1 = (
        math.exp(cost / count) if count > 0 and cost < 700 * count else None
        for count in (len(possible), len(possible) - sentences)
    )
    words, oovs, zeroprobs = len(scored.cost) - sentences, len(scored.cost) - len(known), len(known) - len(possible)
    return Perplexity(sentences, words, oovs, zeroprobs, -cost / math.log(10), ppl, ppl1)
