"""Finds the acoustic model that a recipe builds on, and applies the recipe's settings to its topology."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from wordlattice.building.base_model import BaseSystem
from wordlattice.building.ctc_and_hmm import base_from_folder, base_from_units, loop_probabilities
from wordlattice.building.kaldi import kaldi_base
from wordlattice.building.recipe import Recipe
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file
from wordlattice.kaldi.layout import model_file
from wordlattice.models.config import LEXICON_FILE, MODEL_FILE, ModelConfig, read_config, read_manifest
from wordlattice.models.load import find_model, locate

_ONLY_FOR = {
    "ctc": ("unknown_word_cost",),
    "hmm": ("states", "loop_probability", "loops"),
    "kaldi": ("phones", "self_loop_scale", "transition_scale"),
}
_SETTINGS = {"silence", "silence_probability", "self_loop_scale", "transition_scale"}


def find_base(recipe: Recipe, cache: Path) -> BaseSystem:
    """Find the acoustic system that a recipe builds on, and refuse the options that don't apply to it."""
    if recipe.units or recipe.states or (recipe.topology == "hmm" and not recipe.base):
        recipe.refuse(("base_weight",), "goes with --base")
        base = base_from_units(recipe)
    else:
        recipe.refuse(("frame_shift",), "goes with --units")
        base = _from_base(recipe, find_model(recipe.base or "en"), cache)
    manifest = base.manifest
    if recipe.topology not in (None, manifest.topology):
        remedy = "name its folder with --base" if recipe.topology == "kaldi" else "give its --units, with no --base"
        raise InvalidInput(f"this acoustic model's topology is {manifest.topology}; for {recipe.topology}, {remedy}")
    for topology, names in _ONLY_FOR.items():
        if topology != manifest.topology:
            recipe.refuse(names, f"is for the {topology} topology, and this one is {manifest.topology}")
    if replace(base.units, unspaced=False).marks_words:
        recipe.refuse(
            ("silence", "silence_probability"), "doesn't apply: blanks and separators lie between these words"
        )
    changes: dict[str, Any] = recipe.model_dump(include=_SETTINGS, exclude_none=True)
    if manifest.topology == "hmm":
        changes["loop_probabilities"] = loop_probabilities(recipe, base.units.names, manifest.loop_probabilities)
    return replace(base, manifest=manifest.model_copy(update=changes))


def _from_base(recipe: Recipe, folder: Path, cache: Path) -> BaseSystem:
    """A base that was itself built hands on its lexicon and its settings."""
    is_kaldi, config = model_file(folder) is not None, ModelConfig(labels="transitions")
    if (folder / MODEL_FILE).is_file():
        config = read_config(folder / MODEL_FILE, ModelConfig, labels="transitions" if is_kaldi else None)
    if config.labels == "transitions":
        base = kaldi_base(recipe, folder, config)
    else:
        base = base_from_folder(folder, config, cache)
    if recipe.base_weight:
        with errors_name_file(folder / MODEL_FILE):
            lm = locate(config.language_model.source, folder) if config.language_model else folder / "lm.arpa"
        base = replace(base, lm=lm)
    if manifest := read_manifest(folder):
        return replace(
            base, manifest=manifest, lexicon=[folder / LEXICON_FILE] if LEXICON_FILE in manifest.files else []
        )
    return base
