"""The tables as they are today. `migrations/` has the steps that lead here, and a test compares the two."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "3"
"""Covers the layout of the blobs, and how postings follow from them, as well as the columns."""
schema = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")
_NAME = Text().with_variant(Text(collation="C"), "postgresql")  # sorted by code point on both databases
indexes = Table(
    "keyword_indexes",
    schema,
    Column("id", Integer, primary_key=True),
    Column("name", _NAME, nullable=False, unique=True),
    Column("recordings", BigInteger, nullable=False),
    Column("milliseconds", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)
recordings = Table(
    "recordings",
    schema,
    Column("id", _SERIAL, primary_key=True),
    Column("index_id", Integer, nullable=False),
    Column("name", _NAME, nullable=False),
    Column("model", _NAME),
    Column("milliseconds", Integer, nullable=False),
    Column("indexed_at", Double, nullable=False),
    Column("metadata", LargeBinary, nullable=False),  # JSON
    Index("recordings_by_name", "index_id", "name", unique=True),
    Index("recordings_by_model", "index_id", "model"),
    sqlite_autoincrement=True,
)
passages = Table(
    "passages",
    schema,
    Column("id", _SERIAL, primary_key=True, autoincrement=False),  # see `passages.passage_id`
    Column("context", LargeBinary, nullable=False),
    Column("spans", LargeBinary, nullable=False),
    Column("arcs", LargeBinary, nullable=False),
    Column("words", LargeBinary, nullable=False),
)
postings = Table(
    "postings",
    schema,
    Column("index_id", Integer, primary_key=True),
    Column("term", BigInteger, primary_key=True),
    Column("rank", Integer, primary_key=True),  # 1 - confidence, in millionths
    Column("recording", BigInteger, primary_key=True),
    Column("start", Integer, primary_key=True),  # milliseconds
    Column("length", Integer, nullable=False),
    Column("posterior", Integer, nullable=False),  # in hundred-millionths
    sqlite_with_rowid=False,
)
vocabulary = Table(
    "vocabulary",
    schema,
    Column("index_id", Integer, primary_key=True),
    Column("word", _NAME, primary_key=True),
    Column("term", BigInteger, nullable=False),
    Column("recording", BigInteger, nullable=False),  # the first to have it
    Index("vocabulary_by_age", "index_id", "recording"),
    sqlite_with_rowid=False,
)
tags = Table(
    "tags",
    schema,
    Column("index_id", Integer, primary_key=True),
    Column("tag", BigInteger, primary_key=True),  # a hash of a metadata field's name and value
    Column("recording", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)
