"""The words that a model lists."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from wordlattice.models.model import Model


def word_table(model: Model) -> Mapping[int, str] | Sequence[str]:
    return (model.kaldi.words if model.kaldi else None) or model.language.vocabulary.names


@lru_cache(maxsize=8)
def model_labels(model: Model) -> dict[str, int]:
    table = word_table(model)
    return {word: label for label, word in (table.items() if isinstance(table, Mapping) else enumerate(table))}
