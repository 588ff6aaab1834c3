"""What an arc costs: the search's settings, the language model and the hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.fst.decoding_graph import SPELL_UNKNOWN
from wordlattice.jit.compile import f32, inner
from wordlattice.lm.backoff_fsa import UNSEEN, follow
from wordlattice.lm.on_the_fly import WORD_GAP, OnTheFlyLm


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
    has_lm: bool
    blank: int  # its column, or -1


@inner
def lm_and_bias_cost(
    on_the_fly: OnTheFlyLm, output: int, column: int, lm: int, hint: int
) -> tuple[float, float, int, int]:
    """The language model's cost and the hints' for an output that isn't 0, and the states that they move to."""
    lm_cost = hint_cost = f32(0)
    hints = on_the_fly.hints
    if output == SPELL_UNKNOWN:
        lm_cost, lm = follow(on_the_fly.lm, lm, UNSEEN)
    if output > 0:
        if output != on_the_fly.spelled_label:
            lm_cost, lm = follow(on_the_fly.lm, lm, output)
        hint_cost, hint = follow(hints.automaton, hint, WORD_GAP if len(hints.letters) else output)
    elif len(hints.letters):
        for position in range(hints.letters.shape[1]):
            if hints.letters[column, position] == 0:
                break
            step, hint = follow(hints.automaton, hint, hints.letters[column, position])
            hint_cost += step
    return lm_cost, hint_cost, lm, hint


@inner
def arc_cost(params: SearchParams, arc: np.record) -> float:
    """An arc's scaled graph cost, with the word penalty if it writes a word."""
    cost = params.graph_scale * arc.weight
    if params.word_penalty != 0:
        cost += params.word_penalty if arc.output > 0 else f32(0)
    return cost
