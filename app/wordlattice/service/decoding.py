"""One decoding request, from its options and its input to a result."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any

from wordlattice.acoustics.matrices import as_matrix, parse_matrix
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.core.units import parse_unit_names
from wordlattice.core.validation import check
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.result import Result
from wordlattice.service.catalog import Catalog
from wordlattice.service.options import AUDIO_OPTIONS, SCORES_OPTIONS, DecodeOptions
from wordlattice.service.settings import Settings

_BINARY_MATRIX = re.compile(rb"\x93NUMPY|\S*\s?\0B")


@dataclass(frozen=True, slots=True)
class DecodeRequest:
    options: DecodeOptions
    audio: IO[bytes] | None
    scores: Any  # a file's bytes, or nested lists
    recording: str  # the name that CTM lines begin with

    @staticmethod
    def of(fields: Mapping[str, Any], audio: IO[bytes] | None, scores: Any, recording: str) -> "DecodeRequest":
        """`fields` are the options; `units` among them may be a file's bytes."""
        if isinstance(units := fields.get("units"), bytes):
            try:
                fields = {**fields, "units": parse_unit_names(units)}
            except InvalidInput as error:
                raise InvalidInput(f"the units file can't be read: {error}") from None
        options = check(DecodeOptions, fields, "option")
        if (audio is None) == (scores is None):
            raise InvalidInput("send exactly one input: a file part named `audio` or `scores`, or `scores` in JSON")
        given = {name for name in options.model_fields_set if getattr(options, name) not in (None, [])}
        if misplaced := given & (AUDIO_OPTIONS if audio is None else SCORES_OPTIONS):
            raise InvalidInput(f"`{min(misplaced)}` doesn't apply to {'scores' if audio is None else 'audio'}")
        if options.units and options.model:
            raise InvalidInput("`units` decodes with no model; send either it or `model`")
        if given & {"blank", "separators"} and not options.units:
            raise InvalidInput("`blank` and `separators` go with `units`; a model has its own")
        return DecodeRequest(options, audio, scores, options.key or recording)


def decode(catalog: Catalog, settings: Settings, request: DecodeRequest) -> Result:
    options, limits = request.options, settings.limits
    if request.audio is not None:
        recognizer = catalog.get(options.model)
        return recognizer.decode_audio(
            request.audio,
            options=options.over(recognizer.model.search),
            hints=options.hints,
            channel=options.channel,
            sample_rate=options.sample_rate,
        )
    if not isinstance(request.scores, bytes):
        matrix = as_matrix(request.scores, limits)
    elif len(request.scores) > settings.max_text_bytes and not _BINARY_MATRIX.match(request.scores[:1024]):
        raise TooLarge(f"scores as text are limited to {settings.max_text_bytes} bytes; send them as .npy")
    else:
        units = options.units or catalog.get(options.model).model.units.names
        matrix = parse_matrix(request.scores, limits, options.key, units)
    if options.units:
        recognizer = _speller(tuple(options.units), options.blank, tuple(options.separators), matrix.shape[1], limits)
    else:
        recognizer = catalog.get(options.model)
    return recognizer.decode_scores(
        matrix,
        kind=options.scores_kind,
        options=options.over(recognizer.model.search),
        hints=options.hints,
        frame_shift=options.frame_shift,
    )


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
