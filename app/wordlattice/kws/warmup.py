"""Loads the kernels of keyword indexes, so that no real put or search waits for them."""

from sqlalchemy import create_engine

from wordlattice.db.tables import schema
from wordlattice.kws.ingest import IndexWriter, Prepared
from wordlattice.kws.lists import ANY_SIDE, Cache, index_views
from wordlattice.kws.passages import transcript_passages
from wordlattice.kws.phrases import RANKS
from wordlattice.kws.query import Phrase
from wordlattice.kws.search import BEGINNING, HitSearch
from wordlattice.kws.segments import SUMMARY_POSTINGS
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.result import Result
from wordlattice.text.forms import normalizer


def warm_up_indexes(result: Result) -> None:
    """Index a small result, and a word that is said often, in a database in memory, and search them."""
    normalizer("en").forms(["one", "1"])
    words = [Word("a", at, at + 1, at, at + 1, 1) for at in range(SUMMARY_POSTINGS + 5)]
    batch = [Prepared.of("decoded", result), Prepared("said", None, 0, b"{}", transcript_passages(words, len(words)))]
    engine, cache = create_engine("sqlite://"), Cache()
    with engine.begin() as connection:
        schema.create_all(connection)
        writer = IndexWriter(connection, "warm", create=True)
        writer.add(batch)
        query = Phrase([], [[{"a": 1.0, "b": 1.0}], [{"a": 1.0}] * 4])
        views = index_views(connection, cache, writer.id, 0)
        HitSearch(connection, cache, writer.id, views, ANY_SIDE, query).run(RANKS, BEGINNING, 1)
    engine.dispose()
