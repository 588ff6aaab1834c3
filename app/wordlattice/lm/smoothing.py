"""Smoothing, which holds probability back for unseen n-grams, and Stolcke's entropy pruning."""

import logging
from typing import Literal, NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints
from wordlattice.jit.compile import kernel, u64
from wordlattice.lm.counts import Grams
from wordlattice.lm.estimate import Estimate, closed, normalised, selected

log = logging.getLogger(__name__)
Smoothing = Literal["kneser-ney", "witten-bell"]
_USUAL_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


class Discounted(NamedTuple):
    """The probability that the n-grams of one length keep, and what their histories hold back."""

    own: Doubles  # [n-gram]
    held_back: Doubles  # [history]


def discount(levels: list[Grams], smoothing: Smoothing, start: int) -> list[Discounted]:
    """Discount the counts of every length, by modified Kneser-Ney or Witten-Bell.

    `start` is the word that opens sentences, which is never predicted.
    """
    result, guessed = [], []
    opens = levels[0].word == start
    for length, grams in enumerate(levels, 1):
        count, histories = grams.times, len(levels[length - 2].word) if length > 1 else 1
        if smoothing == "kneser-ney" and length < len(levels):
            # What counts is how many words it follows, unless it opens a sentence and so can follow none.
            opens = opens[grams.prefix] if length > 1 else opens
            count = np.where(opens, count, np.bincount(levels[length].suffix, minlength=len(count)).astype(np.int32))
        if length == 1:
            count = np.where(grams.word == start, 0, count)
        if smoothing == "witten-bell":
            taken, added = np.zeros(4), 1.0
        else:
            taken, added = _chen_goodman(count), 0.0
            if not taken.any():
                taken = np.array(_USUAL_DISCOUNTS)
                guessed.append(f"{length}-grams")
        result.append(Discounted(*_discount(count, grams.prefix, histories, taken, added)))
    if guessed:
        log.info("the %s are too few or too regular to estimate discounts; using 0.5, 1 and 1.5", ", ".join(guessed))
    return result


def _chen_goodman(count: Ints) -> Doubles:
    """What modified Kneser-Ney takes off a count of 0, 1, 2, and 3 or more. Zeros if there is no valid answer."""
    seen, times = np.array([np.count_nonzero(count == times) for times in (1, 2, 3, 4)]), np.arange(1, 4)
    if seen[:3].all():
        taken = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:3]
        if (taken > 0).all() and (taken < times).all():
            return np.append(0, taken)
    return np.zeros(4)


@kernel
def _discount(count: Ints, prefix: Ints, histories: int, taken: Doubles, added: float) -> tuple[Doubles, Doubles]:
    """Turn each n-gram's `count` into its share of its history, which `prefix` names.

    A history holds back what is `taken` from its n-grams' counts, and an `added` count for each of them.
    """
    own, held_back, total = np.empty(len(count)), np.zeros(histories), np.zeros(histories)
    for gram in range(len(count)):
        if count[gram]:
            total[u64(prefix[gram])] += count[gram] + added
            held_back[u64(prefix[gram])] += taken[min(count[gram], 3)] + added
    for gram in range(len(count)):
        own[gram] = (count[gram] - taken[min(count[gram], 3)]) / total[u64(prefix[gram])]
    for history in range(histories):
        held_back[history] /= max(total[history], 1.0)
    return own, held_back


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
