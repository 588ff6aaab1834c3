"""Loads a Kaldi or Vosk folder. A `model.toml` in it is optional, and overrides what the folder says."""

from dataclasses import replace
from pathlib import Path

from wordlattice.acoustics.observation import ObservationModel
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import blame
from wordlattice.core.units import parse_unit_names
from wordlattice.kaldi.decoding import read_decoding
from wordlattice.kaldi.layout import find_layout
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.config import MODEL_FILE, ModelConfig
from wordlattice.models.kaldi_graphs import kaldi_language
from wordlattice.models.kaldi_observing import kaldi_observation
from wordlattice.models.model import DEFAULT_FRAME_SHIFT, Model
from wordlattice.models.observing import agreed_frame_shift, onnx_observation
from wordlattice.search.options import SearchOptions


def load_kaldi(folder: Path, config: ModelConfig, cache: Path) -> Model:
    model, graph, words = (name and folder / name for name in (config.transition_model, config.graph, config.words))
    layout = find_layout(folder, model or None, graph or None)
    if layout.graph is None:
        raise ModelError(f"{folder}: it has no HCLG.fst; copy the folder that mkgraph.sh wrote into it, as graph/")
    system = KaldiSystem(layout)
    _ = system.tree  # reading it checks it
    decoding = read_decoding(layout, system.kind == "gmm", system.transitions.is_chain)
    language = kaldi_language(system, layout.graph, words or layout.beside_graph("words.txt"), cache)
    units, kind, own = system.units, config.scores_kind or "log_likelihoods", config.observation
    frame_shift = config.frame_shift or round(DEFAULT_FRAME_SHIFT * decoding.frame_subsampling_factor, 9)
    with blame(folder / MODEL_FILE):
        if config.units:
            units = replace(units, names=_pdf_names(folder / config.units, len(units.names)))
        if own and own.source.lower().endswith(".onnx"):
            observation: ObservationModel | None = onnx_observation(own, folder, len(units.names), frame_shift, kind)
        elif own and (folder / own.source != layout.model or own.model_fields_set - {"source", "precision"}):
            raise InvalidInput(f"[observation] is an ONNX file, or else {layout.model.name} with just a `precision`")
        else:
            precision = own.precision if own and own.precision else "f32"
            observation = kaldi_observation(system, decoding.frame_subsampling_factor, precision, cache)
        if observation:
            frame_shift = agreed_frame_shift(config.frame_shift, observation.frame_shift)
    search = config.search.over(SearchOptions(**decoding.model_dump(exclude={"frame_subsampling_factor"})))
    return Model(folder.name, units, language, search, kind, frame_shift, config.description, observation, kaldi=system)


def _pdf_names(path: Path, pdfs: int) -> tuple[str, ...]:
    with blame(path):
        if len(names := parse_unit_names(path.read_bytes())) != pdfs:
            raise InvalidInput(f"it has {len(names)} units, but the transition model has {pdfs} pdfs")
    return tuple(names)
