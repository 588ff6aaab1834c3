"""Building for units that are score columns: CTC tokens, or the states of monophone HMMs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from wordlattice.building.base_model import BaseSystem, kept_settings, observation_files
from wordlattice.building.recipe import Recipe
from wordlattice.compiler.lexicon import read_dictionaries
from wordlattice.compiler.topology.monophone import hmm_states
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines
from wordlattice.models.config import CALIBRATION_FILE, MODEL_FILE, Manifest, ModelConfig
from wordlattice.models.load_units import described_units
from wordlattice.units.units import Units, spelling_units
from wordlattice.units.vocabulary_files import parse_unit_names

_USUAL_LOOP = 0.5
_SILENCES = ("sil", "<sil>", "[sil]", "silence")


def base_from_folder(folder: Path, config: ModelConfig, cache: Path) -> BaseSystem:
    """Take the units and the observation model of an existing CTC or monophone model."""
    with errors_name_file(folder / MODEL_FILE):
        units = described_units(folder, config, cache)[0]
    settings = kept_settings(config)
    base = _base_of(units, settings)
    base.files.update(observation_files(folder, settings))
    if (folder / CALIBRATION_FILE).is_file():
        base.files[CALIBRATION_FILE] = folder / CALIBRATION_FILE
    return base


def base_from_units(recipe: Recipe) -> BaseSystem:
    """Make the base of a model that takes scores only, from a recipe's units or its lexicon's phones."""
    if recipe.units:
        with errors_name_file(recipe.units):
            names = parse_unit_names(recipe.units.read_bytes())
    elif recipe.states and recipe.lexicon:
        sounds = (phones for known in read_dictionaries(recipe.lexicon, None).values() for phones in known)
        names = sorted(set(filter(None, [recipe.silence])).union(*sounds))
    else:
        raise InvalidInput("name the score columns with --units, or for HMMs give --lexicon and --states")
    settings = {"frame_shift": recipe.frame_shift}
    if recipe.topology == "ctc" or recipe.blank or recipe.word_separator:
        return _base_of(spelling_units(names, recipe.blank, recipe.word_separator), settings)
    if recipe.states:
        names = [f"{phone}_{state}" for phone in names for state in range(1, recipe.states + 1)]
    elif recipe.topology is None:
        with suppress(InvalidInput):  # no unit is a blank
            return _base_of(spelling_units(names, None), settings)
    return _base_of(Units(tuple(names)), settings)


def _base_of(units: Units, settings: dict[str, Any]) -> BaseSystem:
    if len(set(units.names)) < len(units.names) and units.topology == "hmm":
        raise InvalidInput("two units have the same name")
    phones = units.names if units.topology == "ctc" else hmm_states(units.names)
    silence = None if units.separators else next((name for name in phones if name.lower() in _SILENCES), None)
    manifest = Manifest(topology=units.topology, silence=silence)
    if units.blank is not None:
        settings["blank"] = units.names[units.blank]
        settings["word_separator"] = [units.names[unit] for unit in units.separators] or None
        settings |= {"word_start": units.word_start, "word_end": units.word_end, "word_join": units.word_join}
    else:
        units = replace(units, separators=(), word_start=None)
    is_plain = len(units.names) > 1 and all(len(name.split()) == 1 and name == name.strip() for name in units.names)
    settings["units"] = name = "units.txt" if is_plain else "units.json"
    text = "".join(f"{name}\n" for name in units.names) if is_plain else orjson.dumps(units.names).decode()
    return BaseSystem(manifest, units, settings, {name: text})


def graph_settings(units: Units, manifest: Manifest) -> dict[str, Any]:
    """How a compiled graph's words and silences are told apart."""
    quiet = hmm_states(units.names).get(manifest.silence or "", []) if units.topology == "hmm" else units.silence
    silence = [name for unit, name in enumerate(units.names) if unit in quiet or name == manifest.silence]
    return {"word_labels": None if units.marks_words and not units.unspaced else "end", "silence": silence or None}


def loop_probabilities(recipe: Recipe, names: Sequence[str], inherited: list[float]) -> list[float]:
    """Find each unit's self-loop probability.

    [unit] The last of the probabilities given holds for all further states of a phone.
    """
    loops, states, given = inherited or [_USUAL_LOOP] * len(names), hmm_states(names), recipe.loop_probability
    for chain in states.values() if given else ():
        for place, unit in enumerate(chain):
            loops[unit] = given[min(place, len(given) - 1)]
    if recipe.loops:
        named = states | {name: [unit] for unit, name in enumerate(names)}
        with errors_name_file(recipe.loops):
            for number, line in enumerate(split_lines(decode_text(recipe.loops.read_bytes())), 1):
                if fields := line.split():
                    for unit in _looping(fields, named, number):
                        loops[unit] = float(fields[1].replace(",", "."))
    return loops


def _looping(fields: list[str], named: dict[str, list[int]], line: int) -> list[int]:
    with suppress(ValueError):
        if len(fields) == 2 and 0 <= float(fields[1].replace(",", ".")) < 1:
            if fields[0] not in named:
                raise InvalidInput(f"line {line}: the model has no unit or phone {quoted(fields[0])}")
            return named[fields[0]]
    raise InvalidInput(f"line {line}: expected a unit or a phone, and a probability from 0 to under 1")
