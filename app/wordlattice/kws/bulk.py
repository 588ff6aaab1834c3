"""Bulk work: many recordings into an index, in large transactions, so that it can be stopped and run again."""

import hashlib
import time
from collections.abc import Collection
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from wordlattice.kws.ingest import BATCH_MILLISECONDS, BATCH_RECORDINGS, Prepared
from wordlattice.kws.metadata import decoded, is_id
from wordlattice.kws.store import KeywordStore

_BATCH_SPANS, _BATCH_SECONDS = 1_000_000, 10.0


@dataclass
class Summary:
    """What became of the recordings."""

    added: int = 0
    replaced: int = 0
    described: int = 0  # that got other metadata only
    unchanged: int = 0
    refused: list[str] = field(default_factory=list)  # the ids that something else has


def source_digest(content: Any, settings: bytes) -> str:
    """A digest of an input (an open file, an array, or a record of arrays) and of the settings that decode it."""
    digest = hashlib.sha256(settings)
    if hasattr(content, "read"):
        hashlib.file_digest(content, lambda: digest)
        content.seek(0)
        return digest.hexdigest()[:32]
    parts = [getattr(content, part.name) for part in fields(content)] if is_dataclass(content) else content
    for part in parts if isinstance(parts, list | tuple) else [parts]:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode(errors="replace"))
    return digest.hexdigest()[:32]


class BulkWriter:
    """Gathers recordings for an index. Use it in a `with`, which writes what is left, even after an interruption.

    Nothing that the index has is replaced unless `replace` says so.
    """

    def __init__(self, store: KeywordStore, index: str, *, replace: bool) -> None:
        self._store, self._index, self._replace = store, index, replace
        self.summary, self._stored = Summary(), dict[str, Any]()
        self._waiting, self._spans, self._milliseconds, self._since = list[Prepared](), 0, 0, time.monotonic()

    def __enter__(self) -> "BulkWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._write()

    def expect(self, ids: Collection[str]) -> None:
        """Read what the index has under the ids that come next."""
        self._stored = self._store.rows(self._index, list(filter(is_id, ids)))

    def wants(self, id: str, source: str | None) -> bool:
        """Whether an input with this digest is to be written, and so must be decoded. Any thread may ask."""
        return id not in self._stored or (self._replace and not self._has(id, source))

    def _has(self, id: str, source: str | None) -> bool:
        return source is not None and self._stored[id].source == source

    def pass_over(self, id: str, source: str | None, metadata: bytes) -> None:
        """Count an input that isn't wanted. Its metadata may still replace the stored one."""
        if not self._has(id, source):
            self.summary.refused.append(id)
        elif not (new := decoded(metadata)) or new == decoded(self._stored[id].metadata):
            self.summary.unchanged += 1
        elif self._replace:
            self._store.set_metadata(self._index, id, new)
            self.summary.described += 1
        else:
            self.summary.refused.append(id)

    def add(self, recording: Prepared) -> None:
        """Write a recording, now or with the next ones."""
        self._waiting.append(recording)
        self._spans += sum(len(passage.spans) for passage in recording.passages)
        self._milliseconds += recording.milliseconds
        if (
            len(self._waiting) == BATCH_RECORDINGS
            or self._spans > _BATCH_SPANS
            or self._milliseconds > BATCH_MILLISECONDS
            or time.monotonic() > self._since + _BATCH_SECONDS
        ):
            self._write()

    def _write(self) -> None:
        written = self._store.put_prepared(self._index, self._waiting, replace=self._replace)
        self.summary.replaced += len(written.replaced)
        self.summary.added += len(written.sequences) - len(written.replaced)
        self.summary.refused += [r.name for r in self._waiting if r.name not in written.sequences]
        self._waiting, self._spans, self._milliseconds, self._since = [], 0, 0, time.monotonic()
