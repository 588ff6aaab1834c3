"""The units that score columns stand for, and how they mark words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import orjson

from wordlattice.core.arrays import Bytes, Flags, Ints, readonly, records
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_SEPARATORS, MAX_UNIT_LENGTH, MAX_UNITS
from wordlattice.core.text import decode_text, quoted, split_lines
from wordlattice.units.transitions import TRANSITION, Phonetics

_MOST_FILE_BYTES = 8 << 20
SILENT, LETTER, SEPARATOR, INITIAL = range(4)
"""A unit's role. An INITIAL unit is a word piece that can only begin a word."""
WordLabels = Literal["end", "start"]
_BLANKS = ("<blank>", "<blk>", "<ctc>", "<ctc_blank>", "<b>", "<pad>", "[pad]", "")
_SEPARATORS = (" ", "<space>", "<sp>", "|")
_PIECE_MARK = "\N{LOWER ONE EIGHTH BLOCK}"
_SPECIAL = re.compile(r"<.+>|\[.+\]")
SKIPPED = "<skipped>"
"""The name of the unit that reads speech which the transcript lacks."""


@dataclass(frozen=True)
class Units:
    """A model's output units, and how they mark words.

    Words are marked by separators or word pieces; with neither, by where the graph's output labels sit. `names` are
    those of the score columns. A unit is a column, except with `phonetics`, where it is a transition.
    """

    names: tuple[str, ...]
    blank: int | None = None
    separators: tuple[int, ...] = ()
    word_start: str | None = None
    silence: tuple[int, ...] = ()
    word_labels: WordLabels | None = None
    phonetics: Phonetics | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if len(self.names) > MAX_UNITS or max(map(len, self.names), default=0) > MAX_UNIT_LENGTH:
            raise TooLarge(f"the limit is {MAX_UNITS} units, with names of up to {MAX_UNIT_LENGTH} characters")
        if any(mark in name for name in self.names for mark in "\0\1\n\r"):
            raise InvalidInput("a unit's name holds a line break or a control character")
        if self.blank in self.separators:
            raise InvalidInput("the blank can't be a word separator too")
        if self.word_start and not any(name.startswith(self.word_start) for name in self.names):
            raise InvalidInput(f"no unit begins with the word_start mark {quoted(self.word_start)}")

    @property
    def topology(self) -> Literal["ctc", "hmm"]:
        """How units are spread over frames: as spikes among blanks, or as HMM states with self-loops."""
        return "hmm" if self.blank is None else "ctc"

    @lazy
    def roles(self) -> Bytes:
        """[unit] SILENT, LETTER, SEPARATOR or INITIAL."""
        roles = np.full(len(self.names), LETTER, np.uint8)
        for column, name in enumerate(self.names):
            if self.word_start and name.startswith(self.word_start):
                roles[column] = SEPARATOR if name == self.word_start else INITIAL
        roles[list(self.silence)] = SILENT
        roles[list(self.separators)] = SEPARATOR
        if self.blank is not None:
            roles[self.blank] = SILENT
        return readonly(roles)

    @lazy
    def spellings(self) -> tuple[str, ...]:
        """What each unit adds to a word's spelling."""
        return tuple(
            name.removeprefix(self.word_start or "") if role in (LETTER, INITIAL) else ""
            for name, role in zip(self.names, self.roles.tolist(), strict=True)
        )

    @lazy
    def letters(self) -> Ints:
        """The spellings as code points, a row for each unit, padded with 0."""
        return readonly(np.array(self.spellings, str).view(np.int32).reshape(len(self.names), -1))

    @lazy
    def alphabet(self) -> frozenset[str]:
        """Every character that the units can spell."""
        return frozenset("".join(self.spellings))

    def labelled(self, runs: Sequence[tuple[int, int, int]]) -> list[tuple[str, int, int]]:
        """Runs of (unit, start frame, end frame) as a user sees them: by name, with transitions joined into phones."""
        if self.phonetics:
            return [(self.phonetics.phones[phone], start, end) for phone, start, end in self.phonetics.phone_runs(runs)]
        return [(self.names[unit], start, end) for unit, start, end in runs]

    def spell(self, word: str) -> str | None:
        """The word in whichever letter case the units have; None if they lack one of its characters."""
        for spelling in (word, word.upper(), word.lower()):
            if self.alphabet.issuperset(spelling):
                return spelling
        return None


def column_of(names: Sequence[str], name: str, purpose: str) -> int:
    """Find the column of a unit that a setting names."""
    if name not in names:
        raise InvalidInput(f"{purpose} {quoted(name)} is not among the {len(names)} units")
    return names.index(name)


def spelling_units(
    names: Sequence[str], blank: str | None, separators: Sequence[str] = (), word_start: str | None = None
) -> Units:
    """CTC units that spell words. A blank, separator or piece mark that isn't named is known by its usual names.

    Markers such as `<s>` and `[UNK]` spell nothing.
    """
    if len(separators) > MAX_SEPARATORS:
        raise TooLarge(f"the limit is {MAX_SEPARATORS} separators")
    if blank is None:
        folded = {name.lower(): name for name in names}
        blank = next((folded[name] for name in _BLANKS if name in folded), None)
        if blank is None:
            raise InvalidInput("no unit has a usual name for the CTC blank; set `blank` to its name or column number")
    if not separators and not word_start:
        if any(name.startswith(_PIECE_MARK) for name in names):
            word_start = _PIECE_MARK
        else:
            separators = [name for name in _SEPARATORS if name in names and name != blank][:1]
    blank_column = column_of(names, blank, "the blank")
    gaps = tuple(dict.fromkeys(column_of(names, name, "the separator") for name in separators))
    markers = (column for column, name in enumerate(names) if not name or _SPECIAL.fullmatch(name))
    silence = tuple(column for column in markers if column != blank_column and column not in gaps)
    return Units(tuple(names), blank_column, gaps, word_start, silence)


def parse_unit_names(data: bytes) -> list[str]:
    """Unit names in column order, from one name a line, `name number` lines, or a JSON list or `vocab.json`."""
    if len(data) > _MOST_FILE_BYTES:
        raise TooLarge(f"a file of units is limited to {_MOST_FILE_BYTES} bytes")
    text = decode_text(data)
    if re.match(r'\s*[\[{]\s*"[^\n]*"\s*[,:\]]', text):
        return _names_from_json(text)
    lines = [line for line in split_lines(text) if line]
    rows = [line.split() for line in lines if line.strip(" \t")]
    if rows and all(len(row) == 2 and row[1].isdecimal() and len(row[1]) < 10 for row in rows):
        return _names_by_number([(name, int(number)) for name, number in rows])
    names = [line.strip(" \t") or " " for line in lines if line.strip(" \t") or line == " "]  # one space is a unit
    if len(names) == 1:
        names = list(lines[0])
    if not names:
        raise InvalidInput("it names no units")
    return names


def _names_from_json(text: str) -> list[str]:
    try:
        value = orjson.loads(text)
    except ValueError as error:
        raise InvalidInput(f"it begins like JSON but isn't ({error})") from None
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return value
    if isinstance(value, dict) and all(isinstance(number, int) for number in value.values()):
        return _names_by_number(list(value.items()))
    raise InvalidInput("units in JSON are a list of names, or an object that gives each name its column")


def _names_by_number(pairs: list[tuple[str, int]]) -> list[str]:
    pairs.sort(key=lambda entry: entry[1])
    if pairs[0][0] == "<eps>":  # a graph's token table: label k reads column k-1, and #0, #1... are not units
        pairs = [(name, number - 1) for name, number in pairs[1:] if not re.fullmatch(r"#\d+", name)]
    for column, (name, number) in enumerate(pairs):
        if number != column:
            raise InvalidInput(f"unit numbers must count up without gaps, but {quoted(name)} breaks the order")
    return [name for name, _ in pairs]


def in_words(units: Units) -> Flags:
    """[unit] Whether it is speech, and not silence, a blank or a separator."""
    phonetics = units.phonetics
    roles = phonetics.roles[phonetics.transitions["phone"]] if phonetics else units.roles
    return (roles == LETTER) | (roles == INITIAL)


def with_filler(units: Units) -> Units:
    """Add one more unit, which reads one more column and belongs to no word."""
    names, column, phonetics = (*units.names, SKIPPED), len(units.names), units.phonetics
    if phonetics:
        phone, old = max(phonetics.phones) + 1, phonetics.transitions
        transitions = readonly(np.append(old, records(TRANSITION, column, phone, old["state"].max() + 1, True, True)))
        roles = readonly(np.append(phonetics.roles[:phone], np.uint8(SEPARATOR)))
        phones = {**phonetics.phones, phone: SKIPPED}
        return replace(
            units, names=names, phonetics=replace(phonetics, transitions=transitions, phones=phones, roles=roles)
        )
    if units.word_labels:
        return replace(units, names=names, silence=(*units.silence, column))
    return replace(units, names=names, separators=(*units.separators, column))
