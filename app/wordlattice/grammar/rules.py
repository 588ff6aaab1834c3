"""A grammar's rules, whichever format they were written in."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_GRAMMAR_ARCS, MAX_GRAMMAR_BYTES, MAX_GRAMMAR_NESTING
from wordlattice.core.text import quoted
from wordlattice.fst.fst import GARBAGE


class Reference(NamedTuple):
    """A use of another rule."""

    name: str


class Series(NamedTuple):
    """Parts that follow each other."""

    parts: list["Expansion"]


class Alternatives(NamedTuple):
    """One of several options, each with a weight."""

    options: list["Expansion"]
    weights: list[float]


class Repeat(NamedTuple):
    """A part that comes from `min_count` to `max_count` times; None is no limit."""

    body: "Expansion"
    min_count: int
    max_count: int | None
    prob: float = 0.5  # of one more, where there may be one more


Expansion = str | Reference | Series | Alternatives | Repeat
"""A string is one or more words, with white space between them."""

NULL, VOID = Series([]), Alternatives([], [])
SPECIAL_RULES: dict[str, Expansion] = {"NULL": NULL, "VOID": VOID, "GARBAGE": Repeat(GARBAGE, 0, None)}

_NUMBER = re.compile(r"(\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?[fF]?")
_COUNTS = re.compile(r"(\d{1,9})\s*(?:(-)\s*(\d{1,9})?)?")
_NEARLY_SURE = 1 - 1e-6  # a repeat's probability never changes which sentences are accepted


class Rules:
    """A grammar's rules by name, and which of them may start a sentence."""

    def __init__(self) -> None:
        self.bodies: dict[str, Expansion] = {}
        self.public: list[str] = []
        self.root: str | None = None
        self.places: dict[str, str] = {}  # where an undefined rule is first used, as "line 3: ", for its message

    def define(self, name: str, body: Expansion, public: bool) -> None:
        """Add a rule, whose name must be new."""
        if name in SPECIAL_RULES:
            raise InvalidInput(f"{name} is a special rule, and can't be defined")
        if name in self.bodies:
            raise InvalidInput(f"the rule {quoted(name)} is defined twice")
        self.bodies[name] = body
        if public:
            self.public.append(name)

    def start(self) -> Expansion:
        """The root rule, or with none any public rule."""
        if self.root is None and not self.public:
            raise InvalidInput("the grammar has no rule to start from: it has neither a root nor a public rule")
        return any_of(map(Reference, self.public if self.root is None else [self.root]))


def phrase_rules(phrases: Sequence[str]) -> Rules:
    """Any one of the phrases, all equally likely. Blank ones are left out."""
    if len(phrases) + sum(map(len, phrases)) > MAX_GRAMMAR_BYTES:
        raise TooLarge(f"the phrases may have at most {MAX_GRAMMAR_BYTES} characters in all")
    if not any(map(str.strip, phrases)):
        raise InvalidInput("every phrase is blank")
    rules = Rules()
    rules.define("phrases", any_of(phrase for phrase in dict.fromkeys(phrases) if phrase.strip()), public=True)
    return rules


def any_of(expansions: Iterable[Expansion]) -> Alternatives:
    """One of the expansions, all equally likely."""
    options = list(expansions)
    return Alternatives(options, [1.0] * len(options))


def series(parts: list[Expansion]) -> Expansion:
    """The parts in a row."""
    return parts[0] if len(parts) == 1 else Series(parts)


def parse_weight(text: str) -> float:
    """Parse a weight or a probability."""
    if not _NUMBER.fullmatch(text := text.strip()) or (weight := float(text.rstrip("fF"))) == math.inf:
        raise InvalidInput(f"a weight or probability is a number from 0, such as 2 or 0.5, and not {quoted(text)}")
    return weight


def parse_repeat(body: Expansion, counts: str, probability: str | None) -> Repeat:
    """Parse a repeat in SRGS's form: `2`, `2-5` or `2-`."""
    if not (match := _COUNTS.fullmatch(counts.strip())):
        raise InvalidInput(f"a repeat is written as 2, 2-5 or 2-, and not {quoted(counts)}")
    min_count = int(match[1])
    max_count = int(match[3]) if match[3] else None if match[2] else min_count
    if max_count is not None and max_count < min_count:
        raise InvalidInput(f"the repeat {quoted(counts)} counts down")
    prob = 0.5 if probability is None else parse_weight(probability)
    if prob > 1:
        raise InvalidInput(f"a repeat's probability is from 0 to 1, and not {quoted(probability)}")
    return Repeat(body, min_count, max_count, min(max(prob, 1 - _NEARLY_SURE), _NEARLY_SURE))


def check_depth(depth: int) -> None:
    """Refuse a rule that nests too deeply."""
    if depth > MAX_GRAMMAR_NESTING:
        raise TooLarge(f"a rule may nest groups and repeats at most {MAX_GRAMMAR_NESTING} deep")


def check_size(parts: int) -> int:
    """Refuse a grammar with too many parts, or else return their number."""
    if parts > MAX_GRAMMAR_ARCS:
        raise TooLarge(f"with its repeats and rule references written out, it has over {MAX_GRAMMAR_ARCS} parts")
    return parts


def external(address: str) -> InvalidInput:
    """The error for a reference to another grammar."""
    return InvalidInput(f"{quoted(address)} is another grammar, which is never fetched; copy its rules into this one")


def check_srgs_mode(mode: str, language: str | None, how_to_declare: str) -> None:
    """Refuse an SRGS grammar that isn't for speech, or names no language."""
    if mode == "dtmf":
        raise InvalidInput("its mode is dtmf, so it describes key presses and not speech")
    if mode != "voice":
        raise InvalidInput(f"the mode is voice or dtmf, and not {quoted(mode)}")
    if not language:
        raise InvalidInput(f"SRGS requires a speech grammar to name its language; add {how_to_declare}")
