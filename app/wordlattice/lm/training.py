"""From plain text to a back-off n-gram model."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

import numpy as np

from wordlattice.core.arrays import Doubles, Ints
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted, suggestion
from wordlattice.lm.corpus import Corpus, read_corpus
from wordlattice.lm.counts import BREAK, count_ngrams
from wordlattice.lm.estimate import as_ngrams, closed, normalised, selected, unigram_estimate
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, UNKNOWN, NGrams
from wordlattice.lm.smoothing import Discounted, Smoothing, discount, prune

MAX_ORDER = 100


@dataclass(frozen=True, slots=True)
class Training:
    """How to train an n-gram model."""

    order: int = 3
    smoothing: Smoothing = "kneser-ney"
    interpolate: bool = True  # or use a shorter history only for words that the longer one never had
    min_counts: tuple[int, ...] = (1,)  # for each length from 1 on; the last holds for all longer ones
    vocabulary: Collection[str] | None = None  # by default, the text's own
    max_words: int | None = None
    unknown: bool = False  # give <unk> a share, even if no word of the text is outside the vocabulary
    lower_case: bool = False
    prune: float = 0.0  # see `prune`

    def __post_init__(self) -> None:
        if not 1 <= self.order <= MAX_ORDER:
            raise InvalidInput(f"the order is from 1 to {MAX_ORDER}")
        if self.smoothing not in (kinds := get_args(Smoothing)):
            raise InvalidInput(f"unknown smoothing {quoted(self.smoothing)}; {suggestion(self.smoothing, kinds)}")
        if not 1 <= len(self.min_counts) <= self.order or min(self.min_counts) < 1:
            raise InvalidInput(f"give from 1 to {self.order} least counts, each of 1 or more")
        if self.max_words is not None and self.max_words < 1:
            raise InvalidInput("the vocabulary needs at least 1 word")
        if not 0 <= self.prune < 1:
            raise InvalidInput("the pruning threshold is a small share of the perplexity, such as 1e-7")


def train(text: bytes, training: Training | None = None) -> NGrams:
    """Train an n-gram model.

    From UTF-8 text with a sentence on each line. Each length of n-gram takes one pass over it.
    """
    training = training or Training()
    corpus = read_corpus(text, training.lower_case)
    words, label = _vocabulary(corpus, training)
    start = words.index(SENTENCE_START)
    counted = count_ngrams(corpus.framed(label, start, words.index(SENTENCE_END)), len(words), training.order)
    shares = discount(counted, training.smoothing, start)
    least = training.min_counts + training.min_counts[-1:] * training.order
    kept = closed(counted, [grams.times >= count for grams, count in zip(counted, least, strict=False)])
    levels = selected(counted, kept)

    estimates = [unigram_estimate(_unigrams(shares[0], start, training.interpolate))]
    for grams, (own, held_back), flags, histories in zip(levels[1:], shares[1:], kept[1:], kept, strict=False):
        if levels is not counted:
            own, held_back = own[flags], held_back[histories]
        if training.interpolate:
            own += held_back.take(grams.prefix) * estimates[-1].probability.take(grams.suffix)
        estimates.append(normalised(grams, own, estimates[-1]))
    if training.prune:
        levels, estimates = prune(levels, estimates, training.prune)
    return as_ngrams(words, levels, estimates)


def _vocabulary(corpus: Corpus, training: Training) -> tuple[list[str], Ints]:
    """The model's words, sorted, and the label of each word of the corpus."""
    counts: dict[str, int] = {}
    for word, count in zip(corpus.words, np.bincount(corpus.tokens).tolist(), strict=False):
        if count:
            counts[word] = counts.get(word, 0) + count
    known = list(counts)
    if training.vocabulary is not None:
        known = list({word.lower() if training.lower_case else word for word in training.vocabulary})
        if counts.keys().isdisjoint(known):
            raise InvalidInput("the vocabulary has no word of the text; is its letter case different?")
    known = [word for word in known if word.lower() not in ("", SENTENCE_START, SENTENCE_END, UNKNOWN)]
    if training.min_counts[0] > 1:
        known = [word for word in known if counts.get(word, 0) >= training.min_counts[0]]
    if training.max_words is not None:
        known = sorted(known, key=lambda word: (-counts.get(word, 0), word))[: training.max_words]
    is_open = training.unknown or not counts.keys() <= set(known)
    if is_open:
        known.append(UNKNOWN)
    words = ["", *sorted([SENTENCE_START, SENTENCE_END, *known])]
    number = {word: label for label, word in enumerate(words)}
    unknown = number.get(UNKNOWN, BREAK)
    return words, np.array([number.get(word, unknown) for word in corpus.words], np.int32)


def _unigrams(shares: Discounted, start: int, interpolate: bool) -> Doubles:
    """What is held back goes evenly to all words or, without interpolation, to those never seen if there are any."""
    heirs = np.ones(len(shares.own), np.bool_)
    heirs[[BREAK, start]] = False
    if not interpolate and (unseen := heirs & (shares.own == 0)).any():
        heirs = unseen
    return shares.own + heirs * shares.held_back[0] / heirs.sum()
