"""Kaldi's `ConstArpaLm`, the format of `G.carpa`. Such a model can take gigabytes, so it is mapped and never loaded."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wordlattice.core.arrays import Ints, Longs, ranges
from wordlattice.core.errors import InvalidInput
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, UNKNOWN, NGrams, Order

_HEAD = re.compile(rb"\0B<ConstArpaLm> <LmInfo> ((?:\x04.{4}){4})</LmInfo> <LmStates> \x08(.{8})", re.DOTALL)
_MOST_ORDER = 20
_DAMAGED = "it is cut short or damaged"
_COST, _BACKOFF, _CHILDREN, _FIRST_CHILD = range(4)


@dataclass(frozen=True, eq=False)
class ConstArpa:
    """A trie of n-grams over word labels, in one array.

    A state is its log probability, its back-off weight, its number of children, and a sorted pair for each child: the
    word, and then either an even number that is a leaf's log probability, or an odd one that leads to a state.
    """

    start: int
    end: int
    unknown: int  # -1 if there is none
    order: int
    states: Ints
    unigrams: Longs  # [label] its state's place plus 1, or 0
    far: Longs  # the same, for children that are too far from their parents

    @staticmethod
    def open(path: Path) -> "ConstArpa":
        """Map a file that `arpa-to-const-arpa` wrote."""
        data = np.memmap(path, np.uint8, "r") if path.stat().st_size else np.zeros(0, np.uint8)
        if not (head := _HEAD.match(data[:200].tobytes())):
            raise InvalidInput("it is not a ConstArpaLm in the format of today's arpa-to-const-arpa")
        at, size = head.end(), int.from_bytes(head[2], "little")
        states, at = _array(data, at, size, "<i4")
        tables = []
        for mark in (b"</LmStates> <LmUnigram> \x04", b"</LmUnigram> <LmOverflow> \x04"):
            if data[at : at + len(mark)].tobytes() != mark:
                raise InvalidInput(_DAMAGED)
            at += len(mark) + 4
            table, at = _array(data, at, int.from_bytes(data[at - 4 : at].tobytes(), "little"), "<i8")
            tables.append(table)
        start, end, unknown, order = struct.unpack("<xixixixi", head[1])
        if not (0 < order <= _MOST_ORDER and 0 < min(start, end) <= max(start, end, unknown) < len(tables[0])):
            raise InvalidInput(_DAMAGED)
        return ConstArpa(start, end, unknown, order, states, *tables)

    def part(self, words: Sequence[str], labels: Sequence[int], pairs: Longs) -> NGrams:
        """The n-grams in which each word is followed by one that may follow it. On such text they score as the whole.

        `pairs` is [pair, 2] indexes into `words`; there -1 starts a sentence or ends it. Word 0 is no word.
        """
        label = np.array([*labels, self.start, self.end], np.int64)
        is_known = (label > 0) & (label < len(self.unigrams))
        is_known[is_known] = self.unigrams[label[is_known]] > 0
        label[~is_known] = max(self.unknown, 0)
        names = {int(label[at]): word for at, word in enumerate([*words, SENTENCE_START, SENTENCE_END]) if is_known[at]}
        used = np.unique(label[label > 0])
        used = used[self.unigrams[used] > 0]
        before, after = label[np.where(pairs[:, 0] < 0, -2, pairs[:, 0])], label[pairs[:, 1]]
        follows = np.unique(before << 32 | after)
        try:
            orders = self._walk(used, follows)
        except IndexError:
            raise InvalidInput(_DAMAGED) from None
        names |= {self.unknown: UNKNOWN}
        numbered = [order._replace(words=(used.searchsorted(order.words) + 1).astype(np.int32)) for order in orders]
        return NGrams(["", *map(names.__getitem__, used.tolist())], numbered)

    def _walk(self, used: Longs, follows: Longs) -> list[Order]:
        """Go down the trie a level at a time, along the pairs of labels in `follows`."""
        logs, grams, state = self.states.view("<f4"), used[:, None], self.unigrams[used] - 1
        orders = [
            Order(grams.astype(np.int32), -logs[state + _COST].astype("f8"), -logs[state + _BACKOFF].astype("f8"))
        ]
        while len(state) and len(orders) < self.order:
            low, high = (follows.searchsorted(grams[:, -1] + step << 32) for step in (0, 1))
            parent, word = np.repeat(np.arange(len(state)), high - low), follows[ranges(low, high - low)] & 0xFFFFFFFF
            place = self._child(state[parent], word)
            parent, word, info = parent[place >= 0], word[place >= 0], self.states[place[place >= 0] + 1]
            grams, is_state = np.column_stack((grams[parent], word)), info & 1 == 1
            cost, backoff = -np.array(info).view("<f4").astype("f8"), np.zeros(len(info))
            pointer, state = info[is_state].astype(np.int64), state[parent[is_state]]
            state += pointer // 2
            state[pointer < 0] = self.far[-pointer[pointer < 0] // 2] - 1
            cost[is_state], backoff[is_state] = -logs[state + _COST], -logs[state + _BACKOFF]
            orders.append(Order(grams.astype(np.int32), cost, backoff))
            grams = grams[is_state]
        if any(np.isnan(order.cost).any() or np.isnan(order.backoff).any() for order in orders):
            raise InvalidInput(_DAMAGED)
        return [order for order in orders if len(order.cost)]

    def _child(self, state: Longs, word: Longs) -> Longs:
        """Where each state lists the word, by bisection; -1 if it doesn't."""
        count = self.states[state + _CHILDREN].astype(np.int64)
        low, high, found = np.zeros(len(state), np.int64), count, np.full(len(state), -1)
        while len(pending := np.flatnonzero(low < high)):
            middle = (low[pending] + high[pending]) // 2
            listed = self.states[place := state[pending] + _FIRST_CHILD + 2 * middle]
            found[pending] = np.where(listed == word[pending], place, -1)
            low[pending] = np.where(listed <= word[pending], middle + 1, low[pending])
            high[pending] = np.where(listed >= word[pending], middle, high[pending])
        return found


def _array(data: np.ndarray, at: int, count: int, dtype: str) -> tuple[np.ndarray, int]:
    if (end := at + count * np.dtype(dtype).itemsize) > len(data):
        raise InvalidInput(_DAMAGED)
    return np.frombuffer(data, dtype, count, at), end
