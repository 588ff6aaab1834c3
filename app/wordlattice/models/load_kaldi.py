"""Loads a Kaldi or Vosk folder. A `model.toml` in it is optional, and overrides what the folder says."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from wordlattice.acoustic.base import ObservationModel
from wordlattice.acoustic.hybrid.gmm import GmmScorer, Mixtures
from wordlattice.acoustic.hybrid.model import HybridModel, TdnnScorer
from wordlattice.acoustic.hybrid.sat import AdaptedGmmModel
from wordlattice.acoustic.hybrid.vosk import VoskModel
from wordlattice.acoustic.runtime.openvino import Network, Precision
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import errors_name_file, read_model_file
from wordlattice.decoder.lookahead import searchable_pair
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.features.mel import FbankOptions, MelFeatures
from wordlattice.fst.decoding_graph import Graph, tied
from wordlattice.fst.fst import Fst, to_graph
from wordlattice.fst.io_binary import parse_binary_fst, parse_lookahead_fst
from wordlattice.kaldi.check_graph import check_graph
from wordlattice.kaldi.conf import Online, online_config, read_online
from wordlattice.kaldi.decode_defaults import read_decoding
from wordlattice.kaldi.endpoints import read_endpointing
from wordlattice.kaldi.features import feature_files, gmm_splice, read_cmvn, read_mel_options, require_width
from wordlattice.kaldi.gmm import read_gmm_model
from wordlattice.kaldi.io import read_object
from wordlattice.kaldi.ivector_extractor import read_extractor
from wordlattice.kaldi.layout import LOOKAHEAD_NAME, Layout, find_layout
from wordlattice.kaldi.phones import read_labels
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.kaldi.unapplied import unapplied
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa
from wordlattice.models.cache import load_json, prepared, save_json
from wordlattice.models.config import MODEL_FILE, ModelConfig
from wordlattice.models.fmllr_passes import FmllrPasses
from wordlattice.models.load_am import agreed_frame_shift
from wordlattice.models.load_graph import cached_space, read_fst, used_labels, written_words
from wordlattice.models.load_onnx import onnx_observation
from wordlattice.models.model import DEFAULT_FRAME_SHIFT, Model
from wordlattice.models.tuning import Endpointing, Tuning
from wordlattice.units.symbols import Symbols, read_symbols
from wordlattice.units.vocabulary_files import parse_unit_names

log = logging.getLogger(__name__)

_NETWORK_FILE = "network.onnx"
_Builder = Callable[[FbankOptions], HybridModel]
"""Puts features in front of an acoustic model, or raises if they don't fit it."""


def load_kaldi(folder: Path, config: ModelConfig, cache: Path) -> Model:
    """Load a Kaldi or Vosk folder."""
    model, graph, words = (name and folder / name for name in (config.transition_model, config.graph, config.words))
    layout = find_layout(folder, model or None, graph or None)
    if layout.graph is None:
        raise ModelError(f"{folder}: it has no HCLG.fst; copy the folder that mkgraph.sh wrote into it, as graph/")
    system = KaldiSystem(layout)
    for notice in unapplied(layout):
        log.warning("%s", notice)
    tuning = config.tuning.over(Tuning(endpointing=Endpointing(**read_endpointing(layout))))
    _ = system.tree  # reading it checks it
    decoding = read_decoding(layout, system.kind == "gmm", system.transitions.is_chain)
    units, kind, own = system.units, config.scores_kind or "log_likelihoods", config.observation
    frame_shift = config.frame_shift or round(DEFAULT_FRAME_SHIFT * decoding.frame_subsampling_factor, 9)
    with errors_name_file(folder / MODEL_FILE):
        if config.units:
            units = replace(units, names=_pdf_names(folder / config.units, len(units.names)))
        if own and own.source.lower().endswith(".onnx"):
            observation: ObservationModel | None = onnx_observation(
                own, folder, len(units.names), frame_shift, kind, config.tuning.windows
            )
        elif own and (folder / own.source != layout.model or own.model_fields_set - {"source", "precision"}):
            raise InvalidInput(f"[observation] is an ONNX file, or else {layout.model.name} with just a `precision`")
        else:
            precision = own.precision if own and own.precision else "f32"
            observation = kaldi_observation(system, decoding.frame_subsampling_factor, precision, cache)
        if observation:
            frame_shift = agreed_frame_shift(config.frame_shift, observation.frame_shift)
    space = kaldi_space(system, layout.graph, words or layout.beside_graph("words.txt"), cache)  # the slow part
    if isinstance(observation, HybridModel) and (adapted := _adapted_mixtures(system, observation)):
        observation = AdaptedGmmModel(observation, adapted, FmllrPasses(system, space, decoding))
    if isinstance(observation, HybridModel) and observation.extractor and layout.runs_as_vosk:
        table = system.transitions.table
        silent = table["column"][np.isin(table["phone"], system.silence)]
        is_silence = np.isin(np.arange(system.transitions.pdfs), silent)
        observation = VoskModel(observation, is_silence, decoding.frames_per_chunk)
    search = config.search.over(SearchOptions(**decoding.search()))
    return Model(
        name=folder.name,
        units=units,
        search_space=space,
        search=search,
        scores_kind=kind,
        frame_shift=frame_shift,
        description=config.description,
        observation=observation,
        tuning=tuning,
        kaldi=system,
    )


def _pdf_names(path: Path, pdfs: int) -> tuple[str, ...]:
    with errors_name_file(path):
        if len(names := parse_unit_names(path.read_bytes())) != pdfs:
            raise InvalidInput(f"it has {len(names)} units, but the transition model has {pdfs} pdfs")
    return tuple(names)


def transition_graph(fst: Fst, system: KaldiSystem) -> Graph:
    """Make the decoding graph of an FST whose input labels are transition ids."""
    return tied(to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"]), system.transitions.table["column"])


def kaldi_space(system: KaldiSystem, graph_file: Path, words_file: Path | None, cache: Path) -> SearchSpace:
    """Load `HCLG.fst`, or `HCLr.fst` with `Gr.fst`."""
    model_file = system.layout.model

    def read() -> tuple[Graph, Symbols, BackoffFsa]:
        fst, words = read_fst(graph_file, words_file, system.units)
        check_graph(fst, system.transitions, model_file.name)
        return transition_graph(fst, system), words, NEUTRAL

    def read_pair() -> tuple[Graph, Symbols, BackoffFsa]:
        lexicon, reach = parse_lookahead_fst(read_model_file(graph_file))
        arcs = lexicon.arcs.copy()
        arcs["input"][np.isin(arcs["input"], read_labels(disambiguation_file))] = 0
        lexicon = replace(lexicon, arcs=arcs)
        check_graph(lexicon, system.transitions, model_file.name)
        with errors_name_file(grammar_file):
            grammar = parse_binary_fst(read_model_file(grammar_file))
            _check_pair(lexicon, grammar, graph_file.name)
        fst, lm = searchable_pair(lexicon, reach, grammar)
        del lexicon, arcs, reach, grammar
        table = fst.output_symbols or read_symbols(words_file)
        with errors_name_file(grammar_file if fst.output_symbols else words_file or grammar_file):
            words = written_words(fst, table, system.units, grammar_file.name)
        return transition_graph(fst, system), words, lm

    with errors_name_file(graph_file):
        if (stated := read_labels(system.layout.beside_graph("num_pdfs"))) not in ([], [system.transitions.pdfs]):
            raise InvalidInput(
                f"it was built for {stated[0]} pdfs, but {model_file.name} has {system.transitions.pdfs}"
            )
    if graph_file.name != LOOKAHEAD_NAME:
        return cached_space(graph_file, [words_file, model_file], "transitions", read, cache)
    grammar_file, disambiguation_file = graph_file.with_name("Gr.fst"), graph_file.with_name("disambig_tid.int")
    others = [grammar_file, disambiguation_file, words_file, model_file]
    return cached_space(graph_file, others, "on the fly", read_pair, cache)


def _check_pair(lexicon: Fst, grammar: Fst, lexicon_name: str) -> None:
    """A grammar may have a few words that the lexicon lacks, such as `<s>`. One that wasn't relabelled has many."""
    read = used_labels(grammar.arcs["input"])
    if (missing := np.isin(read, used_labels(lexicon.arcs["output"]), invert=True).sum()) > len(read) // 2:
        raise InvalidInput(f"{missing} of its {len(read)} words are not in {lexicon_name}; were they built together?")


def kaldi_observation(system: KaldiSystem, subsampling: int, precision: Precision, cache: Path) -> HybridModel | None:
    """Load a folder's GMMs or nnet3 network, behind its features.

    None if the folder has no feature settings, or its model file holds only a transition model.
    """
    layout, online = system.layout, read_online(system.layout)
    if system.kind == "none" or not (candidates := feature_files(layout, online)):
        return None
    if system.kind == "gmm":
        build = _gmm(system, online)
    elif system.kind == "nnet3":
        build = _nnet3(system, online, subsampling, precision, cache)
    else:
        raise ModelError(f"{layout.model}: an acoustic model of type {system.kind} can't be run; gmm and nnet3 can")
    errors = []
    for kind, path in candidates:
        try:
            with errors_name_file(path or layout.folder):
                return build(read_mel_options(kind, path))
        except ModelError as error:
            errors.append(error)
    raise ModelError("; ".join(dict.fromkeys(map(str, errors))))


def _gmm(system: KaldiSystem, online: Online) -> _Builder:
    """A speaker-adapted system starts with the model that it has for features that aren't adapted yet."""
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
        return HybridModel(MelFeatures(options), cmvn, None, GmmScorer(splice, mixtures), 1, system.fingerprint)

    return build


def _adapted_mixtures(system: KaldiSystem, unadapted: HybridModel) -> Mixtures | None:
    """The final model of a system that `train_sat.sh` made, which `final.alimdl` shows; None for any other."""
    layout, scorer = system.layout, unadapted.scorer
    if not isinstance(scorer, GmmScorer) or online_config(layout) or not (first := layout.beside_model("final.alimdl")):
        return None
    if not (mixtures := read_object(layout.model, read_gmm_model)).has_shape_of(scorer.mixtures):
        raise ModelError(f"{first}: its Gaussians aren't those of {layout.model.name}; were they trained together?")
    return mixtures


def _nnet3(system: KaldiSystem, online: Online, subsampling: int, precision: Precision, cache: Path) -> _Builder:
    layout = system.layout

    def prepare(folder: Path) -> None:
        from wordlattice.kaldi.nnet3.export import export  # the onnx package is slow to import

        shape = read_object(layout.model, lambda reader: export(reader, subsampling, folder / _NETWORK_FILE))
        save_json(folder, "shape", list(shape))

    with errors_name_file(layout.model):
        folder = prepared(cache, "acoustic-model", [layout.model], subsampling, prepare)
        left, right, width, ivector_size = load_json(folder, "shape")
        scorer = TdnnScorer(Network(folder / _NETWORK_FILE, precision), left, right, subsampling)

    def build(options: FbankOptions) -> HybridModel:
        require_width(options.width, width)
        settings, prior = _network_cmvn(layout, online)
        cmvn = read_cmvn(settings, prior, width) if settings or prior else None
        extractor = read_extractor(layout, online, width, ivector_size) if ivector_size else None
        return HybridModel(MelFeatures(options), cmvn, extractor, scorer, subsampling, system.fingerprint)

    return build


def _network_cmvn(layout: Layout, online: Online) -> tuple[Path | None, Path | None]:
    """The settings and the global statistics for a network's input. Most networks have neither."""
    if online.path:
        settings = online.file("cmvn_config")
        return settings, settings and online.file("global_cmvn_stats")
    slides = layout.is_vosk or layout.beside_model("online_cmvn")
    return layout.beside_model("cmvn_opts"), layout.beside_model("global_cmvn.stats") if slides else None
