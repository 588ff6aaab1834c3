"""Reads a model's units, from its own file or from its checkpoint."""

from pathlib import Path

from wordlattice.acoustic.checkpoint import Checkpoint, CheckpointOutputs
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.models.config import ModelConfig
from wordlattice.models.families import family_of
from wordlattice.models.load_am import find_checkpoint
from wordlattice.units.units import Units, column_of, parse_unit_names, spelling_units


def described_units(folder: Path, config: ModelConfig, cache: Path) -> tuple[Units, Path, Checkpoint | None]:
    """The units, the file that names them, and the observation model's checkpoint if it has one."""
    checkpoint = find_checkpoint(config.observation, folder, cache) if config.observation else None
    outputs = family_of(checkpoint).outputs(checkpoint) if checkpoint else None
    units_file, names = _unit_names(config, folder, outputs)
    return _units(config, names, outputs), units_file, checkpoint


def _unit_names(config: ModelConfig, folder: Path, outputs: CheckpointOutputs | None) -> tuple[Path, list[str]]:
    if config.units is None:
        if outputs is None:
            raise InvalidInput("`units` is required: the file that names each score column, one a line")
        return outputs.units_file, list(outputs.unit_names)
    with errors_name_file(path := folder / config.units):
        names = parse_unit_names(path.read_bytes())
        theirs = outputs.unit_names if outputs else names
        if len(names) != len(theirs):
            raise InvalidInput(f"it has {len(names)} units, but the observation model has {len(theirs)}")
        folded, seen = {name.lower() for name in theirs}, set()
        for column, (name, their) in enumerate(zip(names, theirs, strict=True)):
            if name.lower() != their.lower() and name.lower() in folded:
                raise InvalidInput(f"column {column} is {quoted(name)}, but in the observation model {quoted(their)}")
            if name in seen and config.labels == "names":
                raise InvalidInput(f"it names {quoted(name)} twice")
            seen.add(name)
    return path, names


def _units(config: ModelConfig, names: list[str], outputs: CheckpointOutputs | None) -> Units:
    blank = config.blank
    separators = [config.word_separator] if isinstance(config.word_separator, str) else config.word_separator
    if outputs:
        their_blank = names[outputs.unit_names.index(outputs.blank)]
        if blank not in (None, their_blank):
            raise InvalidInput(f"blank is {quoted(blank)}, but the observation model's is {quoted(their_blank)}")
        blank = their_blank
        if outputs.separator and not (separators or config.word_start or config.word_labels):
            separators = [names[outputs.unit_names.index(outputs.separator)]]
    if config.graph is None:
        return spelling_units(names, blank, separators, config.word_start)
    if not (separators or config.word_start or config.word_labels):
        raise InvalidInput(
            'say how words are marked: `word_separator`, `word_start`, or `word_labels` ("end" or "start")'
        )
    return Units(
        tuple(names),
        None if blank is None else column_of(names, blank, "the blank"),
        tuple(column_of(names, name, "the word separator") for name in separators),
        config.word_start,
        tuple(column_of(names, name, "the silence unit") for name in config.silence),
        config.word_labels,
    )
