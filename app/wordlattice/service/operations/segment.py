"""Segmenting: from scores and labels to the reply of `POST /v1/segment`."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field, StrictInt, StrictStr
from typing_extensions import TypedDict

from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.core.limits import MAX_UNIT_LENGTH, MAX_UNITS
from wordlattice.segmentation.length_model import parse_class_names, parse_labels, parse_mean_lengths, split_labels
from wordlattice.segmentation.segment import (
    MAX_CANDIDATES,
    MAX_LABELS,
    Label,
    LabelledScores,
    Segment,
    best_segmentation,
    is_class_number,
    labelled_scores,
)
from wordlattice.service.operations.base import FromFile, Nested, Operation, Plan, Rendered, Task
from wordlattice.service.operations.inputs import read_matrix
from wordlattice.service.operations.options import MatrixOptions
from wordlattice.service.service import Service

_LABELS = FromFile(parse_labels)
_Transcript = Annotated[list[StrictInt | StrictStr], Field(fail_fast=True)]


class SegmentOptions(MatrixOptions):
    """The options of a segmentation."""

    model: str | None = Field(None, description="A loaded model, whose units name the classes. None is needed.")
    transcript: Annotated[list[StrictInt | StrictStr] | None, _LABELS] = Field(
        None,
        max_length=MAX_LABELS,
        fail_fast=True,
        description="The labels in order: class numbers from 0, or unit names.",
    )
    candidates: Annotated[list[_Transcript | StrictStr] | None, _LABELS, Nested()] = Field(
        None, max_length=MAX_CANDIDATES, description="Transcripts to choose the best of, in place of `transcript`."
    )
    mean_lengths: Annotated[list[float] | None, FromFile(parse_mean_lengths)] = Field(
        None, max_length=MAX_UNITS, description="Each class's mean length in frames. Without it lengths aren't scored."
    )
    frame_sampling: int = Field(1, ge=1, description="Boundaries lie on multiples of this many frames.")
    max_length: int | None = Field(None, ge=1, description="The most frames that a segment may have.")
    units: Annotated[list[Annotated[str, Field(max_length=MAX_UNIT_LENGTH)]], FromFile(parse_class_names)] = Field(
        [], max_length=MAX_UNITS, description="The classes' names, in order."
    )
    format: Literal["json", "text"] = Field("json", description="`text` is each frame's label, one a line.")


class SegmentReply(TypedDict):
    """The optimum. `candidate` is the winner's place, from 0; a candidate with no alignment has no score."""

    frames: int
    score: float
    segments: list[Segment]
    frame_labels: list[Label]
    candidate: int
    candidate_scores: list[float | None]
    warnings: list[Notice]


def _segment(service: Service, task: Task[SegmentOptions]) -> Plan[Rendered]:
    options = task.options
    if options.units and options.model:
        raise InvalidInput("`units` names the classes with no model; send either it or `model`")
    if options.frame_shift:
        raise InvalidInput("`frame_shift` doesn't apply, as segments are given in frames")
    given = [
        options.transcript or [],
        *([each] if isinstance(each, str) else each for each in options.candidates or ()),
    ]
    units, kind = options.units, options.scores_kind
    numbered = units or all(is_class_number(label) for each in split_labels(given, ()) for label in each)
    wanted = options.model or (service.catalog.default and not numbered)
    model = service.catalog.choose(options.model, ["scores"]).model if wanted else None
    matrix = read_matrix(service.settings, task.input, options.key, model.units.names if model else units)
    if model and (options.model or len(model.units.names) == matrix.shape[1]):  # the default model only if it fits
        units, kind = list(model.units.names), kind or model.scores_kind
    transcript, *candidates = split_labels(given, units)
    labelled = labelled_scores(
        matrix,
        None if options.transcript is None else transcript,
        None if options.candidates is None else candidates,
        kind,
        units,
        service.settings.limits,
    )
    return Plan(model.name if model else None, partial(_answer, labelled, options))


def _answer(labelled: LabelledScores, options: SegmentOptions) -> Rendered:
    result = best_segmentation(labelled, options.mean_lengths, options.frame_sampling, options.max_length)
    labels = result.frame_labels()
    if options.format == "text":
        return Rendered.text("\n".join(map(str, labels)) + "\n", "text/plain", ())
    return Rendered.json({"frames": len(labels), **vars(result), "frame_labels": labels, "warnings": []})


SEGMENT = Operation(
    name="segment",
    description="Give each label of a transcript one segment of the frames, under a Poisson model of their lengths.",
    options=SegmentOptions,
    inputs=("scores",),
    plan=_segment,
    reply=SegmentReply,
    media_types=["text/plain"],
)
