"""The ARPA text format, as any toolkit writes it."""

import math
import re

import numpy as np

from wordlattice.core.arrays import Longs
from wordlattice.core.errors import InvalidInput
from wordlattice.core.fields import Fields, split_fields
from wordlattice.core.text import shown
from wordlattice.lm.ngrams import NEVER, SENTENCE_END, SENTENCE_START, NGrams, Order

_MARKER = re.compile(r"\\(data\\|end\\|(\d{1,3})-grams:)", re.IGNORECASE)
_COUNT = re.compile(r"ngram(\d{1,3})=(\d{1,12})", re.IGNORECASE)
_SENTENCE_MARKS = {SENTENCE_START.upper(): SENTENCE_START, SENTENCE_END.upper(): SENTENCE_END}


def parse_arpa(data: bytes) -> NGrams:
    fields = split_fields(data)
    sections = _sections(fields)
    if not len(sections[0]):
        raise InvalidInput("it has no unigrams")
    for length, rows in enumerate(sections, 1):
        wrong = (fields.width[rows] <= length) | (fields.width[rows] > length + 2)
        fields.refuse(rows, wrong, f"a {length}-gram is a log-probability, {length} word(s) and perhaps a back-off")
    vocabulary = np.array(fields.used(fields.column(sections[0], 1)))
    label = np.zeros(len(fields.strings), np.int32)
    label[vocabulary] = np.arange(1, len(vocabulary) + 1)
    orders = []
    for length, rows in enumerate(sections, 1):
        words = np.stack([label[fields.column(rows, 1 + position)] for position in range(length)], 1)
        fields.refuse(rows, words.min(1) == 0, "the n-gram has a word that is not among the unigrams")
        backoff, backs_off = np.zeros(len(rows)), fields.width[rows] == length + 2
        backoff[backs_off] = fields.numbers(rows[backs_off], length + 1)
        probability = fields.numbers(rows, 0)
        fields.refuse(rows, (probability > 1) | (backoff > 1000), "its log10 weights are too large to be right")
        cost, backoff_cost = (np.minimum(-math.log(10) * logs, NEVER) for logs in (probability, backoff))
        orders.append(Order(words, cost, backoff_cost))
    names = (fields.strings[string] for string in vocabulary.tolist())
    return NGrams(["", *(_SENTENCE_MARKS.get(name, name) for name in names)], orders)


def _sections(fields: Fields) -> list[Longs]:
    """The rows of each order, checked against the header's counts."""
    markers = [
        number for number, string in enumerate(fields.strings) if string[0] == "\\" and _MARKER.fullmatch(string)
    ]
    rows = np.flatnonzero(np.isin(fields.field[fields.first], markers) & (fields.width == 1)).tolist()
    names = [fields.row(row)[0].lower() for row in rows]
    if "\\data\\" not in names:
        raise InvalidInput("it is not an ARPA file: it has no \\data\\ line")
    if "\\end\\" not in names[names.index("\\data\\") :]:
        raise InvalidInput(f"it is cut short: it ends at line {fields.line[-1]} without \\end\\")
    first = names.index("\\data\\")
    last = names.index("\\end\\", first)
    counts = {}
    for row in range(rows[first] + 1, rows[first + 1]):
        match = _COUNT.fullmatch("".join(fields.row(row)))
        if match is None:
            raise InvalidInput(
                f"line {fields.line[row]}: expected `ngram N=COUNT`, got {shown(' '.join(fields.row(row)))}"
            )
        counts[int(match[1])] = int(match[2]), fields.line[row]
    listed: dict[int, Longs] = {}
    for name, row, end in zip(names[first + 1 : last], rows[first + 1 : last], rows[first + 2 : last + 1], strict=True):
        if name == "\\data\\" or int(name[1:-7]) in listed or int(name[1:-7]) < 1:
            raise InvalidInput(f"line {fields.line[row]}: {name} is out of place")
        listed[int(name[1:-7])] = np.arange(row + 1, end)
    sections = [listed.get(length, np.arange(0)) for length in range(1, max([1, *counts, *listed]) + 1)]
    for length, section in enumerate(sections, 1):
        count, line = counts.get(length, (0, 0))
        if len(section) < count:
            raise InvalidInput(f"line {line} promises {count} {length}-grams, but the file has {len(section)}")
    return sections
