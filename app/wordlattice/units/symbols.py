"""OpenFst and Kaldi symbol tables in their text form."""

from pathlib import Path

from wordlattice.core.errors import InvalidInput
from wordlattice.core.limits import MAX_LABEL
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines

Symbols = dict[int, str]
"""Each label's name. Label 0 is epsilon, whatever it is called."""


def parse_symbols(data: bytes) -> Symbols:
    """Parse lines of a symbol and its number."""
    symbols: Symbols = {}
    for number, line in enumerate(split_lines(decode_text(data)), 1):
        fields = line.strip(" \t").rsplit(None, 1)
        if not fields:
            continue
        if len(fields) != 2 or not fields[1].isdecimal() or len(fields[1]) > 10 or int(fields[1]) > MAX_LABEL:
            raise InvalidInput(f"line {number}: expected a symbol and its number, got {quoted(line)}")
        name, label = fields[0], int(fields[1])
        if symbols.setdefault(label, name) != name:
            raise InvalidInput(f"line {number}: number {label} is both {quoted(symbols[label])} and {quoted(name)}")
    if not symbols:
        raise InvalidInput("it holds no symbols")
    return symbols


def read_symbols(path: Path | None) -> Symbols | None:
    """A symbol table's file, if there is one."""
    if path is None:
        return None
    with errors_name_file(path):
        return parse_symbols(path.read_bytes())


def symbols_text(symbols: Symbols) -> str:
    """Write a symbol table."""
    return "".join(f"{name} {label}\n" for label, name in sorted(symbols.items()))
