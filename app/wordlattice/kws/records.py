"""What a keyword index answers with."""

from dataclasses import dataclass, field
from typing import Any

from wordlattice.core.errors import Notice


@dataclass
class IndexInfo:
    """A keyword index. `duration` is that of all its recordings, in seconds."""

    name: str
    recordings: int
    duration: float


@dataclass
class IndexList:
    """A page of indexes. `next` is the cursor of the following page, if there is one."""

    indexes: list[IndexInfo]
    next: str | None


@dataclass
class RecordingInfo:
    """`indexed_at` is in seconds since 1970. For a recording that a job put, it is when the job was accepted."""

    id: str
    model: str | None
    duration: float
    indexed_at: float
    metadata: dict[str, Any]


@dataclass
class RecordingList:
    """A page of recordings. `next` is the cursor of the following page, if there is one."""

    recordings: list[RecordingInfo]
    next: str | None


@dataclass
class SpokenWord:
    """A word of a recording's best path, with its times in seconds."""

    word: str
    start: float
    end: float


@dataclass
class Recording(RecordingInfo):
    """A recording, with its best path."""

    text: str
    words: list[SpokenWord]


@dataclass
class Stored(RecordingInfo):
    """`replaced` says whether the index had a recording with this id before."""

    text: str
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


@dataclass
class Page:
    """Most confident first. `next` is the cursor of the following page, if there is one."""

    hits: list[Hit]
    next: str | None
    warnings: list[Notice] = field(default_factory=list)


@dataclass
class Recalibrated:
    """How many recordings got new confidences."""

    recordings: int
