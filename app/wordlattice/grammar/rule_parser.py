"""The notation of rules that SRGS's ABNF form and JSGF share. They differ in their tokens and declarations."""

import re
from abc import ABC, abstractmethod

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted, split_lines
from wordlattice.grammar.rules import (
    NULL,
    Alternatives,
    Expansion,
    Reference,
    Repeat,
    Rules,
    check_depth,
    check_size,
    parse_weight,
    series,
)

SKIPPED = r"(?:\s++|//[^\r\n]*+|/\*.*?\*/)*+"
"""White space and comments, which may come before any token."""
_CLOSERS = {"(": ")", "[": "]"}
_PARTS = frozenset(("word", "quoted", "rule", "tag", "(", "["))
_UNCLOSED = {"/*": "comment", '"': "quotation", "{": "tag"}


class Parser(ABC):
    """A recursive-descent parser of rules.

    Reads one token ahead. A token's kind is the name of its group in the pattern, or else the mark itself.
    """

    def __init__(self, pattern: re.Pattern[str], text: str, start: int) -> None:
        self.rules = Rules()
        self._pattern, self._text, self._end = pattern, text, start
        self._at, self.kind, self.value = start, "", ""
        self._parts, self._first_uses = 0, dict[str, int]()

    def parse(self) -> Rules:
        """Parse the whole text. An error names its line."""
        try:
            self.advance()
            self.declarations()
            while self.kind != "end":
                self._rule()
        except InvalidInput as error:
            raise type(error)(f"{self._place(self._at)}{error}") from None
        for name in [name for name in self._first_uses if name not in self.rules.bodies][:1]:
            self.rules.places[name] = self._place(self._first_uses[name])
        return self.rules

    def _place(self, at: int) -> str:
        return f"line {len(split_lines(self._text[:at]))}: "

    @abstractmethod
    def declarations(self) -> None:
        """Read all that comes before the first rule."""

    @abstractmethod
    def reference(self, name: str) -> Expansion:
        """What a reference to the rule of this name stands for."""

    @abstractmethod
    def quoted(self, text: str) -> str:
        """The words of a quoted token."""

    @abstractmethod
    def repeat(self, body: Expansion, operator: str) -> Repeat:
        """Apply a repeat operator to the part before it."""

    def advance(self) -> str:
        """Move on to the next token, and return the value of the one that is left behind."""
        match, value = self._pattern.match(self._text, self._end), self.value
        assert match is not None and match.lastgroup is not None
        kind = match.lastgroup
        self._at, self._end, self.value = match.start(kind), match.end(), match[kind]
        self.kind = self.value if kind == "mark" else kind
        return value

    def take(self, kind: str, wanted: str = "") -> str:
        """Pass a token that must be of this kind, and return its value."""
        if self.kind != kind:
            raise self.unexpected(wanted or f"`{kind}`")
        return self.advance()

    def take_after(self, pattern: str, wanted: str) -> str:
        """Pass this token and what follows it, which has a syntax of its own. Returns the latter."""
        if not (match := re.compile(f"{SKIPPED}({pattern})", re.DOTALL).match(self._text, self._end)):
            raise InvalidInput(f"expected {wanted}")
        self._end = match.end()
        self.advance()
        return match[1]

    def keyword(self, word: str) -> bool:
        """Pass the word, if it comes next."""
        return self.kind == "word" and self.value == word and bool(self.advance())

    def unexpected(self, wanted: str) -> InvalidInput:
        """The error for the token at hand."""
        if self.kind in _UNCLOSED:
            return InvalidInput(f"a {_UNCLOSED[self.kind]} is never closed")
        return InvalidInput(f"expected {wanted}, got {'the end' if self.kind == 'end' else quoted(self.value)}")

    def _rule(self) -> None:
        public = self.keyword("public")
        if not public:
            self.keyword("private")
        name = self.take("rule", "a rule's name")
        self.take("=")
        self.rules.define(name, self._choice(0), public)
        self.take(";")

    def _choice(self, depth: int) -> Expansion:
        options, weights = [], []
        while True:
            weights.append(parse_weight(self.advance()) if self.kind == "weight" else 1.0)
            parts = []
            while (part := self._part(depth)) is not None:
                parts.append(part)
            if not parts:
                raise self.unexpected("a word, a rule's name or a group")
            options.append(series(parts))
            if self.kind != "|":
                return options[0] if len(options) == 1 and weights[0] else Alternatives(options, weights)
            self.advance()

    def _part(self, depth: int) -> Expansion | None:
        part: Expansion
        self._parts = check_size(self._parts + (self.kind in _PARTS))
        if self.kind == "word":
            part = self.advance()
        elif self.kind == "quoted":
            part = self.quoted(self.advance())
        elif self.kind == "rule":
            at, part = self._at, self.reference(self.advance())
            if isinstance(part, Reference):
                self._first_uses.setdefault(part.name, at)
        elif self.kind == "tag":  # its meaning is the application's business
            part = NULL
            self.advance()
        elif self.kind in _CLOSERS:
            check_depth(depth + 1)
            closer = _CLOSERS[self.advance()]
            part = NULL if self.kind == closer else self._choice(depth + 1)
            self.take(closer)
            part = Repeat(part, 0, 1) if closer == "]" else part
        else:
            return None
        while self.kind == "language":
            self.advance()
        if self.kind == "repeat":
            part = self.repeat(part, self.value)
            self.advance()
        return part
