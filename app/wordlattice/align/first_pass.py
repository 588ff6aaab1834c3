"""The first pass of an alignment, which recognises the input without the transcript.

It shows where the transcript's words are, and how well any words could fit.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Bytes, Flags, Floats, Ints, Longs, readonly
from wordlattice.core.errors import Notice
from wordlattice.decoder.beam_search import search
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.jit.compile import kernel
from wordlattice.lattice.word_align.build import word_lattice
from wordlattice.text.scripts import is_unspaced
from wordlattice.units.units import INITIAL, SEPARATOR, Units, in_words

_HARDLY_POSSIBLE = -1e4


class BestPath(NamedTuple):
    """A search's one best path, frame by frame and word by word.

    If no arc can read some frame, the path ends before it.
    """

    unit: Ints  # [frame]
    acoustic_cost: Floats  # [frame]
    graph_cost: Floats  # [frame] with that of the epsilon arcs before it
    words: list[str]
    start: Ints  # [word]
    end: Ints  # [word]
    finished: bool
    notices: tuple[Notice, ...]


def best_path(
    space: SearchSpace, units: Units, options: SearchOptions, blocks: Iterable[Floats], seconds: float
) -> BestPath:
    """Search with no lattice, and return the best path."""
    tokens = search(space, units, replace(options, lattice_beam=0), blocks, seconds)
    lattice, reads = word_lattice(tokens, units, space.vocabulary), np.flatnonzero(tokens.steps["unit"] >= 0)
    spent = np.diff(np.cumsum(tokens.steps["graph"], dtype=np.float64)[reads], prepend=0).astype(np.float32)
    said = np.flatnonzero(lattice.word)
    return BestPath(
        unit=tokens.steps["unit"][reads],
        acoustic_cost=tokens.steps["acoustic"][reads],
        graph_cost=spent,
        words=[lattice.words[word] for word in lattice.word[said].tolist()],
        start=lattice.start_frame[said],
        end=lattice.end_frame[said],
        finished=tokens.finished,
        notices=tokens.notices,
    )


class FirstPass(NamedTuple):
    """What was recognised without the transcript."""

    words: list[str]
    start: Longs  # [word] its first frame
    end: Longs  # [word]
    unit: Ints  # [frame]
    speech: Flags  # [frame]
    fit: Floats  # [frame] the log score of what was heard
    graph_cost_per_frame: (
        Floats  # [frame] what the graph charged for such a frame on average, on the scale of the scores
    )
    by_letter: bool  # whether `words` are single letters
    finished: bool  # whether the last word is whole


def greedy_first_pass(blocks: Iterable[Floats], units: Units) -> FirstPass:
    """Make a first pass by greedy CTC decoding.

    Each frame's likeliest CTC unit. A script without spaces, or units without word marks, give letters.
    """
    unit, fit = map(np.concatenate, zip(*(_likeliest(readonly(block)) for block in blocks), strict=True))
    by_letter = _by_letter(units)
    text, start, end = _spell(unit, units.roles, units.closes, units.letters, by_letter)
    words = text.tobytes().decode("utf-32-le").split("\0")[1:]
    return FirstPass(
        words=words,
        start=start,
        end=end,
        unit=unit,
        speech=in_words(units)[unit],
        fit=fit,
        graph_cost_per_frame=np.zeros_like(fit),
        by_letter=by_letter,
        finished=True,
    )


def first_pass_of_path(path: BestPath, frames: int, units: Units, options: SearchOptions) -> FirstPass:
    """Make a first pass from a best path. Frames that it couldn't read get a score that anything beats."""
    rest, speech = (0, frames - len(path.unit)), in_words(units)[path.unit]
    means = np.bincount(speech, path.graph_cost, 2) / np.maximum(np.bincount(speech, minlength=2), 1)
    graph_cost_per_frame = (options.graph_scale / options.acoustic_scale * means).astype(np.float32)[speech.astype(int)]
    fit = np.pad(-path.acoustic_cost, rest, constant_values=_HARDLY_POSSIBLE)
    start, end = path.start.astype(np.int64), path.end.astype(np.int64)
    return FirstPass(
        words=path.words,
        start=start,
        end=end,
        unit=np.pad(path.unit, rest),
        speech=np.pad(speech, rest),
        fit=fit,
        graph_cost_per_frame=np.pad(graph_cost_per_frame, rest),
        by_letter=False,
        finished=path.finished,
    )


@lru_cache(16)
def _by_letter(units: Units) -> bool:
    return not units.marks_words or units.unspaced or 2 * sum(map(is_unspaced, units.alphabet)) > len(units.alphabet)


@kernel
def _likeliest(scores: Floats) -> tuple[Ints, Floats]:
    """Each frame's best column, and its score."""
    unit, fit = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32)
    for frame in range(len(scores)):
        best, top = 0, scores[frame, 0]
        for column in range(1, scores.shape[1]):
            if scores[frame, column] > top:
                best, top = column, scores[frame, column]
        unit[frame], fit[frame] = best, top
    return unit, fit


@kernel
def _spell(unit: Ints, roles: Bytes, closes: Flags, letters: Ints, by_letter: bool) -> tuple[Ints, Longs, Longs]:
    """The words' code points, with a 0 before each word, and their frames."""
    capacity = 0
    for frame in range(len(unit)):
        for letter in letters[unit[frame]]:
            capacity += letter > 0
    text, start, end = np.zeros(2 * capacity, np.int32), np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    size, count, fresh, inside = 0, 0, 0, False
    for frame in range(len(unit)):
        role = roles[unit[frame]]
        if frame == 0 or unit[frame] != unit[frame - 1]:
            inside = inside and role != SEPARATOR and role != INITIAL
            for position in range(letters.shape[1]):
                if letters[unit[frame], position] == 0:
                    break
                if by_letter or not inside:
                    fresh = count if position == 0 else fresh
                    start[count], count, size, inside = frame, count + 1, size + 1, True
                text[size], size = letters[unit[frame], position], size + 1
            inside = inside and not closes[unit[frame]]
        if letters[unit[frame], 0]:
            for word in range(fresh, count):
                end[word] = frame + 1
    return text[:size], start[:count], end[:count]
