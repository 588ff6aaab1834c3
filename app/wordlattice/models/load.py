"""Loads a model folder, and checks that its parts fit together."""

from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from wordlattice.acoustic.checkpoint import Checkpoint, CheckpointOutputs
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.decoder.options import NGRAM_SEARCH, SPELLING_SEARCH, SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.kaldi.layout import experiments, model_file
from wordlattice.models.bundled import bundled_graphs
from wordlattice.models.config import CALIBRATION_FILE, MODEL_FILE, CalibrationConfig, ModelConfig, read_config
from wordlattice.models.families import family_of
from wordlattice.models.load_am import agreed_frame_shift, find_checkpoint, onnx_observation
from wordlattice.models.load_graph import static_graph_space
from wordlattice.models.load_kaldi import load_kaldi
from wordlattice.models.load_lexicon import find_lexicon
from wordlattice.models.load_ngram import lexicon_free_space, ngram_space
from wordlattice.models.load_rescoring import load_rescoring
from wordlattice.models.model import Model
from wordlattice.units.units import Units, column_of, parse_unit_names, spelling_units


def is_model(folder: Path) -> bool:
    """Whether a folder has a `model.toml` or a Kaldi model."""
    return (folder / MODEL_FILE).is_file() or model_file(folder) is not None


def models_in(folder: Path) -> dict[str, Path]:
    """By name: the folder itself, or if it is a Kaldi recipe each of its experiments that has a graph."""
    found = [] if is_model(folder) else experiments(folder)
    if len(found) > 1:
        return {"-".join((folder.name, *path.relative_to(folder / "exp").parts)): path for path in found}
    return {folder.name: found[0] if found else folder}


def find_model(name: str | PathLike[str]) -> Path:
    """The folder that a user means: a path, or else a bundled model's name."""
    for folder in (Path(name), bundled_graphs() / name):
        first, *others = models_in(folder.absolute()).values()
        if others:
            raise ModelError(f"{name}: it holds several experiments; name one, such as {first}")
        if is_model(first):
            return first
    raise ModelError(
        f"{name}: it is neither a folder with a {MODEL_FILE} or a final.mdl, nor a bundled model (en, demo)"
    )


def load_model(folder: Path, cache: Path) -> Model:
    """Load a model folder, preparing in the cache what it needs. Raises `ModelError`, naming the file at fault."""
    if not is_model(folder):
        raise ModelError(f"{folder}: it has neither a {MODEL_FILE} nor a Kaldi model (final.mdl or am/final.mdl)")
    config, fitted = ModelConfig(labels="transitions"), CalibrationConfig()
    if (folder / MODEL_FILE).is_file():
        config = read_config(folder / MODEL_FILE, ModelConfig, labels="transitions" if model_file(folder) else None)
    if (folder / CALIBRATION_FILE).exists():
        fitted = read_config(folder / CALIBRATION_FILE, CalibrationConfig)
    model = (load_kaldi if config.labels == "transitions" else _load_described)(folder, config, cache)
    return replace(
        model,
        calibration=fitted.confidence,
        timing=fitted.timing,
        lexicon=find_lexicon(folder, model.units, model.kaldi),
        rescoring=load_rescoring(folder, config, model, cache),
    )


def _load_described(folder: Path, config: ModelConfig, cache: Path) -> Model:
    with errors_name_file(folder / MODEL_FILE):
        units, units_file, checkpoint = described_units(folder, config, cache)
        kind = config.scores_kind or ("log_likelihoods" if units.topology == "hmm" else "log_probs")
        frame_shift, tuning = config.frame_shift, config.tuning
        if checkpoint:
            family = family_of(checkpoint)
            frame_shift = agreed_frame_shift(frame_shift, family.outputs(checkpoint).frame_shift)
            tuning = tuning.over(family.tuning)
        space, defaults = _search_space(config, folder, units, units_file, cache)
        if config.observation is None:
            observation = None
        elif checkpoint:
            observation = family.load(checkpoint, config.observation, tuning, cache)
        elif frame_shift:
            observation = onnx_observation(
                config.observation, folder, len(units.names), frame_shift, kind, tuning.windows
            )
        else:
            raise InvalidInput("an ONNX observation model needs `frame_shift`: the seconds between its output frames")
    return Model(
        name=folder.name,
        units=units,
        search_space=space,
        search=config.search.over(defaults),
        scores_kind=kind,
        frame_shift=frame_shift,
        description=config.description,
        observation=observation,
        tuning=tuning,
    )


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


def _search_space(
    config: ModelConfig, folder: Path, units: Units, units_file: Path, cache: Path
) -> tuple[SearchSpace, SearchOptions]:
    """The language, and the search settings that suit its kind."""
    if config.graph:
        words = folder / config.words if config.words else None
        by_name = config.labels == "names"
        return static_graph_space(folder / config.graph, words, units, units_file, by_name, cache), SearchOptions()
    if config.language_model is None:
        return lexicon_free_space(units), SPELLING_SEARCH
    if not (units.separators or units.word_start):
        raise InvalidInput("a language model needs `word_separator` or `word_start`, to tell where words end")
    lm_file = locate(config.language_model.source, folder)
    return ngram_space(lm_file, config.language_model.unknown_word_cost, units, cache), NGRAM_SEARCH


def locate(source: str, folder: Path) -> Path:
    """A path from the model folder, or `package:NAME/PATH` for a file that an installed package ships."""
    if not source.startswith("package:"):
        return folder / source
    package, _, inside = source.removeprefix("package:").partition("/")
    spec = find_spec(package) if package.isidentifier() else None
    if spec is None or not spec.submodule_search_locations:
        raise InvalidInput(f"the language model is in the package {quoted(package)}, which isn't installed")
    return Path(spec.submodule_search_locations[0], inside)
