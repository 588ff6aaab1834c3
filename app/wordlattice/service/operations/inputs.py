"""A request's audio or scores, made ready for the search."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.core.sniff import sniff
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.scores.read import as_matrix, parse_matrix
from wordlattice.service.operations.base import Input
from wordlattice.service.operations.options import InputOptions
from wordlattice.service.service import Service
from wordlattice.service.settings import Settings


def observe(service: Service, options: InputOptions, given: Input) -> tuple[Recognizer, Callable[[], Emissions]]:
    """Find the recognizer that the options ask for, and how to get its emissions. Scores are checked at once."""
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
        recognizer = service.catalog.get(options.model)
        if given.kind == "audio":
            recognizer.model.require("audio")
            read = (given.speaker or recognizer).observe_audio
            return recognizer, partial(read, given.content, channel=options.channel, sample_rate=options.sample_rate)
        matrix = read_matrix(settings, given, options.key, recognizer.model.units.names)
    emissions = recognizer.observe_scores(matrix, kind=options.scores_kind, frame_shift=options.frame_shift)
    return recognizer, lambda: emissions


def read_matrix(settings: Settings, given: Input, key: str | None, units: Sequence[str] = ()) -> np.ndarray:
    """Read an input's score matrix.

    `units` put the named columns of a CSV file in order.
    """
    scores = given.read()
    if not isinstance(scores, bytes):
        return as_matrix(scores, settings.limits)
    if len(scores) > settings.max_text_bytes and sniff(scores) not in ("npy", "kaldi_matrix"):
        raise TooLarge(f"scores as text are limited to {settings.max_text_bytes} bytes; send them as .npy")
    return parse_matrix(scores, settings.limits, key, units)


@lru_cache(maxsize=8)
def _speller(
    units: tuple[str, ...], blank: str | None, separators: tuple[str, ...], columns: int, limits: Limits
) -> Recognizer:
    """A blank given by its column may be missing from the list, as many tools leave it out."""
    names = list(units)
    if blank is not None and blank not in names and re.fullmatch(r"-?[0-9]{1,9}", blank):
        if not -columns <= int(blank) < columns:
            raise InvalidInput(f"blank is column {blank}, but the scores have {columns} columns, counted from 0")
        column = int(blank) % columns
        if len(names) + 1 == columns:
            names.insert(column, "<blank>")
        if len(names) != columns:
            raise InvalidInput(f"there are {len(units)} units, but the scores have {columns} columns")
        blank = names[column]
    elif len(names) + 1 == columns:
        raise InvalidInput(
            f"there are {len(names)} units, but the scores have {columns} columns; "
            "if the blank isn't listed, set `blank` to its column (0 is the first, -1 the last)"
        )
    return Recognizer.for_units(names, blank=blank, separators=separators, limits=limits)
