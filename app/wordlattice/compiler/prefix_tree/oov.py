"""Automata that spell out-of-vocabulary words."""

from collections.abc import Iterable, Iterator

import numpy as np

from wordlattice.compiler.prefix_tree.tree import EDGE, ENDING, PrefixTree
from wordlattice.core.arrays import Doubles, Longs, records
from wordlattice.fst.decoding_graph import SPELL, SPELL_UNKNOWN
from wordlattice.units.units import INITIAL, LETTER, Units

_MOST_EDGES = 1_500_000
_HIGHEST_ORDER = 4


def any_spelling(units: Units, label: int) -> PrefixTree:
    """Every sequence of units, at no cost."""
    letters = _letters(units)
    return _spelling_tree(units, letters, np.zeros(len(letters) + 1), label, 0.0)


def likely_spelling(units: Units, examples: Iterable[str], label: int, entry_cost: float) -> PrefixTree:
    """Every sequence of units, weighted by the examples' `spelling_model`."""
    return _spelling_tree(units, _letters(units), spelling_model(units, examples), label, entry_cost)


def spelling_model(units: Units, examples: Iterable[str]) -> Doubles:
    """The costs of an n-gram model of how the examples are spelled, with an axis for each symbol.

    The order is the highest, up to 4, that keeps the automaton small: 4 for an alphabet, 1 for thousands of pieces.
    """
    size = len(_letters(units)) + 1  # symbol 0 stands for the word's edges
    order = max(n for n in range(1, _HIGHEST_ORDER + 1) if n == 1 or size**n <= _MOST_EDGES)
    text = [0] * order
    for symbols in _cut_into_units(examples, units):
        text += symbols + [0] * max(order - 1, 1)  # enough to hide it from the next word
    return -np.log(_witten_bell(np.array(text), size, order))


def spelling_costs(units: Units, model: Doubles, words: Iterable[str]) -> Doubles:
    """The cost of spelling each whole word, under a `spelling_model`."""
    size, costs = len(model), []
    for symbols in _cut_into_units(words, units):
        gram, cost = 0, 0.0
        for symbol in (*symbols, 0):
            gram = (gram * size + symbol) % model.size
            cost += model.item(gram)
        costs.append(cost)
    return np.array(costs)


def _letters(units: Units) -> Longs:
    return np.flatnonzero((units.roles == LETTER) | (units.roles == INITIAL))


def _cut_into_units(words: Iterable[str], units: Units) -> Iterator[list[int]]:
    """Each word as symbols, longest piece first."""
    number_of = {unit: number for number, unit in enumerate(_letters(units).tolist(), 1)}
    symbol = {piece: number_of[unit] for piece, unit in units.pieces.items() if unit in number_of}
    longest = max(map(len, symbol))
    for word in words:
        rest, symbols = units.marked(word), []
        while rest:
            size = longest
            while size > 1 and rest[:size] not in symbol:
                size -= 1
            if rest[:size] in symbol:
                symbols.append(symbol[rest[:size]])
            rest = rest[size:]
        yield symbols


def _witten_bell(text: Longs, size: int, order: int) -> Doubles:
    """Interpolated probabilities, with one axis for each symbol of the history and the last for the next symbol."""
    grams = np.lib.stride_tricks.sliding_window_view(text, order)
    if order > 1:
        grams = grams[grams[:, -2:].any(1)]
    probability = np.full(size, 1 / size)
    for length in range(1, order + 1):
        counts = np.zeros((size,) * length)
        np.add.at(counts, tuple(grams[:, -length:].T), 1)
        kinds = np.maximum((counts > 0).sum(-1, keepdims=True), 1)
        probability = (counts + kinds * probability) / (counts.sum(-1, keepdims=True) + kinds)
    return probability


def _spelling_tree(units: Units, letters: Longs, cost: Doubles, label: int, entry_cost: float) -> PrefixTree:
    """Node 1 + h stands for history h, a number whose digits are symbols."""
    size = cost.shape[-1]
    cost = cost.reshape(-1, size)
    symbols = np.arange(1, size)
    inner = symbols[units.roles[letters] == LETTER]
    histories, reached = np.arange(0), symbols % len(cost)
    while len(fresh := np.setdiff1d(reached, histories)):
        histories, reached = np.union1d(histories, fresh), (fresh[:, None] * size + inner) % len(cost)
    history = histories[:, None]
    entries = records(EDGE, 0, 1 + symbols % len(cost), letters, SPELL_UNKNOWN, entry_cost + cost[0, 1:])
    onward = records(
        EDGE, 1 + history, 1 + (history * size + inner) % len(cost), letters[inner - 1], SPELL, cost[history, inner]
    )
    endings = records(ENDING, 1 + histories, label, cost[histories, 0])
    return PrefixTree(1 + len(cost), np.concatenate((entries, onward)), endings)
