"""Transcripts to score against, and the form in which words are compared."""

import re
from collections.abc import Iterable, Iterator

from wordlattice.core.csv_tables import named_columns, unquoted
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, quoted, split_lines
from wordlattice.text.normalize import plain_word

_SENTENCE_MARKS = ("<s>", "</s>")
_ID_LAST = re.compile(r"(.*)\(([^\s()]+)(?: -?\d+)?\)\s*")  # sclite's and Sphinx's, perhaps with a score
_ID = r"(id|(utt|utterance|file|recording)[_ -]?(id|name)?|name|key)"
_TEXT = r"(text|transcript\w*|sentence|reference)"
_TITLE = re.compile(rf"\W*{_ID}\W+{_TEXT}\W*|sep=.", re.IGNORECASE)
_EMPTY_ROW = re.compile(r'[\s,;|"]*')


class Comparison:
    """The form in which words are compared.

    Unless it is `exact`, letter case and the punctuation around a word don't count.
    """

    def __init__(self, exact: bool = False, ignore: Iterable[str] = ()) -> None:
        self._form = str if exact else plain_word
        self._ignored = {self._form(word) for word in (*_SENTENCE_MARKS, *ignore)}

    def form(self, word: str) -> str:
        """A word as it is compared; empty for one that is left out."""
        return "" if (form := self._form(word)) in self._ignored else form

    def words(self, text: str) -> list[str]:
        """A text's words as they are compared."""
        return list(filter(None, map(self.form, text.split())))


def parse_transcripts(data: bytes) -> dict[str, str]:
    """Parse a file of reference transcripts.

    By recording, from a table with a header, or lines of `id words` or `id,words`, or all of `words (id)`.
    """
    lines, transcripts = split_lines(decode_text(data)), dict[str, str]()
    rows = named_columns(lines, _ID, _TEXT)
    for number, (name, text) in _unheaded(lines) if rows is None else rows:
        if not name:
            raise InvalidInput(f"line {number}: the transcript {quoted(text)} has no recording's name")
        if transcripts.setdefault(name, text.strip()) != text.strip():
            raise InvalidInput(f"line {number}: the recording {quoted(name)} already has another transcript")
    if not transcripts:
        raise InvalidInput("it lists no recordings")
    return transcripts


def _unheaded(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if not _EMPTY_ROW.fullmatch(line)]
    filled = filled[1:] if filled and _TITLE.fullmatch(filled[0][1]) else filled
    numbers, lines = [number for number, _ in filled], [line for _, line in filled]
    rows = [[match[2], match[1]] for line in lines if line.endswith(")") and (match := _ID_LAST.fullmatch(line))]
    if len({name for name, _ in rows}) < len(lines):
        rows = [[*line.split(None, 1), ""][:2] for line in lines]
        if mark := next((mark for mark in "|;," if all(mark in name for name, _ in rows)), None):
            if mark == "|" and all(line.rstrip(mark).count(mark) > 1 for line in lines):
                raise InvalidInput("it has more than two columns; add a first line that calls two of them id and text")
            rows = [[name, text.rstrip(mark)] for name, _, text in (line.partition(mark) for line in lines)]
        rows = [list(map(unquoted, row)) if mark or row[0].startswith('"') else row for row in rows]
    return zip(numbers, rows, strict=True)
