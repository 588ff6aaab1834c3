"""Transcripts to score against, and the form in which words are compared."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import orjson

from wordlattice.core.csv_tables import named_columns, records, unquoted
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, quoted, split_lines
from wordlattice.text.normalize import bare_word
from wordlattice.text.scripts import has_unspaced, split_unspaced

_SENTENCE_MARKS = ("<s>", "</s>")
_ID_LAST = re.compile(r"(.*)\(([^\s()]+)(?: -?\d+)?\)\s*")  # sclite's and Sphinx's, perhaps with a score
_ID = r"(id|name|key|(utt|utterance|segment|clip|recording|audio|wav|file)([_ -]?(id|(file)?[_ -]?(name|path)?))|path)"
_TEXT = r"(((raw|normali[sz]ed|pred)[_ -])?(text|transcript\w*)|sentence|reference|hypothesis|prediction|words|wrd)"
_TITLE = re.compile(rf"\W*{_ID}\W+{_TEXT}\W*|sep=.", re.IGNORECASE)
_FILE_SUFFIX, _DEEPEST = re.compile(r"\.[a-z][a-z0-9]{1,3}$", re.IGNORECASE), 16
_EMPTY_ROW = re.compile(r'[\s,;|"]*')
_JOINT = re.compile(r"[\u2014\u2015\u2026\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f]|--+|\.\.\.+|(?<!\d)\u2013")


class Comparison:
    """The form in which words are compared.

    Unless it is `exact`, letter case and the punctuation around a word don't count, a dash ends a word, and numbers and
    abbreviations may be written or spoken, by the rules of `language`.
    """

    def __init__(self, exact: bool = False, ignore: Iterable[str] = (), language: str = "en") -> None:
        self.exact, self.language = exact, language
        self._ignored = {word if exact else bare_word(word) for word in (*_SENTENCE_MARKS, *ignore)}
        if phrases := [item for item in self._ignored if len(item.split()) > 1]:
            raise InvalidInput(f"`ignore` takes single words, and {quoted(min(phrases))} is several")

    def words(self, text: str) -> list[str]:
        """A text's words as they are compared."""
        if self.exact:
            return [word for word in text.split() if word not in self._ignored]
        forms = (word if word == "&" else bare_word(word) for word in _JOINT.sub(" ", text).split())
        return [form for form in forms if form and form not in self._ignored]

    def tokens(self, text: str) -> list[str]:
        """What errors are counted in: words, but characters in a script that doesn't mark where its words end."""
        words = self.words(text)
        if self.exact or not has_unspaced(text):
            return words
        return [token for word in words for token in map(bare_word, split_unspaced(word)) if token]


def parse_transcripts(data: bytes) -> dict[str, str]:
    """Parse a file of transcripts, by recording.

    It is a table with a header, a JSON object on each line, lines of `id words` or `id,words`, or all of `words (id)`.
    """
    lines, transcripts = split_lines(decode_text(data)), dict[str, str]()
    rows = _manifest(lines) if data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b'{"') else named_columns(lines, _ID, _TEXT)
    for number, (name, text) in _unheaded(lines) if rows is None else rows:
        if "\0" in name + text:
            raise InvalidInput(f"line {number} holds a zero byte; save it as plain UTF-8 text")
        if not name:
            raise InvalidInput(f"line {number}: the transcript {quoted(text)} has no recording's name")
        if transcripts.setdefault(name, text.strip()) != text.strip():
            raise InvalidInput(f"line {number}: the recording {quoted(name)} already has another transcript")
    if not transcripts:
        raise InvalidInput("it lists no recordings")
    return transcripts


class References:
    """Transcripts that are found by their recording's name, with or without its folders and its file's suffix."""

    def __init__(self, transcripts: Mapping[str, str]) -> None:
        self.transcripts = transcripts
        self._keys: dict[str, list[str]] = defaultdict(list)
        for key in transcripts:
            for tail in _tails(key):
                self._keys[tail].append(key)

    def key(self, name: str) -> str | None:
        """The key that shares the longest end of its path with the name. Raises `InvalidInput` if several do."""
        for form in (name, re.sub(r"\s", "_", name)):
            if form in self.transcripts:
                return form
        for tail in _tails(name):
            # Folders that both name must agree.
            keys = [key for key in self._keys.get(tail, ()) if tail in (_tails(key)[0], _tails(name)[0])]
            if len(keys) > 1:
                raise InvalidInput(f"{quoted(name)} may be either {quoted(keys[0])} or {quoted(keys[1])}")
            if keys:
                return keys[0]
        return None


def _tails(name: str) -> list[str]:
    """A path without its suffix, and then without each of its folders in turn."""
    parts = re.split(r"[/\\]", _FILE_SUFFIX.sub("", name))[-_DEEPEST:]
    return ["/".join(parts[at:]) for at in range(len(parts))]


def _manifest(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Lines of JSON, as NeMo's manifests and `decode --format json` have them."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                fields = orjson.loads(line).items()
                cells = [next(v for k, v in fields if re.fullmatch(title, k, re.I)) for title in (_ID, _TEXT)]
            except (orjson.JSONDecodeError, AttributeError, StopIteration):
                cells = []
            if not cells or not isinstance(cells[1], str):
                raise InvalidInput(f"line {number}: expected a JSON object with an `id` and its `text`")
            yield number, [str(cells[0]), cells[1]]


def _unheaded(lines: list[str]) -> list[tuple[int, list[str]]]:
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if not _EMPTY_ROW.fullmatch(line)]
    filled = filled[1:] if filled and _TITLE.fullmatch(filled[0][1]) else filled
    matches = [(number, line.endswith(")") and _ID_LAST.fullmatch(line)) for number, line in filled]
    rows = [(number, [match[2], match[1]]) for number, match in matches if match]
    if len({name for _, (name, _) in rows}) == len(filled):
        return rows
    for mark in "\t|;,":
        if mark not in (filled[0][1] if mark == "\t" else filled[0][1].split()[0]):
            continue
        table = [row for row in records(lines, mark, filled[0][0] - 1) if "".join(row[1]).strip()]
        if all(len(cells[0].split()) < 2 or (mark == "\t" and cells[1:]) for _, cells in table):
            rests = [list(filter(None, cells[1:])) for _, cells in table]
            if all(len(rest) > 1 and not rest[1].startswith(" ") for rest in rests):
                raise InvalidInput("it has more than two columns; add a first line that calls two of them id and text")
            return [
                (number, [cells[0].strip(), unquoted(mark.join(rest))])
                for (number, cells), rest in zip(table, rests, strict=True)
            ]
    rows = [(number, [*line.split(None, 1), ""][:2]) for number, line in filled]
    return [(number, list(map(unquoted, row)) if row[0].startswith('"') else row) for number, row in rows]
