"""Reads a model's units, from its own file or from its checkpoint."""

from pathlib import Path

from wordlattice.acoustic.checkpoint import Checkpoint, CheckpointOutputs
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.models.config import ModelConfig
from wordlattice.models.families import family_of
from wordlattice.models.load_am import find_checkpoint
from wordlattice.units.blank import column_of, usual_blank, with_blank
from wordlattice.units.units import Units, for_spelling, usual_marks
from wordlattice.units.vocabulary_files import parse_unit_names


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
        names = parse_unit_names(path.read_bytes(), config.languages)
        if outputs and len(names) + 1 == len(outputs.unit_names) and outputs.blank not in names:
            names.insert(outputs.unit_names.index(outputs.blank), outputs.blank)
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
    listed = config.word_separator if isinstance(config.word_separator, list) else [config.word_separator]
    blank, marks = None, {"word_start": config.word_start, "word_end": config.word_end, "word_join": config.word_join}
    if outputs:
        blank = outputs.unit_names.index(outputs.blank)
        if config.blank is not None and column_of(names, config.blank, "the blank") != blank:
            raise InvalidInput(
                f"blank is {quoted(config.blank)}, but the observation model's is {quoted(names[blank])}"
            )
        if outputs.separator and not (listed or any(marks.values()) or config.word_labels):
            listed = [outputs.unit_names.index(outputs.separator)]
    elif config.blank is not None or config.graph is None or usual_blank(names) is not None:
        names, blank = with_blank(names, config.blank)
    units = Units(
        tuple(names),
        blank,
        tuple(dict.fromkeys(column_of(names, name, "the word separator") for name in listed)),
        silence=tuple(column_of(names, name, "the silence unit") for name in config.silence),
        word_labels=config.word_labels,
        word_start=config.word_start,
        word_end=config.word_end,
        word_join=config.word_join,
    )
    if config.graph is None:
        return for_spelling(units)
    if not (units.word_labels or (units := units if blank is None else usual_marks(units)).marks_words):
        raise InvalidInput(
            'say how words are marked: `word_separator`, `word_start`, or `word_labels` ("end" or "start")'
        )
    return units
