"""The most probable words of a character lattice, exactly, and without listing its paths.

A prefix is a word's first characters with its start frame, or with every character's. It stands for all the paths that
read it, as a posterior at each node where they may now be. Prefixes are extended best first, by a bound on the
posterior of any one word that they can become, so words come out in order and the search stops when it has enough.
Extensions below a floor are only counted. If the words run out, the counts tell how far to lower it for another round.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, Records, offsets_of
from wordlattice.core.errors import TooLarge
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.jit.hashmap import extend_hash, intern, new_map
from wordlattice.jit.heap import pop, push
from wordlattice.lattice.characters.lattice import GAP, HELD, NEGLIGIBLE, Chain, Characters

MOST_ENTRIES = 1_000_000
_MOST_CHARACTERS, _MOST_WAITING, _MOST_PREFIXES, _MOST_WORK = 30_000_000, 1 << 24, 1 << 22, 1 << 30
_DEEPER = 1e-12  # among equal bounds the longer prefix goes first, or a flat lattice would be searched breadth first
_ENDS, _ANY_FRAME = 0, -1

_PREFIX = np.dtype(
    [(name, "i4") for name in ("parent", "symbol", "frame", "length", "begin", "end")] + [("text", "i8")], align=True
)
"""`begin` and `end` bound its rows of `reached`, and `text` is a hash of its symbols."""
_CANDIDATE = np.dtype([("prefix", "i4"), ("symbol", "i4"), ("frame", "i4")], align=True)
"""A prefix with one more symbol that starts at `frame`, or for the symbol _ENDS a word that ends there."""
_TALLY = np.dtype([(name, "i8") for name in ("prefixes", "reached", "candidates", "waiting", "work")], align=True)


class Entries(NamedTuple):
    """Words of a character lattice, most probable first."""

    posterior: Doubles  # [entry]
    end: Ints  # [entry] the frame after it
    offsets: Longs  # [entry] where its characters begin, and then where the last one's end
    symbol: Ints  # [character]
    frame: Ints  # [character] where it starts; only a word's first is meaningful, unless entries are by character

    @property
    def start(self) -> Ints:
        """Each entry's first frame."""
        return self.frame[self.offsets[:-1]]

    def split(self, values: np.ndarray) -> list[list[Any]]:
        """A value for each character, as a list for each entry."""
        items = values.tolist()
        return [items[begin:end] for begin, end in pairwise(self.offsets.tolist())]

    def words(self, characters: Characters, between: str = "") -> list[str]:
        """Each entry's text, with `between` between its characters."""
        return list(map(between.join, self.split(np.array(characters.names, object)[self.symbol])))


class _Search(NamedTuple):
    tally: Records
    prefixes: Records
    reached: Ints  # the nodes of each prefix
    mass: Doubles  # and its posterior at each
    candidates: Records
    heap: Longs
    bound: Doubles  # [node] on the chance of any one way to finish a word from there
    here: Doubles  # [node] scratch: the posterior of the prefix being made
    fresh: Doubles  # [node] scratch: the part of that which is still on its last character
    by_symbol: Doubles  # [symbol] scratch: the bound of each extension
    symbols: Ints  # scratch: those that have one
    by_character: bool
    floor: Doubles  # one number
    passed_over: Longs  # [binary exponent] how many bounds were below the floor


def best_entries(
    characters: Characters, *, by_character: bool, min_posterior: float, best_only: bool, size: int | None
) -> Entries:
    """Find the most probable words of a character lattice, as `kaldi-lattice-word-index` does.

    An entry is a word with its start and end, or with `by_character` the start of each character too.
    """
    chain, symbols = characters.chain, len(characters.names)
    nodes, wanted = len(chain.frame), MOST_ENTRIES + 1 if size is None else min(size, MOST_ENTRIES + 1)
    search = _Search(  # pages that stay untouched cost no memory
        tally=np.zeros(1, _TALLY),
        prefixes=np.empty(_MOST_PREFIXES + nodes, _PREFIX),
        reached=np.empty(_MOST_WAITING + nodes, np.int32),
        mass=np.empty(_MOST_WAITING + nodes),
        candidates=np.empty(_MOST_WAITING + len(chain.target) + nodes, _CANDIDATE),
        heap=np.empty((_MOST_WAITING + len(chain.target) + nodes, 2), np.int64),
        bound=np.zeros(nodes),
        here=np.zeros(nodes),
        fresh=np.zeros(nodes),
        by_symbol=np.zeros(symbols),
        symbols=np.empty(symbols, np.int32),
        by_character=by_character,
        floor=np.full(1, 2.0),
        passed_over=np.zeros(2048, np.int64),
    )
    found, posterior = np.empty(wanted, np.int32), np.empty(wanted)
    least = max(min_posterior * (1 - 1e-9), 5e-324)
    while True:
        count = _search(chain, search, new_map(best_only * (_MOST_PREFIXES + wanted)), best_only, found, posterior)
        if not 0 <= count < wanted or search.floor[0] == least or not search.passed_over.any():
            break
        admitted = np.cumsum(search.passed_over[::-1])
        step = np.searchsorted(admitted, 2 * (wanted - count) + search.tally["candidates"][0] + 1000)
        search.floor[0] = max(least, 2.0 ** (1024 - int(step)) if step < 2047 else 0)
        search.tally[0], search.passed_over[:] = 0, 0
    order = np.argsort(-posterior[: max(count, 0)], kind="stable")
    words = search.candidates[found[order]]
    offsets = offsets_of(search.prefixes["length"][words["prefix"]])
    if not 0 <= count <= MOST_ENTRIES or offsets[-1] > _MOST_CHARACTERS:
        raise TooLarge("the lattice has too many likely words to list; lower index_size, or set lattice_beam")
    spelled = _spell(search.prefixes, words["prefix"].copy(), offsets)
    return Entries(np.minimum(posterior[order], 1), words["frame"], offsets, *spelled)


@inner
def _set_bounds(chain: Chain, search: _Search) -> None:
    bound, by_symbol = search.bound, search.by_symbol
    bound[-1] = 1.0
    for node in range(len(bound) - 2, -1, -1):
        ending = best = onward = 0.0
        for arc in range(chain.first[node], chain.first[node + 1]):
            symbol, share = chain.symbol[arc], chain.prob[arc] * bound[chain.target[arc]]
            if symbol > 0:
                by_symbol[symbol] += share
                best = max(best, by_symbol[symbol])
            elif symbol == GAP:
                ending += chain.prob[arc]
            else:
                onward += share
        for arc in range(chain.first[node], chain.first[node + 1]):
            by_symbol[max(chain.symbol[arc], 0)] = 0.0
        bound[node] = max(ending, best) + onward


@inner
def _offer(search: _Search, prefix: int, symbol: int, frame: int, bound: float) -> None:
    if 0 < bound < search.floor[0]:
        search.passed_over[np.float64(bound).view(np.int64) >> 52] += 1
    elif bound > 0:
        tally, key = search.tally[0], np.float64(bound * (1 + _DEEPER * search.prefixes[prefix].length))
        candidate = search.candidates[tally.candidates]
        candidate.prefix, candidate.symbol, candidate.frame = prefix, symbol, frame
        tally.waiting = push(search.heap, tally.waiting, -i64(key.view(np.int64)), tally.candidates)
        tally.candidates += 1


@inner
def _offer_extensions(chain: Chain, search: _Search, number: int) -> None:
    prefix, count = search.prefixes[number], 0
    timed = search.by_character or prefix.length == 0
    for row in range(prefix.begin, prefix.end):
        node = search.reached[row]
        search.tally[0].work += chain.first[node + 1] - chain.first[node]
        for arc in range(chain.first[node], chain.first[node + 1]):
            symbol, share = chain.symbol[arc], search.mass[row] * chain.prob[arc] * search.bound[chain.target[arc]]
            if symbol > 0 and share > 0:
                if search.by_symbol[symbol] == 0:
                    search.symbols[count], count = symbol, count + 1
                search.by_symbol[symbol] += share
        if row + 1 == prefix.end or (timed and chain.frame[search.reached[row + 1]] != chain.frame[node]):
            for at in range(count):
                symbol = search.symbols[at]
                _offer(search, number, symbol, chain.frame[node] if timed else _ANY_FRAME, search.by_symbol[symbol])
                search.by_symbol[symbol] = 0.0
            count = 0


@inner
def _read_symbol(chain: Chain, search: _Search, candidate: np.record) -> tuple[int, int, float]:
    """Put the candidate's posteriors in `here` and `fresh`. Returns their first and last node, and their sum."""
    parent, low, high, total = search.prefixes[candidate.prefix], len(search.here), -1, 0.0
    for row in range(parent.begin, parent.end):
        node = search.reached[row]
        if candidate.frame == _ANY_FRAME or candidate.frame == chain.frame[node]:
            search.tally[0].work += chain.first[node + 1] - chain.first[node]
            for arc in range(chain.first[node], chain.first[node + 1]):
                if chain.symbol[arc] == candidate.symbol:
                    head, mass = chain.target[arc], search.mass[row] * chain.prob[arc]
                    search.here[head] += mass
                    search.fresh[head] += mass
                    low, high, total = min(low, head), max(high, head), total + mass
    search.tally[0].work += parent.end - parent.begin
    return low, high, total


@inner
def _settle(chain: Chain, search: _Search, number: int, low: int, high: int, total: float) -> None:
    """Follow the arcs that add no character, offer the words that end on the way, and keep the nodes reached."""
    tally, node, ending = search.tally[0], low, 0.0
    search.prefixes[number].begin = tally.reached
    while node <= high:
        here, fresh = search.here[node], search.fresh[node]
        search.here[node] = search.fresh[node] = 0.0
        ending += fresh * chain.closing[node]
        if here > total * NEGLIGIBLE:
            search.reached[tally.reached], search.mass[tally.reached] = node, here
            tally.reached += 1
            for arc in range(chain.first[node], chain.first[node + 1]):
                if chain.symbol[arc] <= 0 and chain.symbol[arc] != GAP:
                    head = chain.target[arc]
                    search.here[head] += here * chain.prob[arc]
                    search.fresh[head] += fresh * chain.prob[arc] * (chain.symbol[arc] == HELD)
                    high = max(high, head)
        if node == high or chain.frame[node + 1] != chain.frame[node]:
            _offer(search, number, _ENDS, chain.frame[node], ending)
            ending = 0.0
        node += 1
    search.prefixes[number].end = tally.reached
    tally.work += high - low


@inner
def _begin(chain: Chain, search: _Search) -> None:
    """An empty prefix for each frame at which a word may start."""
    tally = search.tally[0]
    for node in range(len(chain.frame)):
        if node == 0 or chain.frame[node] != chain.frame[node - 1]:
            root = search.prefixes[tally.prefixes]
            root.length, root.text, root.begin = 0, 0, tally.reached
            tally.prefixes += 1
        if chain.opening[node] > 0:
            search.reached[tally.reached], search.mass[tally.reached] = node, chain.opening[node]
            tally.reached += 1
        search.prefixes[tally.prefixes - 1].end = tally.reached


@inner
def _find(chain: Chain, search: _Search, seen: Longs, best_only: bool, found: Ints, posterior: Doubles) -> int:
    tally, count, offered = search.tally[0], 0, 0
    _set_bounds(chain, search)
    _begin(chain, search)
    while count < len(found):
        if max(tally.candidates, tally.reached) > _MOST_WAITING or tally.prefixes > _MOST_PREFIXES:
            return -1
        if offered < tally.prefixes:
            _offer_extensions(chain, search, offered)
            offered += 1
            continue
        if tally.waiting == 0 or tally.work > _MOST_WORK:
            return -1 if tally.waiting else count
        key, number = -search.heap[0, 0], search.heap[0, 1]
        tally.waiting = pop(search.heap, tally.waiting)
        candidate = search.candidates[number]
        parent = search.prefixes[candidate.prefix]
        if candidate.symbol == _ENDS:
            if not best_only or intern(seen, parent.text, number) == number:
                found[count], posterior[count] = number, i64(key).view(np.float64) / (1 + _DEEPER * parent.length)
                count += 1
            continue
        low, high, total = _read_symbol(chain, search, candidate)
        prefix = search.prefixes[tally.prefixes]
        prefix.parent, prefix.symbol, prefix.frame = candidate.prefix, candidate.symbol, candidate.frame
        prefix.length, prefix.text = parent.length + 1, extend_hash(parent.text, candidate.symbol)
        if best_only and low == high and intern(seen, extend_hash(~prefix.text, low), number) != number:
            search.here[low] = search.fresh[low] = 0.0  # the same characters got to this node with more probability
            continue
        _settle(chain, search, tally.prefixes, low, high, total)
        tally.prefixes += 1
    return count


@kernel
def _search(chain: Chain, search: _Search, seen: Longs, best_only: bool, found: Ints, posterior: Doubles) -> int:
    """Run one round of the best-first search, and put the words' candidates in `found`, with their `posterior`.

    Returns how many words were found, or -1 if that takes too much work or memory.
    """
    return _find(chain, search, seen, best_only, found, posterior)


@kernel
def _spell(prefixes: Records, lasts: Ints, offsets: Longs) -> tuple[Ints, Ints]:
    """Trace each entry's prefix back from `lasts`, and return every character's symbol and start frame."""
    symbol, frame = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int32)
    for entry, number in enumerate(lasts):
        for at in range(offsets[entry + 1] - 1, offsets[entry] - 1, -1):
            symbol[at], frame[at], number = prefixes[number].symbol, prefixes[number].frame, prefixes[number].parent
    return symbol, frame
