"""What a keyword index answers with."""

from dataclasses import dataclass, field
from typing import Any

from wordlattice.core.errors import Notice


@dataclass
class IndexInfo:
    """A keyword index. `duration` is that of all its recordings, in seconds, and `sequence` its newest one's."""

    name: str
    recordings: int
    duration: float
    sequence: int


@dataclass
class IndexList:
    """A page of indexes. `next` is the cursor of the following page, if there is one."""

    indexes: list[IndexInfo]
    next: str | None


@dataclass
class RecordingInfo:
    """`indexed_at` is when it was written, in seconds since 1970. `sequence` grows in the order of those commits.

    `channels` are those that are kept apart; there are none if the put named no `channel`.
    """

    id: str
    model: str | None
    duration: float
    indexed_at: float
    metadata: dict[str, Any]
    sequence: int
    channels: list[int]


@dataclass
class RecordingList:
    """A page of recordings. `next` is the cursor of the following page, if there is one.

    `sequence` is the newest that this page and the following ones cover: the `after` of the next poll.
    """

    recordings: list[RecordingInfo]
    next: str | None
    sequence: int
    warnings: list[Notice]


@dataclass
class SpokenWord:
    """A word of a recording's best path, with its times in seconds."""

    word: str
    start: float
    end: float
    confidence: float
    channel: int | None


@dataclass
class Recording(RecordingInfo):
    """A recording, with its best path."""

    text: str
    words: list[SpokenWord]


@dataclass
class Stored(RecordingInfo):
    """`replaced` says whether the index had a recording with this id before.

    `stored` is false, and `sequence` 0, for a job that a later put or a delete overtook while it waited.
    """

    text: str
    stored: bool
    replaced: bool
    warnings: list[Notice]


@dataclass
class Hit:
    """`text` is what matched, and `context` is that among the best path's words around it."""

    recording: str
    start: float
    end: float
    posterior: float
    confidence: float
    text: str
    context: str
    metadata: dict[str, Any]
    channel: int | None
    sequence: int


@dataclass
class Page:
    """Most confident first. `next` is the cursor of the following page, if there is one.

    `sequence` is the newest that this page and the following ones cover: the `after` of the next poll.
    """

    hits: list[Hit]
    next: str | None
    sequence: int
    warnings: list[Notice] = field(default_factory=list)


@dataclass
class Recalibrated:
    """How many recordings got new confidences."""

    recordings: int
