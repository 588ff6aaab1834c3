"""Segments: an index's postings as a log-structured merge tree, in the manner of Lucene and SQLite's FTS5.

Each write makes a segment: the postings of its recordings in order, cut into blocks that never change. A directory
holds the first key and recording of each block. A key with many postings also has a summary, with its best posting in
each recording. A deleted recording is only struck from the segment's `live` bits.

Segments of like size are merged, which drops what was struck. A merge goes through the keys in steps, so that no write
takes long. Meanwhile the new segment answers for the keys that are done, and the old ones for the rest.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from wordlattice.core.arrays import Flags, Ints, Longs, readonly
from wordlattice.db.database import delete_rows, insert_rows, rows_by_id
from wordlattice.db.tables import blocks, segments
from wordlattice.jit.compile import inner, kernel
from wordlattice.kws.passages import MOST_SIDES
from wordlattice.kws.postings import POSTING, Postings, in_order, joined, rank_of, taken

BLOCK_POSTINGS = 111
"""So many fill a page of SQLite, or half of one of PostgreSQL."""
SUMMARY_POSTINGS = 200
"""A key that has more in a segment gets a summary."""
MERGED_AT_ONCE, SMALL_POSTINGS, MOST_POSTINGS = 4, 4096, 48_000_000
LEAST_STEP, MOST_STEP = 100_000, 2_000_000
"""The postings that a step of a merge moves."""
LOWEST_KEY, HIGHEST_KEY = -(1 << 63), (1 << 63) - 1
SUMMARIES = 1 << 31
"""The number of the block that is a segment's first summary. The two before it are its directory."""
_WORK_PER_POSTING = 8  # more than the merges that a posting ever takes part in, so merging keeps up with writing
_OF_INDEX = select(segments).where(segments.c.index_id == bindparam("index")).order_by(segments.c.first, segments.c.id)
_ADD = insert(segments).returning(segments.c.id)
_CHANGE = update(segments).where(segments.c.id == bindparam("segment"))
_DROP_BLOCKS = delete(blocks).where(blocks.c.id.between(bindparam("low"), bindparam("high")))


@dataclass(slots=True, eq=False)
class Segment:
    """A row of the table of segments, with `live` as a flag for each sequence from `first` on."""

    id: int
    first: int
    live: Flags
    recordings: int
    postings: int
    low: int
    high: int
    target: int | None


class Directory(NamedTuple):
    """What finds a key's blocks in a segment."""

    heads: Longs  # [block, (key, recording)] of its first posting
    summarised: Longs  # [summary] its key


def block_id(segment: int, number: Any) -> Any:
    """The key of a segment's block, or of an array of them."""
    return (segment << 32) + number


def read_segments(connection: Connection, index: int) -> list[Segment]:
    """An index's segments, oldest recordings first."""
    return [
        Segment(id, first, np.unpackbits(np.frombuffer(live, np.uint8)).view(np.bool_), *rest)
        for id, _, first, live, *rest in connection.execute(_OF_INDEX, {"index": index})
    ]


def read_directory(connection: Connection, segment: int) -> Directory:
    """Read a segment's directory."""
    ids = [block_id(segment, SUMMARIES - 2), block_id(segment, SUMMARIES - 1)]
    heads, keys = (np.frombuffer(content, np.int64) for _, content in rows_by_id(connection, blocks, "content", ids))
    return Directory(heads.reshape(-1, 2), keys)


def add_segment(connection: Connection, index: int, sequences: Sequence[int], postings: Postings) -> None:
    """Write the postings of some recordings as a new segment, and do a like amount of merging."""
    if len(postings):
        segment = _create(connection, index, np.array(sequences), HIGHEST_KEY)
        _append(connection, segment, _EMPTY, postings)
        _save(connection, segment, "postings")
    merge(connection, index, _WORK_PER_POSTING * len(postings))


def strike(connection: Connection, index: int, sequences: Sequence[int]) -> None:
    """Make the postings that these recordings have so far count no longer."""
    for segment in read_segments(connection, index) if sequences else ():
        places = np.array(sequences) - segment.first
        places = places[(places >= 0) & (places < len(segment.live))]
        if segment.live[places].any():
            segment.live[places] = False
            _save(connection, segment, "live")


def drop_segments(connection: Connection, dropped: Sequence[Segment]) -> None:
    """Delete segments with their blocks."""
    for segment in dropped:
        connection.execute(_DROP_BLOCKS, {"low": block_id(segment.id, 0), "high": block_id(segment.id + 1, -1)})
    delete_rows(connection, segments, [(segment.id,) for segment in dropped])


def merge(connection: Connection, index: int, budget: int) -> None:
    """Move about `budget` postings, or `LEAST_STEP` if that is more, in the smallest merges that are due."""
    budget = max(budget, LEAST_STEP)
    while budget > 0:
        by_id = {segment.id: segment for segment in read_segments(connection, index)}
        if empty := [s for s in by_id.values() if not s.live.any() and s.high == HIGHEST_KEY and not s.target]:
            drop_segments(connection, empty)
            continue
        if not (due := _due(list(by_id.values()))):
            return
        sources = min(due, key=lambda group: sum(map(_size, group)))
        target = by_id[sources[0].target] if sources[0].target else _begin(connection, index, sources)
        if not target.live.any():
            drop_segments(connection, [*sources, target])
        else:
            budget -= _step(connection, sources, target, min(max(budget, LEAST_STEP), MOST_STEP))


def _size(segment: Segment) -> float:
    return segment.postings * np.count_nonzero(segment.live) / segment.recordings


def _due(held: list[Segment]) -> list[list[Segment]]:
    """The sources of each merge that has begun or should: segments of one size, or one that is half struck."""
    begun, by_level, due = defaultdict[int, list[Segment]](list), defaultdict[int, list[Segment]](list), []
    for segment in held:
        if segment.target:
            begun[segment.target].append(segment)
        elif segment.high == HIGHEST_KEY and _size(segment) <= segment.postings / 2:
            due.append([segment])
        elif segment.high == HIGHEST_KEY and _size(segment) * MERGED_AT_ONCE <= MOST_POSTINGS:
            by_level[int(math.log(max(_size(segment) / SMALL_POSTINGS, 1), MERGED_AT_ONCE))].append(segment)
    return [
        *begun.values(),
        *due,
        *(same[:MERGED_AT_ONCE] for same in by_level.values() if len(same) >= MERGED_AT_ONCE),
    ]


def _begin(connection: Connection, index: int, sources: list[Segment]) -> Segment:
    """Make the segment that the sources will become. It answers for no key yet."""
    live = np.concatenate([source.first + np.flatnonzero(source.live) for source in sources])
    target = _create(connection, index, live, LOWEST_KEY)
    for source in sources:
        source.target = target.id
        _save(connection, source, "target")
    return target


def _step(connection: Connection, sources: list[Segment], target: Segment, budget: int) -> int:
    """Move the next keys from the sources to the target, about `budget` postings in all. Returns how many were read."""
    directories, low = [read_directory(connection, source.id) for source in sources], sources[0].low
    ahead = np.sort(np.concatenate([heads[heads[:, 0] >= low, 0] for heads, _ in directories]))
    high = int(ahead[budget // BLOCK_POSTINGS]) if budget // BLOCK_POSTINGS < len(ahead) else HIGHEST_KEY
    parts, read = [], 0
    for source, (heads, _) in zip(sources, directories, strict=True):
        begin, end = max(bisect_left(heads[:, 0], low) - 1, 0), bisect_right(heads[:, 0], high)
        rows = rows_by_id(connection, blocks, "content", block_id(source.id, np.arange(begin, end)).tolist())
        postings = np.frombuffer(b"".join(content for _, content in rows), POSTING)
        wanted = (
            (postings["key"] >= low) & (postings["key"] <= high) & source.live[postings["recording"] - source.first]
        )
        parts.append(taken(postings, np.flatnonzero(wanted)))
        read += len(postings)
        if high < HIGHEST_KEY:
            source.low = high + 1
            _save(connection, source, "low")
            connection.execute(_DROP_BLOCKS, {"low": block_id(source.id, 0), "high": block_id(source.id, end - 2)})
    so_far = _EMPTY if low == LOWEST_KEY else read_directory(connection, target.id)
    _append(connection, target, so_far, in_order(joined(parts)))
    target.high = high
    _save(connection, target, "postings", "high")
    if high == HIGHEST_KEY:
        drop_segments(connection, sources)
    return max(read, 1)


_EMPTY = Directory(np.empty((0, 2), np.int64), np.empty(0, np.int64))


def _create(connection: Connection, index: int, sequences: Longs, high: int) -> Segment:
    first = int(sequences.min())
    live = np.zeros(sequences.max() + 1 - first, np.bool_)
    live[sequences - first] = True
    row: dict[str, Any] = {"first": first, "recordings": len(sequences), "postings": 0, "low": LOWEST_KEY, "high": high}
    id = connection.execute(_ADD, row | {"index_id": index, "live": np.packbits(live).tobytes()}).scalar_one()
    return Segment(id=id, live=live, target=None, **row)


def _save(connection: Connection, segment: Segment, *names: str) -> None:
    values = {name: np.packbits(segment.live).tobytes() if name == "live" else getattr(segment, name) for name in names}
    connection.execute(_CHANGE, values | {"segment": segment.id})


def _append(connection: Connection, segment: Segment, so_far: Directory, postings: Postings) -> None:
    """Write all the postings of some keys, which are greater than those that the segment has."""
    data, size = postings.data.cast("B") if len(postings) else b"", BLOCK_POSTINGS * POSTING.itemsize
    keys, bounds, entries = _summaries(postings, SUMMARY_POSTINGS)
    heads = np.column_stack([postings[name][::BLOCK_POSTINGS] for name in ("key", "recording")])
    directory = (np.concatenate(pair).tobytes() for pair in zip(so_far, (heads, keys), strict=True))
    rows = [
        *enumerate((data[at : at + size] for at in range(0, len(data), size)), len(so_far.heads)),
        *enumerate(directory, SUMMARIES - 2),
        *enumerate((part.tobytes() for part in np.split(entries, bounds)[:-1]), SUMMARIES + len(so_far.summarised)),
    ]
    delete_rows(connection, blocks, [(block_id(segment.id, SUMMARIES - back),) for back in (1, 2)])
    insert_rows(connection, blocks, [(block_id(segment.id, number), content) for number, content in rows])
    segment.postings += len(postings)


@kernel
def _summaries(postings: Postings, most: int) -> tuple[Longs, Longs, Ints]:
    """The keys that have more than `most` postings, where each one's entries end, and the entries.

    An entry is a recording, and the best grade on one of its sides.
    """
    keys, ends = np.empty(len(postings) // most, np.int64), np.empty(len(postings) // most, np.int64)
    entries, count, summaries, low = np.empty((len(postings), 2), np.int32), 0, 0, 0
    while low < len(postings):
        key, high, opening = postings[low].key, low, count
        while high < len(postings) and postings[high].key == key:
            high += 1
        if high - low > most:
            for at in range(low, high):
                recording, side = postings[at].recording, postings[at].grade % MOST_SIDES
                grade = rank_of(key, postings[at].grade) * MOST_SIDES + side
                if count == opening or entries[count - 1, 0] != recording or entries[count - 1, 1] % MOST_SIDES != side:
                    entries[count, 0], entries[count, 1], count = recording, grade, count + 1
                entries[count - 1, 1] = min(entries[count - 1, 1], grade)
            keys[summaries], ends[summaries], summaries = key, count, summaries + 1
        low = high
    return keys[:summaries], ends[:summaries], entries[:count]


def blocks_holding(directory: Directory, wanted: Longs) -> list[int]:
    """The blocks that may hold some postings. Each row of `wanted` is a key, and its first and last recording."""
    return _blocks_holding(readonly(directory.heads), readonly(wanted)).tolist()


@kernel
def _blocks_holding(heads: Longs, wanted: Longs) -> Longs:
    """Bisect the directory for each row, which are in order."""
    numbers, end = [0][:0], 0  # an empty list, of a type that numba can tell
    for row in range(len(wanted)):
        begin = max(_heads_up_to(heads, wanted[row, 0], wanted[row, 1] - 1) - 1, end)
        end = _heads_up_to(heads, wanted[row, 0], wanted[row, 2])
        numbers.extend(range(begin, end))
    return np.array(numbers)


@inner
def _heads_up_to(heads: Longs, key: int, recording: int) -> int:
    """How many blocks begin at or before a key and recording."""
    low, high = 0, len(heads)
    while low < high:
        middle = (low + high) // 2
        if (heads[middle, 0], heads[middle, 1]) <= (key, recording):
            low = middle + 1
        else:
            high = middle
    return low
