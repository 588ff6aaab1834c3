"""A request's audio or scores, made ready for the search."""

import io
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache, partial
from typing import IO

import numpy as np

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.core.memory import claim_memory
from wordlattice.core.sniff import HEAD_BYTES, sniff
from wordlattice.models.model import Ability
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.scores.read import as_matrix, parse_matrix, read_npy_header
from wordlattice.service.operations.base import Input
from wordlattice.service.operations.options import InputOptions
from wordlattice.service.service import Service
from wordlattice.service.settings import Settings
from wordlattice.service.spool import spool

_BYTES_PER_CELL = 8  # as floats, and again as log scores
ONE_CHANNEL_ONLY = "channel=all is for decoding and indexing; here, pick one `channel` or leave it out"


def observe(
    service: Service, options: InputOptions, given: Input, needs: Collection[Ability] = (), language: str | None = None
) -> tuple[Recognizer, Callable[[], Emissions]]:
    """Find the recognizer that the options ask for, and how to get its emissions. Scores are checked at once.

    The model must take this kind of input, be able to do whatever else the request `needs`, and know the `language`.
    """
    if options.units and options.model:
        raise InvalidInput("`units` decodes with no model; send either it or `model`")
    if (options.blank is not None or options.separators) and not options.units:
        raise InvalidInput("`blank` and `separators` go with `units`; a model has its own")
    settings = service.settings
    if options.units:
        matrix = read_matrix(settings, given, options.key, options.units)
        units, separators = tuple(options.units), tuple(options.separators)
        recognizer = _speller(units, options.blank, separators, matrix.shape[1], settings.limits)
    else:
        recognizer = service.catalog.choose(
            options.model, ["audio" if given.kind == "audio" else "scores", *needs], language
        )
        if given.kind == "audio":
            if options.channel == "all":
                raise InvalidInput(ONE_CHANNEL_ONLY)
            read = partial((given.speaker or recognizer).observe_audio, given.content, channel=options.channel)
            return recognizer, partial(read, track=options.track, sample_rate=options.sample_rate)
        matrix = read_matrix(settings, given, options.key, recognizer.model.units.names)
    emissions = recognizer.observe_scores(matrix, kind=options.scores_kind, frame_shift=options.frame_shift)
    return recognizer, lambda: emissions


def observe_channels(
    service: Service, options: InputOptions, given: Input, needs: Collection[Ability], language: str | None
) -> tuple[Recognizer, Callable[[], Iterable[Emissions]]]:
    """The same, with emissions for each channel if the options ask for all, and otherwise with just one."""
    if options.channel != "all":
        recognizer, read = observe(service, options, given, needs, language)
        return recognizer, lambda: [read()]
    recognizer, _ = observe(service, options.model_copy(update={"channel": None}), given, needs, language)
    each = partial((given.speaker or recognizer).observe_channels, spool=partial(spool, service.settings.data))
    return recognizer, partial(each, given.content, track=options.track, sample_rate=options.sample_rate)


def read_matrix(settings: Settings, given: Input, key: str | None, units: Sequence[str] = ()) -> np.ndarray:
    """Read an input's score matrix.

    `units` put the named columns of a CSV file in order.
    """
    if hasattr(given.content, "seek"):
        _admit(given.content, settings)
    scores = given.read()
    if not isinstance(scores, bytes):
        return as_matrix(scores, settings.limits)
    _check_text_size(scores, len(scores), settings)
    return parse_matrix(scores, settings.limits, key, units)


def _admit(file: IO[bytes], settings: Settings) -> None:
    """Refuse a file of scores by its size and header, or claim the memory to parse it, before it is read."""
    start, head, size = file.tell(), file.read(HEAD_BYTES), file.seek(0, io.SEEK_END)
    _check_text_size(head, size, settings)
    cells = min(size, settings.limits.max_matrix_cells)  # a compressed Kaldi matrix has a byte for each
    if sniff(head) == "npy":
        file.seek(start)
        cells = math.prod(read_npy_header(file, settings.limits)[0])
    file.seek(start)
    claim_memory(size + _BYTES_PER_CELL * cells)


def _check_text_size(head: bytes, size: int, settings: Settings) -> None:
    if size > settings.max_text_bytes and sniff(head) not in ("npy", "kaldi_matrix"):
        raise TooLarge(f"scores as text are limited to {settings.max_text_bytes} bytes; send them as .npy")


@lru_cache(maxsize=8)
def _speller(
    units: tuple[str, ...], blank: str | None, separators: tuple[str, ...], columns: int, limits: Limits
) -> Recognizer:
    return Recognizer.for_units(units, blank=blank, separators=separators, columns=columns, limits=limits)
