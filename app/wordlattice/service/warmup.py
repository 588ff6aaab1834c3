"""Runs the kernels that no model's own warm-up reaches, so that no request waits for one to compile."""

import gc
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from wordlattice.core.text import errors_name_file
from wordlattice.kws.match import matches
from wordlattice.kws.passages import cut_passages
from wordlattice.kws.phrases import all_postings, pooled
from wordlattice.kws.query import Phrase
from wordlattice.recognizer.grammar import warm_up_grammars
from wordlattice.recognizer.lattice_formats import export_lattice
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.catalog import load_catalog
from wordlattice.service.operations.evaluate import warm_up_scoring
from wordlattice.service.service import Service, open_store

log = logging.getLogger(__name__)
_LATTICE = b"0 1 1 a\n1 2 1 _\n2 3 1 b\n2 3 2 a\n3\n"


def load_service(service: Service) -> None:
    """Open the database, load the models and warm them up. Blocks until the service is ready; raises `ModelError`."""
    settings = service.settings
    with errors_name_file(settings.data):
        settings.data.mkdir(parents=True, exist_ok=True)
    store = open_store(settings)
    with _warming_up():
        catalog = load_catalog(settings)
    gc.collect()
    gc.freeze()  # or every full collection would walk the vocabularies and numba's own objects
    gc.collect()  # so that the frozen objects no longer put off full collections
    gc.set_threshold(700)  # Python's own. Resamplers and sockets leave cycles that hold large buffers
    service.open(catalog, store)


@contextmanager
def _warming_up() -> Iterator[None]:
    """They load beside the block, since much of a model's loading needs no Python."""
    log.info("loading the search kernels (compiling them takes a minute or two, once)")
    outcome = Future[None]()

    def run() -> None:
        try:
            _warm_up()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kernels", daemon=True).start()  # a pool's thread would hold up a stop
    try:
        yield
    except Exception:
        wait([outcome])  # the process mustn't end in the middle of a compilation
        raise
    outcome.result()


def _warm_up() -> None:
    (speller := Recognizer.for_units(["<blank>", " ", "a"])).warm_up()
    warm_up_grammars(speller)
    warm_up_scoring()
    words = read_lattice(_LATTICE)
    words.confusions()
    export_lattice(read_lattice(export_lattice(words, "kaldi_binary")), "svg")
    characters = read_lattice(_LATTICE, LatticeOptions(separators=["_"]))
    characters.index()
    speller.decode_scores([[-9, -9, 0]]).character_index()
    pool = pooled([(row[0], row[2], row[3]) for row in (passage.row(1) for passage in cut_passages(characters))])
    all_postings(pool)
    matches(Phrase([], [{"a": 1}, {"a": 1, "b": 1}]), pool)
