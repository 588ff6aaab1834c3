"""Loads the kernels of keyword indexes, so that no real put or search waits for them."""

from wordlattice.kws.match import matches
from wordlattice.kws.passages import cut_passages
from wordlattice.kws.phrases import all_postings, pooled
from wordlattice.kws.query import Phrase
from wordlattice.recognizer.result import Result


def warm_up_indexes(result: Result) -> None:
    """Index a small result whose words are `a` and `b`, and search it."""
    pool = pooled([(row[0], row[2], row[3]) for row in (passage.row(1) for passage in cut_passages(result))])
    all_postings(pool)
    matches(Phrase([], [{"a": 1}, {"a": 1, "b": 1}]), pool)
