"""Stolcke's entropy pruning: drops the n-grams that backing off stands in for best."""

import numpy as np

from wordlattice.core.arrays import Doubles
from wordlattice.lm.counting import Grams
from wordlattice.lm.estimates import Estimate, closed, normalised, selected


def prune(levels: list[Grams], estimates: list[Estimate], threshold: float) -> tuple[list[Grams], list[Estimate]]:
    """Drop each n-gram whose loss, on its own, would raise the perplexity by less than this share.

    A history weighs by how often the text has it. The model's own figure for that is far off under Kneser-Ney.
    """
    wanted, events = [np.ones(len(levels[0].word), np.bool_)], levels[0].times.sum(dtype=np.int64)
    for histories, grams, below, estimate in zip(levels, levels[1:], estimates, estimates[1:], strict=False):
        weight = histories.times[grams.prefix] / events
        wanted.append(weight * _divergence(grams, estimate, below) >= np.log1p(threshold))
    kept = closed(levels, wanted)
    levels, result = selected(levels, kept), estimates[:1]
    for grams, estimate, flags in zip(levels[1:], estimates[1:], kept[1:], strict=False):
        result.append(normalised(grams, estimate.probability[flags], result[-1]))
    return levels, result


def _divergence(grams: Grams, estimate: Estimate, below: Estimate) -> Doubles:
    """[n-gram] Of its history's distribution without it from that with it."""
    own, shorter = estimate.probability, below.probability[grams.suffix]
    left, left_below = np.maximum(estimate.left, 1e-300)[grams.prefix], estimate.left_below[grams.prefix]
    backoff = (left + own) / (left_below + shorter)
    return own * np.log(own / (backoff * shorter)) + left * np.log(left / (left_below * backoff))
