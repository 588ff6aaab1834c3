"""What an arc costs: the search's settings, the language model and the hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.fst.decoding_graph import SPELL_SCORED, SPELL_UNKNOWN
from wordlattice.jit.compile import f32, inner, u64
from wordlattice.lm.backoff_fsa import UNSEEN, follow
from wordlattice.lm.on_the_fly import WORD_GAP, OnTheFlyLm, read_unit


class SearchParams(NamedTuple):
    """`SearchOptions` as the kernels take them. The floats are float32."""

    beam: float
    lattice_beam: float
    acoustic_scale: float
    graph_scale: float
    word_penalty: float
    max_active: int
    min_active: int
    capped: bool  # whether more than `max_active` was asked for
    has_lm: bool  # or hints
    has_hints: bool
    blank: int  # its column, or -1


@inner
def lm_and_bias_cost(
    on_the_fly: OnTheFlyLm, output: int, column: int, lm: int, hint: int
) -> tuple[float, float, int, int]:
    """The language model's cost and the hints' for an output that isn't 0, and the states that they move to."""
    lm_cost = hint_cost = f32(0)
    hints = on_the_fly.hints
    if output in (SPELL_UNKNOWN, SPELL_SCORED):
        lm_cost, lm = follow(on_the_fly.lm, lm, column + 1 if output == SPELL_SCORED else UNSEEN)
    if output > 0:
        if output != on_the_fly.spelled_label:
            lm_cost, lm = follow(on_the_fly.lm, lm, output)
        hint_cost, hint = follow(hints.automaton, hint, WORD_GAP if len(hints.letters) else output)
    elif len(hints.letters):
        hint_cost, hint = read_unit(hints, hint, column)
    return lm_cost, hint_cost, lm, hint


@inner
def advance_of(on_the_fly: OnTheFlyLm, params: SearchParams, hint: int) -> float:
    """How far past a cutoff a token in this state of the hints may be."""
    return params.graph_scale * on_the_fly.hints.advance[u64(hint)] if params.has_hints else f32(0)


@inner
def arc_cost(params: SearchParams, arc: np.record) -> float:
    """An arc's scaled graph cost, with the word penalty if it writes a word."""
    cost = params.graph_scale * arc.weight
    if params.word_penalty != 0:
        cost += params.word_penalty if arc.output > 0 else f32(0)
    return cost
