"""The query language: words, "phrases", prefix*, near~, AND, OR, NOT or -, and brackets."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wordlattice.core.errors import InvalidInput, Notice, TooLarge
from wordlattice.core.text import quoted
from wordlattice.kws.terms import folded

MAX_QUERY_LENGTH, MAX_QUERY_WORDS, MAX_PHRASE_WORDS, MAX_NESTING = 2000, 100, 20, 20
_QUOTES = re.compile("[\u201c\u201d\u201e\u00ab\u00bb]")
_TOKEN = re.compile(r'"[^"]*"~?|[()"]|-(?=[\w"($\u20ac\xa3])|[^\s()"]+')
_MEANT = {"or": "OR", "|": "OR", "||": "OR", "and": "AND", "&&": "AND", "not": "NOT"}
Choices = dict[str, float]
"""The words of an index that may stand in one position of a phrase, with their weights."""
Form = list[Choices]
"""One way in which a phrase may have been written down."""


class QueryWord(NamedTuple):
    """One word of a query, and how it is to be matched."""

    written: str
    text: str  # folded
    match: Literal["exact", "prefix", "near"] = "exact"


@dataclass(eq=False)
class Phrase:
    """One word or several. Its `forms` are set against an index."""

    words: list[QueryWord]
    forms: list[Form] = field(default_factory=list)


@dataclass(eq=False)
class Group:
    """Parts of a query under one operator."""

    operator: Literal["AND", "OR", "NOT"]
    parts: list["Query"]


Query = Phrase | Group


def parse_query(text: str, *, near: bool = False) -> Query:
    """Parse a query.

    Parts side by side are joined by AND, which binds more tightly than OR. `near` puts ~ on every plain word.
    """
    if len(text) > MAX_QUERY_LENGTH or len(text.split()) > MAX_QUERY_WORDS:
        raise TooLarge(f"a query may have {MAX_QUERY_LENGTH} characters and {MAX_QUERY_WORDS} words")
    tokens = deque(_tokens(text))

    def either(depth: int) -> Query:
        parts = [both(depth)]
        while tokens and tokens[0] == "OR":
            tokens.popleft()
            parts.append(both(depth))
        return Group("OR", parts) if len(parts) > 1 else parts[0]

    def both(depth: int) -> Query:
        parts = [single(depth)]
        while tokens and tokens[0] not in ("OR", ")"):
            if tokens[0] == "AND":
                tokens.popleft()
            parts.append(single(depth))
        return Group("AND", parts) if len(parts) > 1 else parts[0]

    def single(depth: int) -> Query:
        token = tokens.popleft() if tokens else None
        if depth > MAX_NESTING:
            raise TooLarge(f"a query may be nested {MAX_NESTING} deep")
        if token in (None, "AND", "OR", ")"):
            place = f"before {token}" if token else "at its end"
            raise InvalidInput(
                f"the query needs a word {place}; AND, OR and NOT in capitals are operators unless quoted"
            )
        if token in ("NOT", "-"):
            return Group("NOT", [single(depth + 1)])
        if token != "(":
            return _phrase(str(token), near)
        inside = either(depth + 1)
        if not tokens:
            raise InvalidInput("the query has a ( that is never closed")
        tokens.popleft()
        return inside

    query = either(0)
    if tokens:
        raise InvalidInput("the query has a ) that closes nothing")
    if not is_positive(query):
        raise InvalidInput('NOT and - can only narrow a search, as in `cat -dog`; a negative number goes in "quotes"')
    return query


def syntax_notices(text: str) -> list[Notice]:
    """Warn of words that stand between others, and look like operators."""
    tokens = _tokens(text)[1:-1]
    return [
        Notice("query_syntax", f'`{token}` was sought as a word; the operator is {meant}, and "{token}" is the word')
        for token in dict.fromkeys(tokens)
        if (meant := _MEANT.get(token.lower(), token)) != token
    ]


def is_positive(query: Query) -> bool:
    """Whether a recording can match only by having some word."""
    if isinstance(query, Phrase):
        return True
    return query.operator != "NOT" and (all if query.operator == "OR" else any)(map(is_positive, query.parts))


def phrases_of(query: Query) -> Iterator[Phrase]:
    """Every phrase of a query."""
    if isinstance(query, Phrase):
        yield query
    else:
        for part in query.parts:
            yield from phrases_of(part)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_QUOTES.sub('"', text))


def _phrase(token: str, near: bool) -> Phrase:
    if token == '"':
        raise InvalidInput('the query has a " that is never closed')
    written = token.removesuffix("~").strip('"').split() if token.startswith('"') else [token]
    if not written:
        raise InvalidInput("the query has an empty phrase")
    if len(written) > MAX_PHRASE_WORDS:
        raise TooLarge(f"a phrase may have {MAX_PHRASE_WORDS} words")
    return Phrase([_word(word, near or token.endswith('"~')) for word in written])


def _word(written: str, near: bool) -> QueryWord:
    stem = written.rstrip("*~")
    if not stem or "*" in stem:
        raise InvalidInput(f"* and ~ go at the end of a word, and not as in {quoted(written)}")
    return QueryWord(stem, folded(stem), "prefix" if "*" in written else "near" if near or stem != written else "exact")
