"""Compiles a model's graph, and writes it with its tables."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from wordlattice.building.base_model import BaseSystem
from wordlattice.building.ctc_and_hmm import graph_settings
from wordlattice.building.kaldi import phone_tables
from wordlattice.compiler.arpa_to_fst import ngram_acceptor
from wordlattice.compiler.compose_lexicon import epsilon_graph
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted
from wordlattice.fst.fst import Acceptor, NoSentences
from wordlattice.fst.io_binary import write_fst
from wordlattice.fst.ops import transducer
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, NGrams
from wordlattice.units.symbols import symbols_text

log = logging.getLogger(__name__)

MAX_ARCS = 500_000_000
_GRAPH_NAMES = {"ctc": "TLG.fst", "hmm": "HLG.fst", "kaldi": "HCLG.fst"}
_CTC_NGRAM_SEARCH = {"acoustic_scale": 1.5}


def write_graph(folder: Path, language: NGrams | Acceptor, compiler: Compiler, base: BaseSystem) -> int:
    """Compile a static graph, as Kaldi's `mkgraph.sh` does, and write it into the folder.

    Returns its number of arcs. Its settings and its smaller files are added to the foundation's.
    """
    acceptor = _sayable(ngram_acceptor(language) if isinstance(language, NGrams) else language, compiler)
    log.info("compiling a graph from %s word arcs", f"{len(acceptor.arcs):,}")
    topology, settings, files = base.manifest.topology, base.settings, base.files
    fst = compiler.graph(acceptor, MAX_ARCS, minimal=True)
    log.info("writing its %s states and %s arcs", f"{len(fst.final):,}", f"{len(fst.arcs):,}")
    write_fst(fst, folder / _GRAPH_NAMES[topology])
    if isinstance(language, Acceptor):
        source, target, label, cost = (acceptor.arcs[name] for name in ("source", "target", "label", "cost"))
        write_fst(transducer(0, acceptor.final, (source, label, label, cost, target)), folder / "G.fst")
    elif topology == "ctc":
        settings["search"] = _CTC_NGRAM_SEARCH | settings.get("search", {})
    marks = [mark for mark in ("#0", SENTENCE_START, SENTENCE_END) if mark not in acceptor.words]
    files["words.txt"] = symbols_text(dict(enumerate(["<eps>", *acceptor.words[1:], *marks])))
    if topology == "kaldi":
        files |= phone_tables(compiler, acceptor.words)
    else:
        settings |= {"graph": _GRAPH_NAMES[topology], "words": "words.txt"}
        settings |= graph_settings(base.units, base.manifest)
    return len(fst.arcs)


def _sayable(acceptor: Acceptor, compiler: Compiler) -> Acceptor:
    """The sentences whose words all have pronunciations."""
    epsilon_graph(acceptor)
    said = np.array([not label or bool(compiler.readings(word)) for label, word in enumerate(acceptor.words)])
    arcs, kept = acceptor.arcs[said[acceptor.arcs["label"]]], None
    with suppress(NoSentences):
        kept = Acceptor.of(acceptor.words, arcs["source"], arcs["target"], arcs["label"], arcs["cost"], acceptor.final)
    if kept is None or len(kept.words) == 1:
        lacking = ", ".join(quoted(acceptor.words[label]) for label in np.flatnonzero(~said)[:10].tolist())
        raise InvalidInput(f"no sentence can be said, as these have no pronunciation: {lacking or 'it has no words'}")
    return kept
