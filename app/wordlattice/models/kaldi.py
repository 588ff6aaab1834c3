"""Loads a Kaldi or Vosk folder. A `model.toml` in it is optional, and overrides what the folder says."""

from pathlib import Path

from wordlattice.core.errors import ModelError
from wordlattice.kaldi.decoding import read_decoding
from wordlattice.kaldi.layout import find_layout
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.config import ModelConfig
from wordlattice.models.kaldi_graphs import kaldi_language
from wordlattice.models.model import DEFAULT_FRAME_SHIFT, Model
from wordlattice.search.options import SearchOptions


def load_kaldi(folder: Path, config: ModelConfig, cache: Path) -> Model:
    model, graph, words = (name and folder / name for name in (config.transition_model, config.graph, config.words))
    layout = find_layout(folder, model or None, graph or None)
    if layout.graph is None:
        raise ModelError(f"{folder}: it has no HCLG.fst; copy the folder that mkgraph.sh wrote into it, as graph/")
    system = KaldiSystem(layout)
    decoding = read_decoding(layout, system.kind == "gmm", system.transitions.is_chain)
    return Model(
        folder.name,
        system.units,
        kaldi_language(system, layout.graph, words or layout.beside_graph("words.txt"), cache),
        config.search.over(SearchOptions(**decoding.model_dump(exclude={"frame_subsampling_factor"}))),
        config.scores_kind or "log_likelihoods",
        config.frame_shift or round(DEFAULT_FRAME_SHIFT * decoding.frame_subsampling_factor, 9),
        config.description,
        kaldi=system,
    )
