"""Mean segment lengths: estimated from alignments, and the files that hold them and the labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_UNITS, Limits
from wordlattice.core.text import decode_text, split_lines
from wordlattice.scores.csv import parse_delimited
from wordlattice.scores.read import parse_json
from wordlattice.segmentation.segment import MAX_LABELS, Classes, Label
from wordlattice.units.vocabulary_files import parse_unit_names

Run = tuple[Label, int]
"""A label, and how many frames its segment has."""
_JSON = re.compile(r'\s*(\{\s*"|\[\s*(["\[\]]|-?[\d.]+(e[-+]?\d+)?\s*[,\]]))', re.IGNORECASE)
_BETWEEN_LABELS = re.compile(r"[\s,;]+")


def estimate_mean_lengths(
    alignments: Iterable[Iterable[Run]], *, classes: int | None = None, units: Sequence[str] = ()
) -> list[float]:
    """Each class's mean length in frames. A class that never occurs gets the mean of all segments.

    There are as many classes as `units`, or as `classes` says, or else as the highest label needs.
    """
    if units and classes not in (None, len(units)):
        raise InvalidInput(f"there are {len(units)} units, but {classes} classes")
    if (count := len(units) or classes or 0) > MAX_UNITS:
        raise TooLarge(f"the limit is {MAX_UNITS} classes")
    by_label: dict[Label, list[int]] = defaultdict(list)
    for alignment in alignments:
        for label, length in alignment:
            by_label[label].append(length)
    if not by_label:
        raise InvalidInput("the alignments hold no segments")
    columns = Classes(units, count or MAX_UNITS).columns(list(by_label))
    frames, segments = (np.bincount(columns, list(map(total, by_label.values())), count) for total in (sum, len))
    return np.where(segments > 0, frames / np.maximum(segments, 1), frames.sum() / segments.sum()).tolist()


def parse_alignment(data: bytes, units: Sequence[str] = ()) -> list[Run]:
    """Parse an alignment: a reply of `segment`, or a label for each frame."""
    value = parse_labels(data)
    if not value:
        raise InvalidInput("it holds no labels")
    if isinstance(value, list) and all(isinstance(label, int | str) for label in value):
        return [(label, len(list(run))) for label, run in groupby(split_labels([value], units)[0])]
    try:
        runs = [(part["label"], part["end_frame"] - part["start_frame"]) for part in value["segments"]]
    except (KeyError, TypeError):
        runs = []
    if not runs or not all(isinstance(label, int | str) and length > 0 for label, length in runs):
        raise InvalidInput("JSON must be a list of labels, or have `segments` with label, start_frame and end_frame")
    return runs


def parse_labels(data: bytes) -> Any:
    """JSON's value, or else the lines that hold something."""
    text = decode_text(data)
    if _JSON.match(text):
        return parse_json(data, "the labels", Limits())
    return [line.strip() for line in split_lines(text) if line.strip(" \t,;")]


def split_labels(transcripts: Iterable[Iterable[Label]], units: Sequence[str]) -> list[list[Label]]:
    """Split each transcript's items into labels.

    A text that is no unit's name may be several labels, with spaces, commas or semicolons between them.
    """
    names, capacity = set(units), MAX_LABELS
    split: list[list[Label]] = []
    for items in transcripts:
        split.append(labels := [])
        for item in items:
            if isinstance(item, int) or item in names:
                labels.append(item)
            else:
                parts = filter(None, _BETWEEN_LABELS.split(item, capacity + 1))
                labels += (part if part in names else part.strip('"') for part in parts)
            if len(labels) > capacity:
                raise TooLarge(f"the limit is {MAX_LABELS} labels in all")
        capacity -= len(labels)
    return split


def parse_class_names(data: bytes) -> list[str]:
    """Parse the names of the classes.

    As a file of units, or as lines of a number and then a name, which data sets of actions come with.
    """
    names = parse_unit_names(data)
    rows = [name.split(None, 1) for name in names]
    numbered = all(len(row) == 2 and row[0] == str(number) for number, row in enumerate(rows))
    return [row[1] for row in rows] if numbered else names


def parse_mean_lengths(data: bytes) -> Any:
    """A JSON list, or one column or one row of numbers."""
    text = decode_text(data)
    if _JSON.match(text):
        return parse_json(data, "the mean lengths", Limits())
    try:
        table = parse_delimited(text, Limits())
    except InvalidInput as error:
        raise InvalidInput(str(error).partition(";")[0].replace("the scores", "the mean lengths")) from None
    if min(table.shape) > 1:
        raise InvalidInput(
            f"it has {table.shape[1]} columns; give one number for each class, in order, with a decimal point"
        )
    return table.ravel().tolist()
