"""The units that score columns stand for, and how they mark words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from wordlattice.core.arrays import Bytes, Flags, Ints, readonly, records
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import MAX_SEPARATORS, MAX_UNIT_LENGTH, MAX_UNITS
from wordlattice.core.text import quoted
from wordlattice.units import alphabets
from wordlattice.units.blank import column_of, with_blank
from wordlattice.units.transitions import TRANSITION, Phonetics

SILENT, LETTER, SEPARATOR, INITIAL = range(4)
"""A unit's role. An INITIAL unit can only begin a word."""
WordLabels = Literal["end", "start"]
_SEPARATORS = (" ", "<space>", "<sp>", "|")
_UNKNOWNS = ("<unk>", "[unk]")
_PIECE_MARK = "\N{LOWER ONE EIGHTH BLOCK}"
_SPECIAL = re.compile(r"<.+>|\[.+\]")
SKIPPED = "<skipped>"
"""The name of the unit that reads speech which the transcript lacks."""


@dataclass(frozen=True)
class Units:
    """A model's output units, and how they mark words.

    Words are marked by separators, by word pieces or by their script; or by where the graph's output labels sit.
    `names` are those of the score columns. A unit is a column, except with `phonetics`, where it is a transition.
    """

    names: tuple[str, ...]
    blank: int | None = None
    separators: tuple[int, ...] = ()
    word_start: str | None = None  # the prefix of a word's first piece
    silence: tuple[int, ...] = ()
    word_labels: WordLabels | None = None
    phonetics: Phonetics | None = field(default=None, repr=False)
    word_end: str | None = None  # the suffix of a word's last piece
    word_join: str | None = None  # the prefix of every piece but a word's first, or the suffix of all but its last
    unspaced: bool = False  # whether some units are of a script with no spaces, whose words need no separator

    def __post_init__(self) -> None:
        if len(self.names) > MAX_UNITS or max(map(len, self.names), default=0) > MAX_UNIT_LENGTH:
            raise TooLarge(f"the limit is {MAX_UNITS} units, with names of up to {MAX_UNIT_LENGTH} characters")
        if re.search("[\0\1\n\r]", "".join(self.names)):
            raise InvalidInput("a unit's name holds a line break or a control character")
        if self.blank in self.separators:
            raise InvalidInput("the blank can't be a word separator too")
        if self.word_start and not any(name.startswith(self.word_start) for name in self.names):
            raise InvalidInput(f"no unit begins with the word_start mark {quoted(self.word_start)}")
        for setting, mark in (("word_end", self.word_end), ("word_join", self.word_join)):
            if mark and not any(mark in name for name in self.names):
                raise InvalidInput(f"no unit has the {setting} mark {quoted(mark)}")

    @property
    def topology(self) -> Literal["ctc", "hmm"]:
        """How units are spread over frames: as spikes among blanks, or as HMM states with self-loops."""
        return "hmm" if self.blank is None else "ctc"

    @property
    def words_abut(self) -> bool:
        """Whether a word may follow another with no separator between them."""
        return bool(self.word_start or self.word_end or self.word_join or self.unspaced)

    @property
    def marks_words(self) -> bool:
        """Whether a sequence of units shows where its words end."""
        return bool(self.separators) or self.words_abut

    def for_lexicon(self) -> "Units":
        """The units for a graph that knows words. In a script without spaces, its labels say where those end."""
        return replace(self, word_labels="end") if self.unspaced else self

    @lazy
    def _parts(self) -> tuple[Bytes, tuple[str, ...], Flags]:
        """Each unit's role and spelling, and whether it must end a word."""
        fixed = dict.fromkeys(self.silence, SILENT) | dict.fromkeys(self.separators, SEPARATOR)
        fixed |= {} if self.blank is None else {self.blank: SILENT}
        parts = [
            (fixed[unit], "", False) if unit in fixed else self._read(name) for unit, name in enumerate(self.names)
        ]
        roles, spellings = np.array([part[0] for part in parts], np.uint8), tuple(part[1] for part in parts)
        closes = np.array([part[2] for part in parts], np.bool_)
        if self.unspaced and not self.word_labels:  # with no words to go by, each character is one
            first, lead = alphabets.CHINESE_OR_JAPANESE.match, alphabets.HAN_LEAD_BYTE.match
            roles[np.array([bool(first(text) or lead(text)) for text in spellings])] = INITIAL
            may_be_voiced = "\N{COMBINING KATAKANA-HIRAGANA VOICED SOUND MARK}" in "".join(spellings)
            closes |= [bool(first(text[-1:])) and not (may_be_voiced and text[-1] < "\u3100") for text in spellings]
        return readonly(roles), spellings, readonly(closes)

    def _read(self, name: str) -> tuple[int, str, bool]:
        """Take the convention's marks off a name."""
        opens = closes = False
        text = name
        if self.word_start:
            opens, text = name.startswith(self.word_start), name.removeprefix(self.word_start)
        elif self.word_end:
            closes, text = name.endswith(self.word_end), name.removesuffix(self.word_end)
        elif self.word_join:
            text = (name.removeprefix if self._join_leads else name.removesuffix)(self.word_join) or name
            opens, closes = text == name and self._join_leads, text == name and not self._join_leads
        if self.topology == "ctc" and text.lower() in _UNKNOWNS:
            text = alphabets.UNKNOWN
        elif (byte := alphabets.fallback_byte(text)) is not None:
            text = alphabets.spelled_byte(byte) if byte > ord(" ") else ""
        elif self._is_byte_level and alphabets.is_byte_level(text):
            text = alphabets.byte_level_spelling(text)
        if self.word_start:
            text = text.replace(self.word_start, "")
        return (SEPARATOR, "", False) if name and not text else (INITIAL if opens else LETTER, text, closes)

    @lazy
    def _join_leads(self) -> bool:
        mark = self.word_join or ""
        return sum(name.startswith(mark) - name.endswith(mark) for name in self.names) > 0

    @property
    def _is_byte_level(self) -> bool:
        return self.word_start == alphabets.BYTE_LEVEL_SPACE

    @property
    def roles(self) -> Bytes:
        """[unit] SILENT, LETTER, SEPARATOR or INITIAL."""
        return self._parts[0]

    @property
    def spellings(self) -> tuple[str, ...]:
        """What each unit adds to a word's spelling. `text` makes a whole spelling readable."""
        return self._parts[1]

    @property
    def closes(self) -> Flags:
        """[unit] Whether it can only end a word."""
        return self._parts[2]

    @lazy
    def loose(self) -> Flags:
        """[unit] Whether a word of a lexicon may begin or end at it with no separator, as its script has none."""
        scripts = (alphabets.CHINESE_OR_JAPANESE, alphabets.SOUTHEAST_ASIAN, alphabets.HAN_LEAD_BYTE)
        flags = [self.unspaced and any(script.search(text) for script in scripts) for text in self.spellings]
        return readonly(np.array(flags, np.bool_))

    @lazy
    def letters(self) -> Ints:
        """The spellings as code points, a row for each unit, padded with 0."""
        return readonly(np.array(self.spellings, str).view(np.int32).reshape(len(self.names), -1))

    @lazy
    def alphabet(self) -> frozenset[str]:
        """Every character that the units can spell."""
        return frozenset("".join(self.spellings)) - {alphabets.UNKNOWN}

    @lazy
    def pieces(self) -> dict[str, int]:
        """The units that spell, by their spellings with the marks that `marked` puts on a word."""
        start, end = alphabets.WORD_START, alphabets.WORD_END
        rows = enumerate(zip(self.roles.tolist(), self.spellings, self.closes.tolist(), strict=True))
        pieces = {start * (role == INITIAL) + text + end * closes: unit for unit, (role, text, closes) in rows if text}
        for mark, name in ((start, self.word_start), (end, self.word_end)):
            if name and name in self.names:
                pieces[mark] = self.names.index(name)
        return pieces

    def marked(self, spelling: str) -> str:
        """A word's spelling with the marks that its first and last `pieces` carry."""
        opens = bool(self.word_start) or (bool(self.word_join) and self._join_leads)
        closes = bool(self.word_end or self.word_join) and not opens
        return alphabets.WORD_START * opens + spelling + alphabets.WORD_END * closes

    def labelled(self, runs: Sequence[tuple[int, int, int]]) -> list[tuple[str, int, int]]:
        """Runs of (unit, start frame, end frame) as a user sees them: by name, with transitions joined into phones."""
        if self.phonetics:
            return [(self.phonetics.phones[phone], start, end) for phone, start, end in self.phonetics.phone_runs(runs)]
        return [(self.names[unit], start, end) for unit, start, end in runs]

    def spell(self, word: str) -> str | None:
        """The word in the units' letter case and normal form, with bytes where needed; None if they can't spell it."""
        return alphabets.spelling_in(self.alphabet, word)

    def text(self, spelled: str) -> str:
        """What the units spelled, as users read it: bytes decoded, accents composed and an unknown unit by its name."""
        return alphabets.text_of(spelled, self._unknown_name)

    @lazy
    def _unknown_name(self) -> str:
        return next((name for name in self.names if name.lower() in _UNKNOWNS), _UNKNOWNS[0])


def usual_marks(units: Units) -> Units:
    """Find how the units mark words by their names, unless that is stated."""
    if units.marks_words:
        return units
    names = [name for unit, name in enumerate(units.names) if unit != units.blank]
    plain = [name for name in names if not _SPECIAL.fullmatch(name)]
    if any(name.startswith(_PIECE_MARK) for name in plain) and not _mostly_end_with(_PIECE_MARK, plain):
        return replace(units, word_start=_PIECE_MARK)
    space = alphabets.BYTE_LEVEL_SPACE
    if any(name.startswith(space) and name != space for name in plain) and all(map(alphabets.is_byte_level, plain)):
        return replace(units, word_start=space)
    for mark in ("</w>", _PIECE_MARK):
        if _mostly_end_with(mark, plain):
            return replace(units, word_end=mark)
    if _mostly_end_with("@@", plain):
        return replace(units, word_join="@@")
    if any(name.startswith("##") and name.strip("#") for name in plain):
        return replace(units, word_join="##")
    return replace(units, separators=tuple(units.names.index(name) for name in _SEPARATORS if name in names)[:1])


def _mostly_end_with(mark: str, names: Sequence[str]) -> bool:
    return sum(name.endswith(mark) - name.startswith(mark) for name in names) > 0


def spelling_units(
    names: Sequence[str], blank: str | int | None, separators: Sequence[str | int] = (), columns: int | None = None
) -> Units:
    """CTC units that spell words. The blank and the separators go by name or column, or are known by usual names.

    The number of score `columns`, if that is known, shows whether the names include the blank.
    """
    if len(separators) > MAX_SEPARATORS:
        raise TooLarge(f"the limit is {MAX_SEPARATORS} separators")
    names, column = with_blank(names, blank, columns)
    gaps = tuple(dict.fromkeys(column_of(names, name, "the separator") for name in separators))
    return for_spelling(Units(tuple(names), column, gaps))


def for_spelling(units: Units) -> Units:
    """Complete CTC units for spelling: find their marks and their script, and silence markers such as `<s>`."""
    units = usual_marks(replace(units, word_labels=None, unspaced=False))
    markers = (
        unit
        for unit, name in enumerate(units.names)
        if not name
        or (_SPECIAL.fullmatch(name) and name.lower() not in _UNKNOWNS and not alphabets.fallback_byte(name))
    )
    silence = tuple(unit for unit in markers if unit != units.blank and unit not in units.separators)
    text = "".join(units.names)
    unspaced = alphabets.CHINESE_OR_JAPANESE.search(text) or (
        not units.marks_words and alphabets.SOUTHEAST_ASIAN.search(text)
    )
    return replace(units, silence=silence, unspaced=bool(unspaced))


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
