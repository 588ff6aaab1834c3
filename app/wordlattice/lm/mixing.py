"""Interpolates language models into one back-off model."""

import math
from collections.abc import Sequence

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.lm.backoff_fsa import UNSEEN, follow_each
from wordlattice.lm.corpus import Corpus
from wordlattice.lm.counts import BREAK, Grams, count_ngrams
from wordlattice.lm.estimate import as_ngrams, normalised, unigram_estimate
from wordlattice.lm.filtering import filtered
from wordlattice.lm.ngrams import SENTENCE_START, UNKNOWN, NGrams
from wordlattice.lm.scoring import LanguageModel, score_text

_MOST_ROUNDS = 200


def mix(models: Sequence[NGrams], weights: Sequence[float] | None = None) -> NGrams:
    """Interpolate models, as SRILM's `ngram -mix-lm` does.

    Each n-gram that any model lists gets the weighted mean of all their probabilities; the rest back off. A model gives
    0 to the words that it lacks. Weights are equal by default, and are scaled to sum to 1.
    """
    weights = [1.0] * len(models) if weights is None else weights
    if len(weights) != len(models) or not all(weight >= 0 for weight in weights) or not 0 < sum(weights) < math.inf:
        raise InvalidInput(f"give a weight for each of the {len(models)} models: none negative, and not all 0")
    parts = [(model, weight / sum(weights)) for model, weight in zip(models, weights, strict=True) if weight]
    names = [[UNKNOWN if word == UNKNOWN.upper() else word for word in model.words] for model, _ in parts]
    words = sorted(set().union(*names))
    number = {word: label for label, word in enumerate(words)}
    labels = [np.array([number[word] for word in own], np.int32) for own in names]
    levels = _union([model for model, _ in parts], labels, len(words))

    mixed = [np.zeros(len(grams.word)) for grams in levels]
    for (model, weight), label in zip(parts, labels, strict=True):
        symbol = np.full(len(words), UNSEEN, np.int32)
        symbol[label] = np.arange(len(label))
        automaton, states = LanguageModel.of(model).automaton, np.zeros(1, np.int32)
        for grams, probability in zip(levels, mixed, strict=True):
            symbols = symbol.take(grams.word)
            cost, states = follow_each(automaton, readonly(states.take(grams.prefix)), readonly(symbols))
            probability += weight * np.exp(-cost) * (symbols != UNSEEN)
    mixed[0][number.get(SENTENCE_START, BREAK)] = 0  # some toolkits give it a probability, though nothing predicts it
    estimates = [unigram_estimate(mixed[0])]
    for grams, probability in zip(levels[1:], mixed[1:], strict=True):
        estimates.append(normalised(grams, probability, estimates[-1]))
    return as_ngrams(words, levels, estimates)


def _union(models: Sequence[NGrams], labels: Sequence[Ints], words: int) -> list[Grams]:
    """All the models' n-grams and all their parts, found by counting in a text that lists them."""
    rows = (label[order.words] for model, label in zip(models, labels, strict=True) for order in model.orders)
    text = np.concatenate([np.insert(grams, 0, BREAK, axis=1).ravel() for grams in rows])
    return count_ngrams(text, words, max(len(model.orders) for model in models))


def best_weights(models: Sequence[NGrams], corpus: Corpus) -> Doubles:
    """Find the weights under which the mixture best predicts a text, by expectation-maximisation."""
    scores = (score_text(LanguageModel.of(filtered(model, corpus)), corpus) for model in models)
    probs = np.stack([np.exp(-scored.cost) * ~scored.lacking for scored in scores])
    probs = probs[:, probs.any(0)]
    if not probs.size:
        raise InvalidInput("no model gives any word of the text a probability")
    weights = np.full(len(models), 1 / len(models))
    for _ in range(_MOST_ROUNDS):
        weights, earlier = weights * (probs @ (1 / (weights @ probs))) / probs.shape[1], weights
        if np.abs(weights - earlier).max() < 1e-6:
            break
    return weights
