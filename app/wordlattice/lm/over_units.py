"""N-gram models whose words are a CTC model's units: letters, as PyLaia trains them, or pieces, as NeMo does."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.lm.ngrams import NEVER, SENTENCE_END, SENTENCE_START, UNKNOWN, NGrams, Order
from wordlattice.units.units import INITIAL, SEPARATOR, SILENT, Units

NEMO_OFFSET = 100
"""NeMo writes piece k as the character k + 100."""
_MARKERS = ("", SENTENCE_START, SENTENCE_END, UNKNOWN)
_SPACES = ("<space>", "<sp>", "<w>", "|", "\N{LOWER ONE EIGHTH BLOCK}", "_", "#", "@")
_LEAST_SHARE = 0.9


def unit_labels(words: Sequence[str], units: Units, offset: int | None) -> list[int]:
    """[unit] Its word in the model, or 0. With an `offset`, unit k is the character k + offset."""
    label = {unicodedata.normalize("NFC", word) if offset is None else word: n for n, word in enumerate(words) if n}
    if offset is not None:
        found = [label.get(chr(unit + offset), 0) for unit in range(len(units.names))]
    else:
        names = [unicodedata.normalize("NFC", name) for name in units.names]
        taken = set(names)
        folded = {word.casefold(): number for word, number in label.items() if word not in taken}
        found = [label.get(name) or folded.pop(name.casefold(), 0) for name in names]
        space = next((label[name] for name in _SPACES if name in label and name not in taken), 0)
        for unit in units.separators[:1]:
            found[unit] = found[unit] or space
    return [0 if role == SILENT else number for number, role in zip(found, units.roles.tolist(), strict=True)]


def find_coding(model: NGrams, units: Units) -> tuple[bool, int | None]:
    """Whether the model's words are these units, and the offset of their coding if it is NeMo's.

    A model of letters must have the separator, since a model of words may list nothing but short ones.
    """
    in_pieces = bool(units.word_start or units.word_end or units.word_join)
    for offset in (None, NEMO_OFFSET) if in_pieces else (None,):
        labels = np.array(unit_labels(model.words, units, offset))
        marks = labels[(units.roles == SEPARATOR) | (units.roles == INITIAL) | units.closes]
        if units.word_join and offset is None:  # its unmarked pieces are words too
            marks = labels[[units.word_join in name for name in units.names]]
        if marks.any() and _share(model, labels) > _LEAST_SHARE:
            return True, offset
    return False, None


def _share(model: NGrams, labels: np.ndarray) -> float:
    """How much of the unigram probability, apart from markers, these words have."""
    probability = np.exp(-model.unigram_costs()) * [word.lower() not in _MARKERS for word in model.words]
    return float(probability[np.unique(labels)].sum() / max(probability.sum(), 1e-300))


def by_unit(model: NGrams, units: Units, offset: int | None) -> NGrams:
    """The model with unit k as word k + 1. A unit that it lacks costs what `<unk>` does, or else its rarest word."""
    labels, count = np.array(unit_labels(model.words, units, offset)), len(units.names)
    if _share(model, labels) < 0.5:
        raise InvalidInput("most of its words are not among the units; if NeMo trained it, set `token_offset = 100`")
    word = np.zeros(len(model.words), np.int32)
    word[labels] = np.arange(1, count + 1)
    word[0] = 0
    edges = [mark for mark in (SENTENCE_START, SENTENCE_END) if mark in model.words]
    word[[model.words.index(mark) for mark in edges]] = count + 1 + np.arange(len(edges))
    orders = []
    for order in model.orders:
        kept = (words := word[order.words]).all(1)
        orders.append(Order(words[kept], order.cost[kept], order.backoff[kept]))
    costs = model.unigram_costs()
    unknown = costs[model.words.index(UNKNOWN)] if UNKNOWN in model.words else NEVER
    lacking = np.setdiff1d(np.arange(1, count + 1, dtype=np.int32), orders[0].words)
    cost = unknown if unknown < NEVER / 2 else costs[costs < NEVER / 2].max(initial=0)
    orders[0] = Order(
        np.vstack((orders[0].words, lacking[:, None])),
        np.append(orders[0].cost, np.full(len(lacking), cost)),
        np.append(orders[0].backoff, np.zeros(len(lacking))),
    )
    return NGrams(["", *map(str, range(count)), *edges], [order for order in orders if len(order.cost)])
