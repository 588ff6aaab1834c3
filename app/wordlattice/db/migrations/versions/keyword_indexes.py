"""Keyword indexes."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, PrimaryKeyConstraint, Text, UniqueConstraint

revision, down_revision = "1", None


def _create(name: str, key: str, /, *more: Any, **columns: Any) -> None:
    """A column named `id` counts up by itself, and a table whose key has several columns is stored in key order."""
    keys, serial = key.split(), key == "id" and name != "passages"
    op.create_table(
        name,
        *(Column(c, kind, nullable=c == "model", autoincrement=serial and c == "id") for c, kind in columns.items()),
        PrimaryKeyConstraint(*keys),
        *more,
        sqlite_autoincrement=serial,
        sqlite_with_rowid=len(keys) == 1,
    )


def upgrade() -> None:
    """Create the tables of keyword indexes."""
    small, big, blob = Integer, BigInteger, LargeBinary
    serial, text = big().with_variant(small, "sqlite"), Text().with_variant(Text(collation="C"), "postgresql")
    _create("keyword_indexes", "id", UniqueConstraint("name"), id=small, name=text, recordings=big, milliseconds=big)
    about = {"model": text, "milliseconds": small, "indexed_at": Double, "metadata": blob}
    _create("recordings", "id", id=serial, index_id=small, name=text, **about)
    op.create_index("recordings_by_name", "recordings", ["index_id", "name"], unique=True)
    op.create_index("recordings_by_model", "recordings", ["index_id", "model"])
    _create("passages", "id", id=serial, context=blob, spans=blob, arcs=blob, words=blob)
    place = {"recording": big, "start": small, "length": small, "posterior": small}
    _create("postings", "index_id term rank recording start", index_id=small, term=big, rank=small, **place)
    _create("vocabulary", "index_id word", index_id=small, word=text, term=big, recording=big)
    op.create_index("vocabulary_by_age", "vocabulary", ["index_id", "recording"])
    _create("tags", "index_id tag recording", index_id=small, tag=big, recording=big)
