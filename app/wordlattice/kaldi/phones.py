"""What a graph's `phones/` folder says about phones and words."""

import re
from collections.abc import Iterator
from pathlib import Path

from wordlattice.core.errors import InvalidInput
from wordlattice.core.limits import MAX_LABEL
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines

Lexicon = list[tuple[int, tuple[int, ...]]]
"""Word labels with their phones. Label 0 is optional silence."""

POSITIONS = {"begin": "_B", "internal": "_I", "end": "_E", "singleton": "_S", "nonword": ""}
"""A phone's place in its word, and the ending that its name then has."""


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = split_lines(decode_text(path.read_bytes()))
    return ((number, row) for number, line in enumerate(lines, 1) if (row := re.findall(r"[^\s:]+", line)))


def _labels(fields: list[str], line: int) -> list[int]:
    for field in fields:
        if not (field.isdecimal() and len(field) <= 10 and int(field) <= MAX_LABEL):
            raise InvalidInput(f"line {line}: {quoted(field)} is not a phone's or a word's number")
    return list(map(int, fields))


def read_labels(path: Path | None) -> list[int]:
    """A list such as `silence.csl` or `disambig_tid.int`; an empty one if there is no file."""
    if path is None:
        return []
    with errors_name_file(path):
        return [label for line, row in _rows(path) for label in _labels(row, line)]


def read_word_boundaries(path: Path) -> dict[int, str]:
    """Each phone's place in its word, from `word_boundary.int`."""
    positions = {}
    with errors_name_file(path):
        for line, row in _rows(path):
            if len(row) != 2 or row[1].lower() not in POSITIONS:
                raise InvalidInput(f"line {line}: expected a phone's number and one of {', '.join(POSITIONS)}")
            positions[_labels(row[:1], line)[0]] = row[1].lower()
    return positions


def read_align_lexicon(path: Path) -> Lexicon:
    """Read `align_lexicon.int`."""
    lexicon = []
    with errors_name_file(path):
        for line, row in _rows(path):
            if len(row) < 3:
                raise InvalidInput(f"line {line}: expected a word's number twice, and then its phones' numbers")
            word, _, *phones = _labels(row, line)
            lexicon.append((word, tuple(phones)))
        if not lexicon:
            raise InvalidInput("it holds no words")
    return lexicon
