"""The posterior of merged spans in a character lattice: of the paths that have a word anywhere over its best span."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, code_points
from wordlattice.core.errors import TooLarge
from wordlattice.jit.compile import inner, kernel, u64
from wordlattice.lattice.characters.lattice import GAP, HELD, NOTHING, Chain, Characters
from wordlattice.lattice.word_index import group_spans

_MOST_STATES, _MOST_WORK = 1 << 24, 1 << 32
_NEGLIGIBLE = 1e-8  # of the best occurrence
_START, _END, _EARLIEST, _LATEST = range(4)
_COUNTED_IN_GAP, _COUNTED_IN_WORD, _WHOLE, _MATCHING = range(4)
"""A node's states: paths that were counted already; the whole word, waiting for a separator; then the word up to each
of its code points, once for matches that began before the span and once for the others."""


class Occurrences(NamedTuple):
    """Words with their frames, and the spans that `group_spans` puts them in."""

    words: Sequence[str]
    word: Ints
    start: Ints
    end: Ints
    posterior: Doubles  # no more than the true one
    leader: Ints  # [span]
    span_of: Ints

    @staticmethod
    def grouped(words: Sequence[str], word: Ints, start: Ints, end: Ints, posterior: Doubles) -> "Occurrences":
        """Group occurrences into spans, where those of one word overlap."""
        return Occurrences(words, word, start, end, posterior, *group_spans(word, start, end, posterior, merged=True))


def merged_posteriors(characters: Characters, found: Occurrences, wanted: np.ndarray) -> Doubles:
    """Find the posterior of the paths that have a span's word anywhere over that span.

    For the spans that are wanted. An occurrence counts for the best span that it overlaps, even if it isn't listed.
    None is looked for that begins more than the span's length before the first listed one.
    """
    word, start = found.word[found.leader], found.start[found.leader]
    end, earliest, spoken = np.maximum(found.end[found.leader], start + 1), start.copy(), found.span_of >= 0
    np.minimum.at(earliest, found.span_of[spoken], found.start[spoken])
    lows, highs = _better_neighbours(np.lexsort((start, word)), word, start, end)
    windows = np.stack((start, end, np.maximum(lows, earliest - (end - start)), highs), 1)[wanted]
    texts = (*code_points(found.words), *code_points(characters.names))
    least = _NEGLIGIBLE * found.posterior[found.leader[wanted]]
    posterior = _posteriors(characters.chain, word[wanted], windows, least, texts, np.empty(_MOST_STATES))
    if len(posterior) < len(wanted):
        raise TooLarge("the lattice has too many long words to merge; use index_spans=word, or set lattice_beam")
    return np.minimum(posterior, 1)


@kernel
def _better_neighbours(by_time: Longs, word: Ints, start: Ints, end: Ints) -> tuple[Longs, Longs]:
    """For each span, where the nearest better one of its word ends before it, and where one starts after it."""
    low, high = np.zeros(len(word), np.int64), np.full(len(word), 1 << 40)
    stack, size = np.empty(len(word), np.int64), 0
    for span in by_time:
        if size and word[stack[size - 1]] != word[span]:
            size = 0
        while size and stack[size - 1] > span:
            high[stack[size - 1]], size = start[span], size - 1
        if size:
            low[span] = end[stack[size - 1]]
        stack[size], size = span, size + 1
    return low, high


@inner
def _matched(text: Ints, at: int, letters: Ints, begin: int, end: int) -> int:
    """How much of the text is matched once these letters follow the first `at`; -1 if they aren't its next."""
    for letter in range(begin, end):
        if at == len(text) or text[at] != letters[letter]:
            return -1
        at += 1
    return at


@inner
def _onward(state: int, at: int, symbol: int, text: Ints, letters: Ints, bounds: Longs, ends_well: bool) -> int:
    """The state after an arc, or -1. `at` is how much is matched, and a match that gets to _COUNTED_IN_GAP counts."""
    if state < _WHOLE:
        return _COUNTED_IN_GAP if symbol == GAP else state if symbol == NOTHING else _COUNTED_IN_WORD
    if symbol > 0:
        matched = _matched(text, at, letters, bounds[symbol], bounds[symbol + 1])
        return state + matched - at if matched > at else -1
    if at < len(text) or symbol == HELD:
        return state if at > 0 and symbol != GAP else -1
    return -1 if not ends_well else _COUNTED_IN_GAP if symbol == GAP else _WHOLE


@inner
def _posterior(
    chain: Chain,
    text: Ints,
    window: Longs,
    least: float,
    letters: Ints,
    bounds: Longs,
    node: int,
    row: Longs,
    states: Doubles,
) -> tuple[float, int]:
    """One span's posterior and the work that it took, or -1 for that if there isn't room."""
    width, late = _MATCHING + 2 * (len(text) + 1), _MATCHING + len(text) + 1
    total, used, high, work = 0.0, width, -1, 0
    states[:width] = 0.0  # the row of every node that nothing has reached
    while node < len(row) and (node <= high or chain.frame[node] < window[_END]):
        frame, here, row[node] = chain.frame[node], row[node], 0
        unseen = chain.opening[node] - states[here + _COUNTED_IN_GAP] if frame < window[_END] else 0.0
        for state in range(0 if frame < window[_END] else _WHOLE, width):
            mass = unseen if state == (_MATCHING if frame < window[_START] else late) else states[here + state]
            if mass <= least:
                continue
            ends_well = state == _WHOLE or (frame <= window[_LATEST] and (state >= late or frame > window[_START]))
            at = len(text) if state <= _WHOLE else state - (late if state >= late else _MATCHING)
            if node == len(row) - 1 and state >= _WHOLE:
                total += mass * (_onward(state, at, GAP, text, letters, bounds, ends_well) == _COUNTED_IN_GAP)
            work += chain.first[node + 1] - chain.first[node]
            for arc in range(chain.first[node], chain.first[node + 1]):
                symbol = chain.symbol[arc]
                if (
                    symbol > 0
                    and state >= _WHOLE
                    and (at == len(text) or letters[u64(bounds[u64(symbol)])] != text[at])
                ):
                    continue  # as most arcs do
                onward, head = _onward(state, at, symbol, text, letters, bounds, ends_well), chain.target[arc]
                if onward < 0:
                    continue
                if row[head] == 0:
                    if used + width > len(states):
                        return 0.0, -1
                    states[used : used + width] = 0.0
                    row[head], used, high = used, used + width, max(high, head)
                states[row[head] + onward] += mass * chain.prob[arc]
                total += mass * chain.prob[arc] * (onward == _COUNTED_IN_GAP and state >= _WHOLE)
        node, work = node + 1, work + width
    return total, work


@kernel
def _posteriors(
    chain: Chain, word: Ints, windows: Longs, least: Doubles, texts: tuple[Ints, Longs, Ints, Longs], states: Doubles
) -> Doubles:
    """Compute each span's posterior by a forward pass over the chain times an automaton that matches its word.

    `windows` bound the frames of each, and `texts` hold the words' and the symbols' code points. The result is cut
    short if the budget runs out.
    """
    spelled, offsets, letters, bounds = texts
    posterior, row, budget = np.empty(len(word)), np.zeros(len(chain.frame), np.int64), _MOST_WORK
    for span in range(len(word)):
        text, window = spelled[offsets[word[span]] : offsets[word[span] + 1]], windows[span]
        node = np.searchsorted(chain.frame, window[_EARLIEST])
        posterior[span], work = _posterior(chain, text, window, least[span], letters, bounds, node, row, states)
        budget -= work
        if min(work, budget) < 0:
            return posterior[:span]
    return posterior
