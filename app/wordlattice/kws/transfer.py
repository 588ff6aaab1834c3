"""An index as a file, which any database can take in: gzipped JSON lines, format 1.

The first line describes the index, each next one is a recording with its passages, and the last counts them.
"""

import base64
import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Annotated, Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.kws import ingest
from wordlattice.kws import metadata as given
from wordlattice.kws.ingest import Prepared
from wordlattice.kws.passages import ARC, MOST_PASSAGES, MOST_SIDES, PASSAGE_MS, SPAN, Passage
from wordlattice.kws.store import KeywordStore, index_row
from wordlattice.kws.terms import hashed, terms_of

MAX_LINE_BYTES, MAX_GAP = 1 << 30, 10_000_000
"""The most that a recording may take, and the most sequences between two recordings that an import keeps."""
_Time = Annotated[int, Field(ge=0, lt=1 << 31)]
_Name = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=500)]


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid", val_json_bytes="base64", allow_inf_nan=False)


class _Head(_Line):
    wordlattice_index: Literal[1]
    name: str
    languages: list[Annotated[str, Field(pattern=r"^[\w-]{1,60}$")]]


class _Passage(_Line):
    side: int = Field(ge=0, lt=MOST_SIDES)
    number: int = Field(ge=0, lt=MOST_PASSAGES)
    context: list[tuple[str, _Time, _Time]]
    spans: bytes
    arcs: bytes
    words: list[_Name]


class _Recording(_Line):
    id: str
    model: _Name | None
    milliseconds: _Time
    indexed_at: float
    sequence: int = Field(ge=1, le=ingest.MOST_SEQUENCE)
    channels: list[Annotated[int, Field(ge=0, lt=MOST_SIDES - 1)]]
    source: _Name | None
    metadata: str  # JSON, so that no reader rounds its numbers
    passages: list[_Passage]


def export_index(store: KeywordStore, index: str, file: IO[bytes]) -> int:
    """Write an index as it is at one moment, and return how many recordings it has."""
    with store.database.reading() as connection:
        head, done, count = index_row(connection, index), 0, 0
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as lines:
            lines.write(_line({"wordlattice_index": 1, "name": index, "languages": head.languages.split()}))
            while rows := ingest.next_batch(connection, head.id, done):
                for row in rows:
                    line = {name: getattr(row, name) for name in ("model", "milliseconds", "indexed_at", "sequence")}
                    line |= {"id": row.name, "channels": ingest.channels_of(row), "metadata": row.metadata.decode()}
                    line["source"] = row.source or f"{hashed(f'{row.name} {row.indexed_at}'):x}"  # to resume by
                    lines.write(_line(line | {"passages": ingest.stored_passages(connection, row)}))
                done, count = rows[-1].sequence, count + len(rows)
            lines.write(_line({"recordings": count}))
    return count


def _line(record: dict[str, Any]) -> bytes:
    return orjson.dumps(record, lambda array: base64.b64encode(array.tobytes()).decode(), orjson.OPT_APPEND_NEWLINE)


def exported_recordings(file: IO[bytes]) -> Iterator[Prepared]:
    """Read and check the recordings of a file that `export_index` wrote. One that is cut short raises at its end."""
    count = sequence = 0
    try:
        lines = iter(partial(gzip.GzipFile(fileobj=file, mode="rb").readline, MAX_LINE_BYTES), b"")
        languages = _Head.model_validate_json(next(lines, b"")).languages
        for line in lines:
            if len(line) == MAX_LINE_BYTES:
                raise TooLarge(f"a recording in an exported index may take {MAX_LINE_BYTES} bytes")
            if line == _line({"recordings": count}) and not next(lines, None):
                return
            prepared = _prepared(_Recording.model_validate_json(line), languages)
            sequence = min(prepared.sequence, sequence + MAX_GAP)
            yield replace(prepared, sequence=sequence)
            count += 1
    except (gzip.BadGzipFile, zlib.error, ValidationError, ValueError):
        after = f" after recording {count}" if count else ""
        raise InvalidInput(f"it is damaged{after}, or this version's `wordlattice export` didn't write it") from None
    except EOFError:
        pass
    raise InvalidInput(f"it is cut short after {count} recordings")


def _prepared(line: _Recording, languages: list[str]) -> Prepared:
    places, sides = [(p.side, p.number) for p in line.passages], {channel + 1 for channel in line.channels} or {0}
    metadata = given.decoded(line.metadata.encode())
    if (
        places != sorted(set(places))
        or not sides >= {side for side, _ in places}
        or not isinstance(metadata, dict)
        or not given.is_id(line.id)
    ):
        raise ValueError
    about = (line.id, line.model, line.milliseconds, given.encoded(metadata), list(map(_passage, line.passages)))
    return Prepared(*about, sorted(set(line.channels)), languages, line.source, line.sequence, line.indexed_at)


def _passage(line: _Passage) -> Passage:
    """Kernels trust a passage, so all that they rely on is checked."""
    spans, arcs = np.frombuffer(line.spans, SPAN), np.frombuffer(line.arcs, ARC)
    word, source, target = spans["word"], arcs["source"], arcs["target"]
    chances = np.concatenate([spans["posterior"], spans["confidence"], arcs["posterior"], arcs["onward"]])
    if not (
        ((word >= 0) & (word < len(line.words))).all()
        and (terms_of(line.words)[word] == spans["term"]).all()
        and (np.diff(spans["start"].astype(np.int64), prepend=line.number * PASSAGE_MS) >= 0).all()
        and (spans["end"] >= 0).all()
        and ((np.diff(source, prepend=0) >= 0) & (source >= 0) & (source < target) & (target < 2 * len(arcs))).all()
        and ((arcs["span"] >= -1) & (arcs["span"] < len(spans))).all()
        and ((chances >= 0) & (chances <= 1.001)).all()
        and (np.bincount(source, arcs["onward"]) <= 1.001).all()
        and (np.bincount(arcs["span"] + 1, arcs["posterior"])[1:] < 100).all()
    ):
        raise ValueError
    return Passage(line.number, line.context, spans, arcs, line.words, line.side)
