"""Replaces a result's language-model costs with those of another of its model's language models."""

from dataclasses import dataclass, replace
from typing import Any

from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.core.text import quoted, suggestion
from wordlattice.lattice.characters.lattice import Characters
from wordlattice.lattice.lattice import ARC_COLUMNS, pruned, pruned_to_fit
from wordlattice.lm.rescore import replace_lm
from wordlattice.models.model import Model
from wordlattice.models.rescoring import Rescoring
from wordlattice.recognizer.result import Result, pruning_notices

MAX_ARCS = 2_000_000
"""Of a lattice once its nodes are split by history. One that needs more is pruned first."""


@dataclass(frozen=True, eq=False)
class RescoredResult(Result):
    """A result whose language model was replaced."""

    @lazy
    def characters(self) -> Characters:
        """Refused, since the characters still have the old model's costs."""
        raise InvalidInput("rescoring works on whole words, so it can't go with index_spans=character")


def check_rescoring(model: Model | None, name: str) -> Rescoring:
    """Find a model's extra language models, and fail unless one has that name."""
    if model is None:
        raise InvalidInput("`rescore` names one of a model's language models; set `model` too")
    if model.rescoring is None:
        raise InvalidInput(
            f"there is nothing to rescore with; put {quoted(name + '.arpa')} in a model's rescore folder"
        )
    if name not in model.rescoring.others:
        raise InvalidInput(f"there is no language model {quoted(name)}; {suggestion(name, model.rescoring.others)}")
    return model.rescoring


def rescore(result: Result, name: str) -> Result:
    """Replace a result's language-model costs with those of the model's extra language model of this name.

    All else in a path's cost stays: acoustics, transitions, pronunciations and hints.
    """
    rescoring, lattice = check_rescoring(result.model, name), result.lattice
    if isinstance(result, RescoredResult):
        raise InvalidInput("the result was rescored already; rescore the first one again instead")
    finished = not result.warns("no_final_state")
    while True:
        scorers = rescoring.scorers(name, lattice.words)
        max_arcs = MAX_ARCS if lattice.beam else 64 * len(lattice.word)  # one path always fits in that
        if found := replace_lm(lattice.first_arc, lattice.target, lattice.word, *scorers, finished, max_arcs):
            break
        lattice = pruned_to_fit(lattice, len(lattice.word) // 2)
    columns: dict[str, Any] = {column: getattr(lattice, column).take(found.arc) for column in ARC_COLUMNS}
    columns["graph_cost"] += found.new_cost - found.old_cost
    columns |= {"source": found.source, "target": found.target, "lm_cost": found.new_cost}
    rescored = pruned(replace(lattice, frame=lattice.frame.take(found.node), **columns), lattice.beam)
    notices = result.warnings + pruning_notices(rescored.beam, result.lattice.beam)
    return replace(RescoredResult(**result.parts()), lattice=rescored, warnings=notices)
