"""Each recording's metadata in bulk work: from a file for them all, from a table, and from a sidecar beside it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from wordlattice.core.csv_tables import records, unquoted
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.text import composed, decode_text, errors_name_file, listed, quoted, split_lines
from wordlattice.corpus.kaldi_data_dir import Source
from wordlattice.kws.metadata import decoded, is_numeral, number_of

Fields = dict[str, Any]
MAX_TABLE_BYTES, MAX_SIDECAR_BYTES = 1 << 30, 64 << 20
_NAMING = [
    *("file", "filename", "path", "filepath", "audio", "audiofile", "audiofilepath", "wav", "wavfilename"),
    *("recording", "recordingid", "id", "key", "utt", "uttid", "name"),
]
_MOST_TITLE_LINES = 10
_UNORDERED = re.compile(
    r"[$\xa3\u20ac] ?\d[\d.,]*|-?\d[\d.\xa0 ]*,[\d.,]+|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d{4}\b.*|\d{4}/\d\d?/\d.*"
)
"""Money, numbers with commas, and dates that aren't ISO's."""


class MetadataFiles:
    """Finds the metadata of some recordings. A table's fields go over a sidecar's, and those over the common ones."""

    def __init__(self, path: Path | None, sources: Sequence[Source]) -> None:
        """`path` is a JSON object for all, or a table with a row for each: CSV, JSON lines, a JSON list or a map."""
        self._common: Fields = {}
        self._rows: dict[str, Fields] = {}
        self.warnings: list[str] = []
        if path is not None:
            with errors_name_file(path):
                self._read(_text_of(path, MAX_TABLE_BYTES), sources)

    def of(self, source: Source) -> Fields:
        """A recording's metadata."""
        return self._common | _sidecar(source) | self._rows.get(source.name, {})

    def _read(self, text: str, sources: Sequence[Source]) -> None:
        find = _Finder(sources)
        table = _json_rows(text) if text.lstrip().startswith(("{", "[")) else _table_rows(text)
        if isinstance(table, list):
            named = _named(table, find)
        elif table and all(isinstance(row, dict) for row in table.values()) and any(map(find.is_file, table)):
            named = list(table.items())
        else:
            self._common = table
            return
        for name, row in named:
            if (id := find(name)) and self._rows.setdefault(id, row) != row:
                raise InvalidInput(f"two rows with different fields name the recording {quoted(id)}")
        if not self._rows:
            raise InvalidInput(f"none of its rows names one of the recordings, such as {quoted(sources[0].name)}")
        cells = ((title, cell) for row in self._rows.values() for title, cell in row.items() if isinstance(cell, str))
        for title, cell in {title: cell for title, cell in cells if _UNORDERED.fullmatch(cell)}.items():
            self.warnings.append(
                f"{quoted(cell)} in {quoted(title)} is kept as text, which a range can't order by value; "
                "write numbers as 1200.5 and dates as 2027-01-31"
            )
        if missing := [source.name for source in sources if source.name not in self._rows]:
            self.warnings.append(f"no row of the metadata names these {len(missing)} recordings: {listed(missing)}")


class _Finder:
    """Finds a recording's id by that, or by the end of its file's path, with or without the suffix."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._ids = {composed(source.name): source.name for source in sources}
        self._by_stem: dict[str, list[tuple[str, PurePosixPath]]] = {}
        for source in sources:
            if source.path and not source.span:
                path = PurePosixPath(composed(source.path.absolute().as_posix()))
                self._by_stem.setdefault(path.stem, []).append((source.name, path))

    def __call__(self, name: str) -> str | None:
        if (name := composed(name)) in self._ids:
            return self._ids[name]
        given = PurePosixPath(name.replace("\\", "/"))
        ids = set[str]()
        for stem in dict.fromkeys((given.name, given.stem)):
            for id, path in self._by_stem.get(stem, ()):
                nearest = path.parent.parts[::-1][: id.count("/") + 1]  # the table may come from another machine
                folders = zip(nearest, given.parent.parts[::-1], strict=False)
                if given.name.lower() in (path.name.lower(), path.stem.lower()) and all(a == b for a, b in folders):
                    ids.add(id)
        if len(ids) > 1:
            raise InvalidInput(f"{quoted(name)} may be any of {listed(sorted(ids))}; give its folder too")
        return next(iter(ids), None)

    def is_file(self, name: str) -> bool:
        """Whether a key of a JSON object names a recording, of these or of another day's, and not a field."""
        return bool(self(name) or re.search(r"\.(wav|flac|mp[34]|m4a|ogg|opus|npy)$", name, re.IGNORECASE))


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _named(rows: list[Fields], find: _Finder) -> list[tuple[str, Fields]]:
    """The column that names recordings is, of those with a fitting title, the one that names the most."""
    titles = sorted({t for row in rows for t in row if _plain(t) in _NAMING}, key=lambda t: _NAMING.index(_plain(t)))
    if not rows:
        raise InvalidInput("it has no rows")
    if not titles:
        raise InvalidInput("it needs a column `file` or `id` that names each row's recording")
    title = max(titles, key=lambda title: sum(bool(find(str(row[title]))) for row in rows if title in row))
    return [(str(row[title]), {t: value for t, value in row.items() if t != title}) for row in rows if title in row]


def _json_rows(text: str) -> Fields | list[Fields]:
    lines = [line.strip() for line in split_lines(text) if line.strip()]
    several = len(lines) > 1 and all(line.startswith("{") and line.endswith("}") for line in lines)
    value = [_json(line) for line in lines] if several else _json(text)
    if not (isinstance(value, dict) or all(isinstance(row, dict) for row in value)):
        raise InvalidInput("a JSON list of metadata must hold objects")
    return value


def _json(text: str) -> Any:
    try:
        return decoded(text.encode(errors="replace"))
    except ValueError as error:
        raise InvalidInput(f"invalid JSON: {error}") from None


def _table_rows(text: str) -> list[Fields]:
    """Empty cells are left out. A column that has only numbers holds numbers, unless it may name the recordings."""
    rows = list(_cells(split_lines(text)))
    for title in {title for row in rows for title in row if _plain(title) not in _NAMING}:
        if all(is_numeral(row[title]) for row in rows if title in row):
            for row in rows:
                row |= {title: number_of(row[title])} if title in row else {}
    return rows


def _cells(lines: list[str]) -> Iterator[Fields]:
    for start, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
        headers = {mark: list(map(unquoted, next(records([line], mark))[1])) for mark in "\t,;|"}
        separator, header = max(headers.items(), key=lambda item: len(item[1]))
        if len(titles := list(filter(None, header))) > 1 and any(_plain(title) in _NAMING for title in titles):
            if len(set(titles)) < len(titles):
                raise InvalidInput(f"line {start}: two columns have the same title")
            for number, cells in records(lines, separator, start):
                cells = [unquoted(cell) if cell[:1] == " " else cell.strip() for cell in cells]
                if any(cell and not title for cell, title in zip(cells, header + [""] * len(cells), strict=False)):
                    raise InvalidInput(f"line {number} has a cell under no title; quote cells that hold {separator!r}")
                if any(cells) and cells != header:
                    yield {title: cell for title, cell in zip(header, cells, strict=False) if cell}
            return
    raise InvalidInput("expected JSON, or a table whose header has a column `file` or `id` and one for each field")


def _sidecar(source: Source) -> Fields:
    """The JSON object in `call.wav.json` or `call.json`, unless that is a reply of `decode`."""
    for path in (
        (source.path.with_name(source.path.name + ".json"), source.path.with_suffix(".json")) if source.path else ()
    ):
        if path != source.path and path.is_file():
            with errors_name_file(path):
                if not isinstance(found := _json(_text_of(path, MAX_SIDECAR_BYTES)), dict):
                    raise InvalidInput("a sidecar must hold a JSON object")
                if not {"words", "frame_shift"} <= found.keys():
                    return found
    return {}


def _text_of(path: Path, most: int) -> str:
    with path.open("rb") as file:
        if path.stat().st_size > most:
            raise TooLarge(f"it may have {most} bytes")
        return decode_text(file.read())
