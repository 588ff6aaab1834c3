"""Postings move from a row each into segments, and recordings gain a sequence.

Passages and recordings are kept as they are. All that follows from them is dropped, and `KeywordStore` makes it again.
"""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision, down_revision = "4", "3"


def _create(name: str, key: str, /, **columns: Any) -> None:
    keys, serial = key.split(), name == "segments"
    op.create_table(
        name,
        *(Column(c, kind, nullable=c == "target", autoincrement=serial and c == "id") for c, kind in columns.items()),
        PrimaryKeyConstraint(*keys),
        sqlite_autoincrement=serial,
        sqlite_with_rowid=len(keys) == 1,
    )


def _add(table: str, **columns: Any) -> None:
    for name, kind in columns.items():
        op.add_column(table, Column(name, kind, nullable=False, server_default="" if kind is Text else "0"))


def upgrade() -> None:
    """Number the recordings of each index, and replace the tables that are made from them."""
    small, big, blob = Integer, BigInteger, LargeBinary
    serial, text = big().with_variant(small, "sqlite"), Text().with_variant(Text(collation="C"), "postgresql")
    for table in ("postings", "vocabulary", "tags"):
        op.drop_table(table)
    _add("keyword_indexes", sequence=big, changes=big, languages=Text)
    op.add_column("keyword_indexes", Column("posted_to", big))
    _add("recordings", sequence=big, changed=big, asked_at=Double, channels=Text)
    op.add_column("recordings", Column("source", Text))
    numbered = "SELECT id, row_number() OVER (PARTITION BY index_id ORDER BY id) AS number FROM recordings"
    op.execute(
        f"UPDATE recordings SET sequence = n.number, asked_at = indexed_at FROM ({numbered}) AS n "
        "WHERE n.id = recordings.id"
    )
    op.execute("UPDATE keyword_indexes SET sequence = recordings, posted_to = 0")
    op.create_index("recordings_by_sequence", "recordings", ["index_id", "sequence"], unique=True)
    op.create_index("recordings_by_change", "recordings", ["index_id", "changed"])

    sizes = {"recordings": small, "postings": big, "low": big, "high": big}
    _create("segments", "id", id=small, index_id=small, first=big, live=blob, **sizes, target=small)
    op.create_index("segments_by_index", "segments", ["index_id"])
    _create("blocks", "id", id=serial, content=blob)
    _create("vocabulary", "index_id word", index_id=small, word=text, sequence=big, recordings=small)
    op.create_index("vocabulary_by_age", "vocabulary", ["index_id", "sequence"])
    _create("aliases", "index_id alias word", index_id=small, alias=text, word=text)
    _create("fields", "index_id field value sequence", index_id=small, field=big, value=blob, sequence=big)
    names = {"index_name": big, "recording_name": big}
    _create("deletions", "index_name recording_name", **names, deleted_at=Double, sequence=big)
    op.create_index("deletions_by_age", "deletions", ["deleted_at"])
    if op.get_bind().dialect.name == "postgresql":  # compressing numbers costs much time, and saves little
        op.execute("ALTER TABLE blocks ALTER content SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)")
        op.execute("ALTER TABLE passages ALTER spans SET STORAGE EXTERNAL, ALTER arcs SET STORAGE EXTERNAL")
