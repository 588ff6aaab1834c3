"""A component as its file lists it: a type and named values. Most of those matter only to training."""

from dataclasses import dataclass
from typing import Any

from wordlattice.core.errors import InvalidInput
from wordlattice.kaldi.io import KaldiReader

# A binary file doesn't say which of its numbers are integers.
_INTEGERS = {"Dim", "BlockDim", "InputDim", "OutputDim", "NumBlocks"}
_INTEGERS |= {"NumFiltersIn", "HeightIn", "HeightOut", "HeightSubsampleOut"}
_INTEGER_LISTS = {"TimeOffsets", "RequiredTimeOffsets", "ColumnMap", "Sizes"}
CONVOLUTION = "TimeHeightConvolutionComponent"
MAX_WIDTH = 1 << 18
"""Of the values that a node has for each frame."""


@dataclass(frozen=True, slots=True, eq=False)
class Component:
    """One nnet3 component: its type, and its values by name."""

    kind: str
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        if name not in self.fields:
            raise InvalidInput(f"a {self.kind} lacks its {name}")
        return self.fields[name]

    @property
    def time_offsets(self) -> list[int]:
        """The frames of its input that it reads, relative to that of its output."""
        if self.kind == CONVOLUTION:
            return sorted(set(self["Offsets"][::2].tolist()))
        return self["TimeOffsets"].tolist() if self.kind == "TdnnComponent" else [0]


def read_component(reader: KaldiReader, kind: str) -> Component:
    """Read one component.

    The reader stands after the component's opening token.
    """
    fields: dict[str, Any] = {}
    while (name := reader.token().strip("<>")).lstrip("/") != kind:
        while (ahead := reader.ahead()) not in (b"<", b""):
            fields.setdefault(name, _value(reader, kind, name, ahead))
    return Component(kind, fields)


def _value(reader: KaldiReader, kind: str, name: str, ahead: bytes) -> Any:
    if (kind, name) == (CONVOLUTION, "Offsets"):
        return reader.integers(2)
    if name in _INTEGER_LISTS and (name, ahead) != ("ColumnMap", b"F"):  # older files have it as real numbers
        return reader.integers()
    if reader.at_array():
        return reader.array()
    if ahead in (b"T", b"F"):
        return reader.flag()
    return check_width(reader.integer(), f"the {name} of a {kind}") if name in _INTEGERS else reader.real()


def check_width(width: int, what: str, most: int = MAX_WIDTH) -> int:
    """Refuse a dimension that no network has, or else return it."""
    if not 0 <= width <= most:
        raise InvalidInput(f"{what} is {width}, but must be from 0 to {most}")
    return width
