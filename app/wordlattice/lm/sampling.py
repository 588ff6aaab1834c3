"""Draws sentences from a language model."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, offsets_of, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.jit.compile import inner, kernel
from wordlattice.lm.backoff_fsa import BackoffFsa, find_arc, follow
from wordlattice.lm.ngrams import SENTENCE_START
from wordlattice.lm.scoring import IMPOSSIBLE, LanguageModel

_MOST_TRIES = 1000
_BATCH_ROOM = 1 << 20


def sample(model: LanguageModel, random: np.random.Generator, max_words: int = 1000) -> Iterator[list[str]]:
    """Draw sentences without end. One that reaches `max_words` is cut off there."""
    automaton = model.automaton
    state, symbol = np.divmod(automaton.entries["key"], 1 << 32)
    usable = np.flatnonzero((symbol > 0) & (symbol != model.labels.get(SENTENCE_START, 0)))
    usable = usable[automaton.entries["cost"][usable] < IMPOSSIBLE]
    usable = usable[np.argsort(state[usable])]
    first = offsets_of(np.bincount(state[usable], minlength=len(automaton.backoffs)))
    if first[1] == 0:
        raise InvalidInput("the model gives every word the probability 0")
    sums = np.append(0, np.cumsum(np.exp(-automaton.entries["cost"][usable].astype(np.float64))))
    symbols, scratch = readonly(symbol[usable], np.int32), np.empty(first[1])
    names, count = np.array(model.words, object), 1
    while True:
        drawn, ends = np.empty(count * max_words, np.int32), np.empty(count, np.int64)
        _sentences(automaton, first, symbols, sums, scratch, int(random.integers(2**32)), drawn, ends)
        words = names[drawn[: ends[-1]]].tolist()
        yield from (words[start:end] for start, end in pairwise([0, *ends.tolist()]))
        count = min(2 * count, 1 + _BATCH_ROOM // max_words)


@inner
def _search(sums: Doubles, low: int, high: int, value: float) -> int:
    """The last place from `low` and before `high` whose sum is at most the value."""
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if sums[middle] <= value else (low, middle)
    return low


@inner
def _draw(automaton: BackoffFsa, first: Longs, symbols: Ints, sums: Doubles, history: int) -> int:
    """Propose from every state on the way to the root, and refuse (with 0) a word that an earlier one lists."""
    chosen, total, weight, state = 0, 0.0, 1.0, history
    while True:
        share = weight * (sums[first[state + 1]] - sums[first[state]])
        total += share
        if np.random.random() * total < share:
            chosen = state
        if state == 0:
            break
        weight *= np.exp(-np.float64(automaton.backoffs[state].cost))
        state = automaton.backoffs[state].target
    low, high, state = first[chosen], first[chosen + 1], history
    word = symbols[_search(sums, low, high, sums[low] + np.random.random() * (sums[high] - sums[low]))]
    while state != chosen:
        if find_arc(automaton, state, word) >= 0:
            return 0
        state = automaton.backoffs[state].target
    return word


@kernel
def _sentences(
    automaton: BackoffFsa,
    first: Longs,
    symbols: Ints,
    sums: Doubles,
    scratch: Doubles,
    seed: int,
    words: Ints,
    ends: Longs,
) -> None:
    """Draw sentences by rejection sampling.

    `sums` accumulates the probabilities of each state's `symbols`, from `first`.

    Fill in `words`, of which each sentence may take an equal share, and where each sentence ends.
    """
    np.random.seed(seed)
    count = 0
    for sentence in range(len(ends)):
        state = automaton.start
        for _ in range(len(words) // len(ends)):
            word = tries = 0
            while word == 0 and tries < _MOST_TRIES:
                word, tries = _draw(automaton, first, symbols, sums, state), tries + 1
            if word == 0:  # nearly all proposals fail here, so weigh every word instead
                total = 0.0
                for at in range(len(scratch)):
                    scratch[at] = total
                    total += np.exp(-np.float64(follow(automaton, state, symbols[at])[0]))
                word = symbols[_search(scratch, 0, len(scratch), np.random.random() * total)]
            if word == automaton.end_symbol:
                break
            words[count], state, count = word, follow(automaton, state, word)[1], count + 1
        ends[sentence] = count
