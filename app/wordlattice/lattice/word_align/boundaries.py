"""Marks where words begin and end in a token lattice.

Whether a letter is its word's last shows only later, so the lattice is multiplied with a small automaton that guesses.
Each path has exactly one run through it that reaches the end; the wrong guesses are dead ends.
"""

from typing import TypeAlias

import numpy as np

from wordlattice.core.arrays import Bytes, Flags, Records, readonly
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.lattice.state_lattice import Steps
from wordlattice.lattice.written import orthography
from wordlattice.units.transitions import TRANSITION, Transitions, after_transition
from wordlattice.units.units import INITIAL, LETTER, SEPARATOR, SILENT, Units

MARK = np.dtype([("source", "i4"), ("target", "i4"), ("step", "i4"), ("cut", "?"), ("in_word", "?")], align=True)
"""A step between two points, a point being a token and a phase. `cut` says that it begins a word or a silence."""
Marks: TypeAlias = Records
END_POINT = 1
"""The point where every path ends. Point 0 starts them."""
_POINT = np.dtype([("phase", "i4"), ("held", "i4"), ("sibling", "i4")], align=True)
_BY_UNITS, _LABEL_STARTS, _LABEL_ENDS = range(3)
_NO_UNIT = -1
_PUNCTUATION = 255  # the role of a unit that is silent after a word, and otherwise a letter
_DEAD = -1
_FRESH = 0  # no frame since the last cut
_GAP = 1  # between words
_TAIL = 2  # silent after a word, guessing that the word is over
_WORD = 3
_PAUSE = 4  # silent, guessing that the word goes on
_DONE = 5  # just after a label or a unit that ends its word
_NO_TRANSITIONS = readonly(np.empty(0, TRANSITION))


def mark_words(steps: Steps, units: Units) -> Marks | None:
    """Find the word boundaries in a state-level lattice, as Kaldi's `WordAlignLattice` does by `word_boundary.int`.

    The marks, in the order of their steps; None if the automaton multiplies the lattice beyond reason.
    """
    style = {None: _BY_UNITS, "start": _LABEL_STARTS, "end": _LABEL_ENDS}[units.word_labels]
    marks = np.empty(8 * len(steps) + 4096, MARK)
    phonetics = units.phonetics
    roles, transitions = (phonetics.roles, phonetics.transitions) if phonetics else (units.roles, _NO_TRANSITIONS)
    if writing := orthography(units):
        roles = readonly(np.where(writing.trails & (roles == LETTER), _PUNCTUATION, roles), np.uint8)
    count = _mark(steps, roles, units.closes, transitions, style, units.topology == "ctc", marks)
    return marks[:count] if count >= 0 else None


@inner
def _after_unit(phase: int, role: int, guess_end: bool) -> tuple[int, bool]:
    """The next phase, and whether the step is a cut, when separators or initial units bound the words."""
    if role == _PUNCTUATION:
        role = LETTER if phase in (_FRESH, _GAP) else SILENT
    if guess_end:
        return (_TAIL if phase == _WORD and role == SILENT else _DEAD), True
    if role == _NO_UNIT:
        return phase, False
    if phase == _DONE:
        return (_WORD if role in (LETTER, INITIAL) else _GAP), True
    if role == SILENT:
        return (_PAUSE if phase == _WORD else _GAP if phase == _FRESH else phase), False
    if role == LETTER:
        return (_DEAD if phase == _TAIL else _WORD), phase == _GAP
    if phase == _PAUSE:
        return _DEAD, False
    return (_GAP, phase == _WORD) if role == SEPARATOR else (_WORD, phase != _FRESH)


@inner
def _after_end_label(phase: int, role: int, labelled: bool, lingers: bool) -> tuple[int, bool]:
    """The same when a label ends its word. `lingers` is for a CTC unit that goes on past the label."""
    if labelled:
        return _DONE, phase in (_GAP, _DONE)
    if phase == _DONE and lingers:
        return _DONE, False
    if role == _NO_UNIT:
        return (_FRESH if phase == _DONE else phase), phase == _DONE
    if role in (SILENT, SEPARATOR):
        return (_WORD if phase == _WORD else _GAP), phase == _DONE
    return _WORD, phase in (_GAP, _DONE)


@inner
def _phone_role(
    step: np.record, roles: Bytes, transitions: Transitions, phase: int, held: int, labelled: bool
) -> tuple[int, int]:
    """A transition's role, and its place in its phone. A phone has its role on its first frame only."""
    if step.unit < 0:
        return (INITIAL if labelled and phase == _WORD else _NO_UNIT), held
    role = i64(roles[transitions[step.unit].phone])
    place, begins = after_transition(held, transitions[step.unit])
    return (INITIAL if labelled and role != SEPARATOR else role if begins else _NO_UNIT), place


@kernel
def _mark(
    steps: Steps, roles: Bytes, closes: Flags, transitions: Transitions, style: int, ctc: bool, marks: Marks
) -> int:
    """Multiply `steps` with the guessing automaton, into `marks`. Returns their number, or -1 if they don't fit.

    `roles` is for each unit, or with `transitions` for each phone. `closes` marks the units that end a word.
    """
    end = steps[-1].target
    newest = np.full(end + 1, -1, np.int32)  # each token's points are a linked list
    points = np.empty(len(marks) + 2, _POINT)
    points[0].phase, points[0].held, points[0].sibling, newest[0] = _FRESH, -1, -1, 0
    point_count, count = 2, 0
    for number in range(len(steps)):
        step = steps[number]
        source = newest[step.source]
        while source >= 0:
            phase, held = points[source].phase, points[source].held
            repeat = step.unit < 0 or (step.unit == held and step.output >= 0)
            labelled = style == _LABEL_STARTS and step.output > 0
            closing = style == _BY_UNITS and not len(transitions) and step.unit >= 0 and closes[step.unit]
            if len(transitions):
                role, held = _phone_role(step, roles, transitions, phase, held, labelled)
            else:
                role = i64(roles[step.unit]) if step.unit >= 0 else _NO_UNIT
                if step.unit >= 0:  # a repeated unit matters only where it could be taken for a new word
                    matters = role == INITIAL or closing or (style == _LABEL_ENDS and ctc and role != SILENT)
                    held = step.unit if matters else -1
                role = INITIAL if labelled else LETTER if role == INITIAL and repeat else role
            for guess_end in (False, True):
                if step.target == end:
                    onward, cut = (_DEAD if guess_end or phase == _PAUSE else phase), False
                elif style != _LABEL_ENDS:
                    onward, cut = _after_unit(phase, _NO_UNIT if closing and repeat else role, guess_end)
                    onward = _DONE if closing and onward == _WORD else onward
                elif guess_end:
                    break
                else:
                    onward, cut = _after_end_label(phase, role, step.output > 0, ctc and repeat)
                if onward == _DEAD:
                    continue
                if count == len(marks):
                    return -1
                target = END_POINT if step.target == end else newest[step.target]
                while target > END_POINT and (points[target].phase != onward or points[target].held != held):
                    target = points[target].sibling
                if target < 0:
                    target, point_count = point_count, point_count + 1
                    points[target].phase, points[target].held = onward, held
                    points[target].sibling, newest[step.target] = newest[step.target], target
                mark = marks[count]
                mark.source, mark.target, mark.step, mark.cut, mark.in_word = (
                    source,
                    target,
                    number,
                    cut,
                    onward >= _WORD,
                )
                count += 1
            source = points[source].sibling
    return count
