"""Loads a model folder, and checks that its parts fit together."""

from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from wordlattice.acoustic.transducer.model import TRANSDUCER_TYPES
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.decoder.options import SPELLING_SEARCH, SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.kaldi.layout import experiments, model_file
from wordlattice.models.bundled import BUNDLED, bundled_graphs
from wordlattice.models.cache import USED_BY
from wordlattice.models.config import CALIBRATION_FILE, MODEL_FILE, CalibrationConfig, ModelConfig, read_config
from wordlattice.models.families import family_of
from wordlattice.models.load_am import agreed_frame_shift
from wordlattice.models.load_graph import static_graph_space
from wordlattice.models.load_kaldi import load_kaldi
from wordlattice.models.load_lexicon import find_lexicon
from wordlattice.models.load_ngram import lexicon_free_space, ngram_search, ngram_space
from wordlattice.models.load_onnx import onnx_observation
from wordlattice.models.load_rescoring import load_rescoring
from wordlattice.models.load_transducer import load_transducer
from wordlattice.models.load_unit_ngram import UNIT_NGRAM_SEARCH, unit_ngram_space
from wordlattice.models.load_units import described_units
from wordlattice.models.model import Model, primary_language
from wordlattice.units.units import Units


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
    bundled = f"a bundled model ({', '.join(BUNDLED)})"
    raise ModelError(f"{name}: it is neither a folder with a {MODEL_FILE} or a final.mdl, nor {bundled}")


def read_settings_files(folder: Path) -> tuple[ModelConfig, CalibrationConfig]:
    """Read a model's `model.toml` and `calibration.toml`. A Kaldi model may lack both."""
    if not is_model(folder):
        raise ModelError(f"{folder}: it has neither a {MODEL_FILE} nor a Kaldi model (final.mdl or am/final.mdl)")
    config, fitted = ModelConfig(labels="transitions"), CalibrationConfig()
    if (folder / MODEL_FILE).is_file():
        config = read_config(folder / MODEL_FILE, ModelConfig, labels="transitions" if model_file(folder) else None)
    if (folder / CALIBRATION_FILE).exists():
        fitted = read_config(folder / CALIBRATION_FILE, CalibrationConfig)
    return config, fitted


def load_model(folder: Path, cache: Path) -> Model:
    """Load a model folder, preparing in the cache what it needs. Raises `ModelError`, naming the file at fault."""
    config, fitted = read_settings_files(folder)
    user = USED_BY.set(folder.name)
    try:
        model = (load_kaldi if config.labels == "transitions" else _load_described)(folder, config, cache)
        rescoring = load_rescoring(folder, config, model, cache)
    finally:
        USED_BY.reset(user)
    return replace(
        model,
        languages=tuple(dict.fromkeys(map(primary_language, config.languages))),
        search=config.search.over(fitted.search.over(model.search)) if fitted.search else model.search,
        calibration=fitted.confidence,
        timing=fitted.timing,
        lexicon=find_lexicon(folder, model.units, model.kaldi),
        rescoring=rescoring,
    )


def _load_described(folder: Path, config: ModelConfig, cache: Path) -> Model:
    with errors_name_file(folder / MODEL_FILE):
        units, units_file, checkpoint = described_units(folder, config, cache)
        if checkpoint and checkpoint.config["model_type"] in TRANSDUCER_TYPES:
            return load_transducer(folder, config, checkpoint, units, cache)
        kind = config.scores_kind or ("log_likelihoods" if units.topology == "hmm" else "log_probs")
        frame_shift, tuning = config.frame_shift, config.tuning
        if checkpoint:
            family = family_of(checkpoint)
            frame_shift = agreed_frame_shift(frame_shift, family.outputs(checkpoint).frame_shift)
            tuning = tuning.over(family.tuning)
        space, defaults = _search_space(config, folder, units, units_file, cache)
        units = units.for_lexicon() if space.unigrams else units
        if config.observation is None:
            observation = None
        elif checkpoint:
            observation = family.load(checkpoint, config.observation, tuning, cache)
        else:
            observation = onnx_observation(
                config.observation, folder, len(units.names), frame_shift, kind, tuning.windows
            )
            frame_shift = observation.frame_shift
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
    lm_file = locate(config.language_model.source, folder)
    if space := unit_ngram_space(lm_file, config.language_model, units, cache):
        return space, UNIT_NGRAM_SEARCH
    units = units.for_lexicon()
    if not units.marks_words:
        raise InvalidInput("a language model needs `word_separator` or `word_start`, to tell where words end")
    return ngram_space(lm_file, config.language_model.unknown_word_cost, units, cache), ngram_search(units)


def locate(source: str, folder: Path) -> Path:
    """A path from the model folder, or `package:NAME/PATH` for a file that an installed package ships."""
    if not source.startswith("package:"):
        return folder / source
    package, _, inside = source.removeprefix("package:").partition("/")
    spec = find_spec(package) if package.isidentifier() else None
    if spec is None or not spec.submodule_search_locations:
        raise InvalidInput(f"the language model is in the package {quoted(package)}, which isn't installed")
    return Path(spec.submodule_search_locations[0], inside)
