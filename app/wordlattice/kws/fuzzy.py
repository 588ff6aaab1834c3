"""Expands a query's prefixes and near spellings to the words that an index has."""

import threading
from collections import OrderedDict

from rapidfuzz import process
from rapidfuzz.distance import OSA
from sqlalchemy import Connection, bindparam, select

from wordlattice.core.errors import TooLarge
from wordlattice.core.text import quoted
from wordlattice.db.tables import vocabulary
from wordlattice.kws.query import Group, Phrase, Query, QueryWord

MAX_PREFIX_WORDS, MOST_NEAR_WORDS = 20_000, 500
WEIGHT_PER_EDIT = 0.5
_INDEXES_REMEMBERED = 8
_IN_INDEX = select(vocabulary.c.word).where(vocabulary.c.index_id == bindparam("index"))
_AMONG = _IN_INDEX.where(vocabulary.c.word.in_(bindparam("words", expanding=True)))
_BETWEEN = _IN_INDEX.where(vocabulary.c.word >= bindparam("low"), vocabulary.c.word <= bindparam("high")).limit(
    MAX_PREFIX_WORDS + 1
)
_SINCE = _IN_INDEX.add_columns(vocabulary.c.recording).where(vocabulary.c.recording > bindparam("recording"))


def present(connection: Connection, index: int, words: list[str]) -> set[str]:
    """Find which of the words an index has."""
    return set(connection.scalars(_AMONG, {"index": index, "words": words}))


def allowed_edits(word: str) -> int:
    """How many edits away a near spelling of the word may be."""
    return min((len(word) - 1) // 3, 3)


class FuzzyMatcher:
    """Resolves queries against an index's vocabulary.

    Keeps the vocabularies of the indexes last searched by near spelling, and reads only what they have gained.
    """

    def __init__(self) -> None:
        self._known: OrderedDict[int, tuple[int, list[str]]] = OrderedDict()
        self._lock = threading.Lock()

    def resolve(self, connection: Connection, index: int, query: Query) -> Query:
        """The query with its `choices`. A near word may also have been split in two, or two joined."""
        if isinstance(query, Group):
            return Group(query.operator, [self.resolve(connection, index, part) for part in query.parts])
        phrase = Phrase(query.words, [self._choices(connection, index, word) for word in query.words])
        if len(query.words) > 2 or any(word.match != "near" for word in query.words):
            return phrase
        text = "".join(word.text for word in query.words)
        cuts = [[text]] if len(query.words) == 2 else [[text[:at], text[at:]] for at in range(2, len(text) - 1)]
        known = present(connection, index, [word for cut in cuts for word in cut])
        others = [
            Phrase([], [{word: WEIGHT_PER_EDIT if at == 0 else 1.0} for at, word in enumerate(cut)])
            for cut in cuts
            if known.issuperset(cut)
        ]
        return Group("OR", [phrase, *others]) if others else phrase

    def _choices(self, connection: Connection, index: int, word: QueryWord) -> dict[str, float]:
        if word.match == "prefix":
            bounds = {"index": index, "low": word.text, "high": word.text + "\U0010ffff"}
            words = connection.scalars(_BETWEEN, bounds).all()
            if len(words) > MAX_PREFIX_WORDS:
                raise TooLarge(f"more than {MAX_PREFIX_WORDS} words begin with {quoted(word.text)}; add a letter")
            return dict.fromkeys(words, 1.0)
        if word.match == "exact" or not (edits := allowed_edits(word.text)):
            return {word.text: 1.0}
        words = self._vocabulary(connection, index)
        found = process.extract(word.text, words, scorer=OSA.distance, score_cutoff=edits, limit=None)
        nearest = sorted({(distance, text) for text, distance, _ in found})[:MOST_NEAR_WORDS]
        return {text: WEIGHT_PER_EDIT**distance for distance, text in nearest}

    def _vocabulary(self, connection: Connection, index: int) -> list[str]:
        """It may hold words that have since been deleted. They have no postings."""
        with self._lock:
            newest, words = self._known.pop(index, (0, []))
            if rows := connection.execute(_SINCE, {"index": index, "recording": newest}).all():
                newest, words = max(row[1] for row in rows), words + [row[0] for row in rows]
            self._known[index] = newest, words
            if len(self._known) > _INDEXES_REMEMBERED:
                self._known.popitem(last=False)
            return words
