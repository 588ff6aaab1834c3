"""Replaces a result's language-model costs with those of another of its model's language models."""

from dataclasses import dataclass, replace

from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.core.text import quoted, suggestion
from wordlattice.lattice.characters.lattice import Characters
from wordlattice.models.model import Model
from wordlattice.models.rescoring import Rescoring
from wordlattice.recognizer.result import Result, pruning_notices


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
    if model.rescoring is None or not model.rescoring.others:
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
    rescored = rescoring.rescored(lattice, name, finished)
    notices = result.warnings + pruning_notices(rescored.beam, result.lattice.beam)
    return replace(RescoredResult(**result.parts()), lattice=rescored, warnings=notices)
