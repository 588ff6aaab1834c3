"""Loads a service, and sends it small requests of every kind, so that no real one waits for a kernel to compile."""

import gc
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from copy import copy
from itertools import islice
from typing import Any

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.limits import Limits
from wordlattice.core.text import errors_name_file
from wordlattice.fst.fst import GARBAGE
from wordlattice.kws.warmup import warm_up_indexes
from wordlattice.models.bundled import sample_samples
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.catalog import Catalog, load_catalog
from wordlattice.service.operations.align import ALIGN
from wordlattice.service.operations.base import Input, Operation
from wordlattice.service.operations.decode import DECODE
from wordlattice.service.operations.evaluate import EVALUATE
from wordlattice.service.operations.segment import SEGMENT
from wordlattice.service.service import Service, open_store
from wordlattice.service.settings import Settings
from wordlattice.service.vosk import Session

log = logging.getLogger(__name__)
Request = tuple[Operation[Any], Input, dict[str, Any]]

_EVERYTHING = {"include": "nbest,lattice,index,path,confusions", "nbest": 2}
_LATTICE = Input("lattice", "0 1 1 a\n1 2 1 _\n2 3 1 b\n2 3 2 a\n3\n")


def load_service(service: Service) -> None:
    """Open the database, load the models and warm them up. Blocks until the service is ready; raises `ModelError`."""
    settings = service.settings
    with errors_name_file(settings.data):
        settings.data.mkdir(parents=True, exist_ok=True)
    store = open_store(settings)
    with _warming_up():
        catalog = load_catalog(settings)
        for recognizer in catalog.recognizers.values():
            warm_up(recognizer)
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
            _warm_up_without_models()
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


def warm_up(recognizer: Recognizer) -> None:
    """Send a model one small request of each kind, so that no real one waits for kernels or a lexicon to load."""
    model, unlimited = recognizer.model, copy(recognizer)
    unlimited.limits = Limits()
    service = _scratch_service({"model": unlimited})
    if "scores" in model.abilities:
        words = list(islice(model.search_space.vocabulary.labels, 20))
        requests = _sample_requests(len(model.units.names), words, {})
        requests += [
            (DECODE, requests[0][1], requests[0][2] | {"rescore": name})
            for name in (model.rescoring.others if model.rescoring else ())
        ]
        _run(service, requests)
    if observation := model.observation:
        rate, session = observation.sample_rate, Session(service, {"sample_rate": observation.sample_rate})
        speech = sample_samples(rate)[: round(2.5 * rate)]  # noise would be taken for silence, and never be scored
        session.answer((speech.clip(-1, 1) * 32767).astype("<i2").tobytes())
        session.last_words()
        fields = {"sample_rate": rate, "max_active": 20, "hints": ["a"], "include": "nbest,lattice,index"}
        _run(service, [(DECODE, Input("audio", speech[:rate]), fields)])


def _sample_requests(columns: int, words: list[str], fields: dict[str, Any]) -> list[Request]:
    scores, fields = Input("scores", np.zeros((3, columns))), fields | {"scores_kind": "logits"}
    return [
        (DECODE, scores, fields | _EVERYTHING | {"hints": ["a"], "max_active": 20}),
        (DECODE, scores, fields | {"phrases": [GARBAGE, "-", *words], "hints": words, "nbest": 2}),
        (ALIGN, scores, fields | {"transcript": "a 1", "include": "phones"}),
    ]


def _warm_up_without_models() -> None:
    service, letters, spelled = _scratch_service({}), {"units": ["<blank>", " ", "a"]}, Input("scores", [[-9, -9, 0]])
    binary = DECODE.run(service, DECODE.task([("format", "kaldi_binary")], [_LATTICE])).body
    requests: list[Request] = [
        *_sample_requests(3, [], letters),
        *_sample_requests(3, [], {"units": ["<blank>", "\N{LOWER ONE EIGHTH BLOCK}", "a"]}),
        (DECODE, spelled, letters | {"include": "index", "index_spans": "character"}),
        (DECODE, _LATTICE, _EVERYTHING | {"separators": "_"}),
        (DECODE, Input("lattice", binary), {"format": "svg"}),
        (EVALUATE, spelled, letters | {"reference": "b c", "sweep": True}),
        (SEGMENT, Input("scores", [[0], [0]]), {"transcript": [0, 0], "mean_lengths": [1]}),
    ]
    _run(service, requests)
    warm_up_indexes(read_lattice(_LATTICE.read(), LatticeOptions(separators=["_"])))


def _scratch_service(recognizers: dict[str, Recognizer]) -> Service:
    """One with the default limits, since the operator's may refuse even these requests."""
    service = Service(Settings.model_construct())
    service.open(Catalog(recognizers, next(iter(recognizers), None), 0))
    return service


def _run(service: Service, requests: list[Request]) -> None:
    for operation, given, fields in requests:
        try:
            operation.run(service, operation.task(fields.items(), [given]))
        except InvalidInput:
            if "phrases" not in fields:  # a graph may have no sentence among those words
                raise
