"""The observation model of a Kaldi folder: its GMMs or its nnet3 network, behind its features."""

from collections.abc import Callable
from pathlib import Path

from wordlattice.acoustics.gmm import GmmScorer
from wordlattice.acoustics.hybrid import HybridModel
from wordlattice.acoustics.mel import FbankOptions, MelFeatures
from wordlattice.acoustics.runtime import Network, Precision
from wordlattice.acoustics.tdnn import TdnnScorer
from wordlattice.core.errors import ModelError
from wordlattice.core.text import blame
from wordlattice.kaldi.extractor import read_extractor
from wordlattice.kaldi.features import feature_files, gmm_splice, read_cmvn, read_mel_options, require_width
from wordlattice.kaldi.gaussians import read_gmm_model
from wordlattice.kaldi.layout import Layout
from wordlattice.kaldi.objects import read_object
from wordlattice.kaldi.online import Online, read_online
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.cache import load_json, prepared, save_json

_NETWORK_FILE = "network.onnx"

_Builder = Callable[[FbankOptions], HybridModel]
"""Puts features in front of an acoustic model, or raises if they don't fit it."""


def kaldi_observation(system: KaldiSystem, subsampling: int, precision: Precision, cache: Path) -> HybridModel | None:
    """None if the folder has no feature settings, or its model file holds only a transition model."""
    layout, online = system.layout, read_online(system.layout)
    if system.kind == "none" or not (candidates := feature_files(layout, online)):
        return None
    if system.kind == "gmm":
        build = _gmm(system, online)
    elif system.kind == "nnet3":
        build = _network(layout, online, subsampling, precision, cache)
    else:
        raise ModelError(f"{layout.model}: an acoustic model of type {system.kind} can't be run; gmm and nnet3 can")
    errors = []
    for kind, path in candidates:
        try:
            with blame(path or layout.folder):
                return build(read_mel_options(kind, path))
        except ModelError as error:
            errors.append(error)
    raise ModelError("; ".join(dict.fromkeys(map(str, errors))))


def _gmm(system: KaldiSystem, online: Online) -> _Builder:
    """A speaker-adapted system runs the model that it has for features that aren't adapted yet."""
    layout = system.layout
    path = online.file("online_alignment_model") or layout.beside_model("final.alimdl") or layout.model
    mixtures = read_object(path, read_gmm_model)
    if mixtures.columns != system.transitions.pdfs:
        raise ModelError(
            f"{path}: it has {mixtures.columns} pdfs, but {layout.model.name} has {system.transitions.pdfs}"
        )

    def build(options: FbankOptions) -> HybridModel:
        splice = gmm_splice(layout, online, options.width)
        require_width(splice.width, mixtures.width)
        settings = online.file("cmvn_config") or layout.beside_model("cmvn_opts")
        cmvn = read_cmvn(settings, online.file("global_cmvn_stats"), options.width)
        return HybridModel(MelFeatures(options), cmvn, None, GmmScorer(splice, mixtures), 1)

    return build


def _network(layout: Layout, online: Online, subsampling: int, precision: Precision, cache: Path) -> _Builder:
    def prepare(folder: Path) -> None:
        from wordlattice.kaldi.nnet3.export import export  # the onnx package is slow to import

        shape = read_object(layout.model, lambda reader: export(reader, subsampling, folder / _NETWORK_FILE))
        save_json(folder, "shape", list(shape))

    with blame(layout.model):
        folder = prepared(cache, "acoustic-model", [layout.model], subsampling, prepare)
        left, right, width, ivector_size = load_json(folder, "shape")
        scorer = TdnnScorer(Network(folder / _NETWORK_FILE, precision), left, right, subsampling)

    def build(options: FbankOptions) -> HybridModel:
        require_width(options.width, width)
        settings, prior = _network_cmvn(layout, online)
        cmvn = read_cmvn(settings, prior, width) if settings or prior else None
        extractor = read_extractor(layout, online, width, ivector_size) if ivector_size else None
        return HybridModel(MelFeatures(options), cmvn, extractor, scorer, subsampling)

    return build


def _network_cmvn(layout: Layout, online: Online) -> tuple[Path | None, Path | None]:
    """The settings and the global statistics for a network's input. Most networks have neither."""
    if online.path:
        settings = online.file("cmvn_config")
        return settings, settings and online.file("global_cmvn_stats")
    slides = layout.is_vosk or layout.beside_model("online_cmvn")
    return layout.beside_model("cmvn_opts"), layout.beside_model("global_cmvn.stats") if slides else None
