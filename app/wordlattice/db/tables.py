"""The tables as they are today. `migrations/` has the steps that lead here, and a test compares the two."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "4"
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
    Column("sequence", BigInteger, nullable=False, server_default="0"),  # of the newest recording that it has had
    Column("changes", BigInteger, nullable=False, server_default="0"),  # counts the transactions that wrote to it
    Column("languages", Text, nullable=False, server_default=""),  # those that puts named, with spaces between
    Column("posted_to", BigInteger),  # set by a migration: recordings after this sequence have only their passages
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
    Column("sequence", BigInteger, nullable=False, server_default="0"),  # its number in the index, in commit order
    Column("changed", BigInteger, nullable=False, server_default="0"),  # the index's `changes` when it got its metadata
    Column("asked_at", Double, nullable=False, server_default="0"),  # when its put was accepted
    Column("channels", Text, nullable=False, server_default=""),  # those that are kept apart, with spaces between
    Column("source", Text),  # a digest of its input and options, by which `wordlattice add` resumes
    Index("recordings_by_sequence", "index_id", "sequence", unique=True),
    Index("recordings_by_change", "index_id", "changed"),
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
segments = Table(  # see `kws/segments.py`
    "segments",
    schema,
    Column("id", Integer, primary_key=True),
    Column("index_id", Integer, nullable=False),
    Column("first", BigInteger, nullable=False),  # the sequence that `live` begins at
    Column("live", LargeBinary, nullable=False),  # a bit for each sequence: whether its postings here still count
    Column("recordings", Integer, nullable=False),  # how many were live at first
    Column("postings", BigInteger, nullable=False),
    Column("low", BigInteger, nullable=False),  # the least key that it answers for
    Column("high", BigInteger, nullable=False),  # and the greatest
    Column("target", Integer),  # the segment that it is being merged into
    Index("segments_by_index", "index_id"),
    sqlite_autoincrement=True,
)
blocks = Table(
    "blocks",
    schema,
    Column("id", _SERIAL, primary_key=True, autoincrement=False),  # see `segments.block_id`
    Column("content", LargeBinary, nullable=False),
)
vocabulary = Table(
    "vocabulary",
    schema,
    Column("index_id", Integer, primary_key=True),
    Column("word", _NAME, primary_key=True),
    Column("sequence", BigInteger, nullable=False),  # the index's, when it gained the word
    Column("recordings", Integer, nullable=False),  # how many have it
    Index("vocabulary_by_age", "index_id", "sequence"),
    sqlite_with_rowid=False,
)
aliases = Table(  # what else finds a word: its parts, and itself without accents
    "aliases",
    schema,
    Column("index_id", Integer, primary_key=True),
    Column("alias", _NAME, primary_key=True),
    Column("word", _NAME, primary_key=True),
    sqlite_with_rowid=False,
)
fields = Table(  # each value of each recording's metadata; see `kws/metadata.py`
    "fields",
    schema,
    Column("index_id", Integer, primary_key=True),
    Column("field", BigInteger, primary_key=True),  # a hash of its name
    Column("value", LargeBinary, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)
deletions = Table(  # so that a put that was waiting doesn't bring back what was deleted
    "deletions",
    schema,
    Column("index_name", BigInteger, primary_key=True),  # a hash
    Column("recording_name", BigInteger, primary_key=True),  # a hash, or 0 for the whole index
    Column("deleted_at", Double, nullable=False),
    Column("sequence", BigInteger, nullable=False),  # the index's at the time
    Index("deletions_by_age", "deleted_at"),
    sqlite_with_rowid=False,
)
