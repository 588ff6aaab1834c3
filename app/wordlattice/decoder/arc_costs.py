"""What an arc costs: the search's settings, the language model and the hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.fst.decoding_graph import SPELL_UNKNOWN
from wordlattice.jit.compile import f32, inner
from wordlattice.lm.backoff_fsa import UNSEEN, follow
from wordlattice.lm.on_the_fly import WORD_GAP, Context


class Rules(NamedTuple):
    """`SearchOptions` as the kernels take them. The floats are float32."""

    beam: float
    lattice_beam: float
    acoustic_scale: float
    graph_scale: float
    word_penalty: float
    max_active: int
    min_active: int
    capped: bool  # whether more than `max_active` was asked for
    has_context: bool
    blank: int  # its column, or -1


@inner
def consult(context: Context, output: int, column: int, lm: int, hint: int) -> tuple[float, float, int, int]:
    """The language model's cost and the hints' for an output that isn't 0, and the states that they move to."""
    lm_cost = hint_cost = f32(0)
    hints = context.hints
    if output == SPELL_UNKNOWN:
        lm_cost, lm = follow(context.lm, lm, UNSEEN)
    if output > 0:
        if output != context.spelled_label:
            lm_cost, lm = follow(context.lm, lm, output)
        hint_cost, hint = follow(hints.automaton, hint, WORD_GAP if len(hints.letters) else output)
    elif len(hints.letters):
        for position in range(hints.letters.shape[1]):
            if hints.letters[column, position] == 0:
                break
            step, hint = follow(hints.automaton, hint, hints.letters[column, position])
            hint_cost += step
    return lm_cost, hint_cost, lm, hint


@inner
def arc_cost(rules: Rules, arc: np.record) -> float:
    cost = rules.graph_scale * arc.weight
    if rules.word_penalty != 0:
        cost += rules.word_penalty if arc.output > 0 else f32(0)
    return cost
