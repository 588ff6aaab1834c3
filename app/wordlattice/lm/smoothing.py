"""How much of each history's probability its own n-grams get, and how much is held back."""

import logging
from typing import Literal, NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints
from wordlattice.core.jit import kernel, u64
from wordlattice.lm.counting import Grams

log = logging.getLogger(__name__)

Smoothing = Literal["kneser-ney", "witten-bell"]
_USUAL_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


class Discounted(NamedTuple):
    own: Doubles  # [n-gram]
    held_back: Doubles  # [history]


def discount(levels: list[Grams], smoothing: Smoothing, start: int) -> list[Discounted]:
    """`start` is the word that opens sentences, which is never predicted."""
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
    """A history holds back what is `taken` from its n-grams' counts, and an `added` count for each of them."""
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
