"""OpenFst's text format, with labels as numbers or as names."""

import re
from collections.abc import Collection

import numpy as np

from wordlattice.core.arrays import Ints, Longs, records
from wordlattice.core.errors import InvalidInput
from wordlattice.core.limits import MAX_LABEL
from wordlattice.core.text import quoted
from wordlattice.fst.fst import FST_ARC, Fst
from wordlattice.jit.text_scan import Fields, split_fields
from wordlattice.units.symbols import Symbols

_WEIGHT = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)(e[-+]?\d+)?|inf(inity)?", re.IGNORECASE)
_EPSILONS = {"<eps>", "<epsilon>", "eps", "epsilon", "ε", "ϵ", "𝜖", "𝜀", "@0@", "@_epsilon_symbol_@", "!null", "-", "0"}


def parse_text_fst(data: bytes, units: Collection[str], words: Symbols | None, *, named_inputs: bool) -> Fst:
    """Read a transducer or an acceptor.

    Text has no label 0 to show which name is epsilon. It is label 0 of `words`, one of the usual spellings, or
    failing those the one input name that isn't a unit, if units write it too.
    """
    fields = split_fields(data)
    rows = np.arange(len(fields.first))
    if not len(rows):
        raise InvalidInput("the file is empty")
    fields.refuse(rows, fields.width > 5, "expected `source target input output [weight]` or `state [weight]`")
    arcs, ends = rows[fields.width > 2], rows[fields.width <= 2]
    weight_at = 3 if _is_acceptor(fields, arcs) else 4
    fields.refuse(arcs, fields.width[arcs] < weight_at, "the arc lacks its output label")

    numbers, states = np.unique(np.r_[_states(fields, rows, 0), _states(fields, arcs, 1)], return_inverse=True)
    source, target = states[: len(rows)].astype(np.int32), states[len(rows) :]
    final = np.full(len(numbers), np.inf, np.float32)
    final[source[ends]] = _weights(fields, ends, 1)

    read, written = fields.column(arcs, 2), fields.column(arcs, weight_at - 1)
    read_names, written_names = ({fields.strings[i] for i in fields.used(column)} for column in (read, written))
    epsilon = words.get(0) if words else None
    input_symbols = output_symbols = None
    if named_inputs or not all(map(_is_label, read_names)):
        strangers = read_names.difference(units)
        epsilons = {name for name in strangers if name == epsilon or name.lower() in _EPSILONS}
        if not epsilons and not words and len(strangers) == 1:
            epsilons = strangers & {fields.strings[i] for i in fields.used(written[written != read])}
        input_symbols = _number_names(read_names, epsilons)
        epsilon = epsilon or min(epsilons & written_names, default=None)
    if words is None:
        if all(map(_is_label, written_names)):
            raise InvalidInput(
                "its output labels are numbers; name their table with `words` (in model.toml, or --words)"
            )
        usual = {name for name in written_names if name.lower() in _EPSILONS}
        epsilons = {epsilon} if epsilon else usual - {"eps", "epsilon", "-", "0"} or usual  # those may be words
        output_symbols = _number_names(written_names, epsilons)
    elif not all(map(_is_label, written_names)) or written_names <= set(words.values()) - {"0"}:
        output_symbols = words
    return Fst(
        int(source[0]),
        final,
        source[arcs],
        records(
            FST_ARC,
            _labels(fields, arcs, read, input_symbols),
            _labels(fields, arcs, written, output_symbols),
            _weights(fields, arcs, weight_at),
            target,
        ),
        input_symbols,
        output_symbols,
        inputs_were_names=input_symbols is not None,
    )


def _is_acceptor(fields: Fields, arcs: Longs) -> bool:
    """Some arc has no fourth field, or that field holds only numbers and some are fractions."""
    if np.any(fields.width == 5) or np.any(fields.width == 3):
        return not np.any(fields.width == 5)
    fourth = [fields.strings[i] for i in fields.used(fields.column(arcs, 3))]
    return all(map(_WEIGHT.fullmatch, fourth)) and not all(map(_is_label, fourth))


def _is_label(name: str) -> bool:
    return name.isdecimal() and len(name) <= 10 and int(name) <= MAX_LABEL


def _number_names(names: set[str], epsilons: set[str]) -> Symbols:
    if len(epsilons) > 1:
        raise InvalidInput(f"epsilon is spelled in several ways: {', '.join(sorted(epsilons))}")
    return dict(enumerate(epsilons)) | dict(enumerate(sorted(names - epsilons), 1))


def _states(fields: Fields, rows: Longs, position: int) -> Longs:
    numbers = fields.numbers(rows, position)
    whole = (numbers >= 0) & (numbers <= MAX_LABEL) & (numbers == np.floor(numbers))
    fields.refuse(rows, ~whole, "a state is a whole number from 0")
    return numbers.astype(np.int64)


def _weights(fields: Fields, rows: Longs, position: int) -> np.ndarray:
    weights, given = np.zeros(len(rows)), fields.width[rows] > position
    weights[given] = fields.numbers(rows[given], position)
    return np.where(weights > 1e30, np.inf, np.maximum(weights, -1e30))


def _labels(fields: Fields, rows: Longs, column: Ints, symbols: Symbols | None) -> Ints:
    known = {name: label for label, name in (symbols or {}).items()}
    labels = np.zeros(len(fields.strings), np.int32)
    for string in fields.used(column):
        name = fields.strings[string]
        if symbols is not None and name not in known:
            fields.refuse(rows, column == string, f"{quoted(name)} is not in the table that `words` names")
        labels[string] = int(name) if symbols is None else known[name]
    return labels[column]
