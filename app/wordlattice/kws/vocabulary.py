"""The words that an index has, by their spelling, their beginning, their aliases, or a spelling near theirs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import chain

from rapidfuzz import process
from rapidfuzz.distance import OSA
from sqlalchemy import Connection, bindparam, select

from wordlattice.core.errors import TooLarge
from wordlattice.core.text import quoted
from wordlattice.db.database import delete_rows, insert_rows, rows_among
from wordlattice.db.tables import aliases, vocabulary
from wordlattice.kws.lists import Cache
from wordlattice.kws.terms import aliases_of

MAX_PREFIX_WORDS, MOST_NEAR_WORDS = 20_000, 500
_WORD_BYTES = 70
_IN_INDEX = select(vocabulary.c.word).where(vocabulary.c.index_id == bindparam("index"))
_BETWEEN = _IN_INDEX.where(vocabulary.c.word >= bindparam("low"), vocabulary.c.word <= bindparam("high")).limit(
    MAX_PREFIX_WORDS + 1
)
_SINCE = _IN_INDEX.where(vocabulary.c.sequence > bindparam("sequence"))
_AMONG = "FROM vocabulary WHERE index_id = $index AND word $among"
_FOUND_BY = (
    f"SELECT word, word {_AMONG} UNION ALL SELECT alias, word FROM aliases WHERE index_id = $index AND alias $among"
)


def add_words(connection: Connection, index: int, sequence: int, recordings: Iterable[Collection[str]]) -> None:
    """Count the words of some new recordings, of which the newest has this sequence."""
    counts = Counter(chain.from_iterable(recordings))
    rows = [(index, word, sequence, counts[word]) for word in sorted(counts)]
    insert_rows(connection, vocabulary, rows, adding="recordings")
    insert_rows(connection, aliases, _alias_rows(index, counts))


def remove_words(connection: Connection, index: int, recordings: Iterable[Collection[str]]) -> None:
    """Take back the words of some recordings, and forget those that no other has."""
    counts = Counter(chain.from_iterable(recordings))
    insert_rows(connection, vocabulary, [(index, word, 0, -count) for word, count in counts.items()], "recordings")
    gone = [word for (word,) in rows_among(connection, f"SELECT word {_AMONG} AND recordings <= 0", index, [*counts])]
    delete_rows(connection, vocabulary, [(index, word) for word in gone])
    delete_rows(connection, aliases, _alias_rows(index, gone))


def _alias_rows(index: int, words: Iterable[str]) -> list[tuple[int, str, str]]:
    return [(index, alias, word) for word in words for alias in aliases_of(word)]


class Vocabulary:
    """An index's words, as of its newest sequence."""

    def __init__(self, connection: Connection, cache: Cache, index: int, sequence: int) -> None:
        self._connection, self._cache, self._index, self._sequence = connection, cache, index, sequence
        self._found_by: dict[str, set[str]] = defaultdict(set)
        self._asked = set[str]()

    def look_up(self, spellings: Iterable[str]) -> None:
        """Read at once what `found_by` will be asked."""
        self._asked.update(new := sorted(set(spellings) - self._asked))
        for spelling, word in rows_among(self._connection, _FOUND_BY, self._index, new):
            self._found_by[spelling].add(word)

    def found_by(self, spelling: str) -> set[str]:
        """The word that is spelled so, and those that have it as an alias."""
        if spelling not in self._asked:
            self.look_up([spelling])
        return self._found_by[spelling]

    def beginning(self, prefix: str) -> list[str]:
        """The words that begin so."""
        bounds = {"index": self._index, "low": prefix, "high": prefix + "\U0010ffff"}
        if len(words := list(self._connection.scalars(_BETWEEN, bounds))) > MAX_PREFIX_WORDS:
            raise TooLarge(f"more than {MAX_PREFIX_WORDS} words begin with {quoted(prefix)}; add a letter")
        return words

    def near(self, word: str) -> dict[str, int]:
        """The words that are a few edits away, with how many: one from 4 letters on, two from 7 and three from 10."""
        if not (edits := min((len(word) - 1) // 3, 3)):
            return {}
        by_length, found = self._by_length(), set[tuple[int, str]]()
        for length in range(len(word) - edits, len(word) + edits + 1):
            matches = process.extract(
                word, by_length.get(length, ()), scorer=OSA.distance, score_cutoff=edits, limit=None
            )
            found.update((int(distance), text) for text, distance, _ in matches)
        return {text: distance for distance, text in sorted(found)[:MOST_NEAR_WORDS]}

    def _by_length(self) -> dict[int, list[str]]:
        """All words, of which only the new are read. Some may since have been deleted, and have no postings."""
        newest, words = self._cache.get(("words", self._index)) or (-1, dict[int, list[str]]())
        if newest < self._sequence:
            gained = defaultdict[int, list[str]](list)
            for word in self._connection.scalars(_SINCE, {"index": self._index, "sequence": newest}):
                gained[len(word)].append(word)
            words = words | {length: words.get(length, []) + more for length, more in gained.items()}
            size = _WORD_BYTES * sum(map(len, words.values()))
            self._cache.keep(("words", self._index), (self._sequence, words), size)
        return words
