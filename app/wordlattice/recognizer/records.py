"""What a result is made of. The HTTP reply holds these same records."""

from dataclasses import dataclass


@dataclass
class Cost:
    """Negative natural logs. `graph` and `acoustic` are unscaled; `total` applies the scales and the word penalty."""

    total: float
    graph: float
    acoustic: float


@dataclass
class Word:
    """Times are seconds. The frames, half-open, are where the search put the word; the times may be refined."""

    word: str
    start: float
    end: float
    start_frame: int
    end_frame: int
    confidence: float


@dataclass
class IndexEntry(Word):
    """One place where a word may have been said. `posterior` is exact; `confidence` is calibrated."""

    posterior: float


@dataclass
class Hypothesis:
    """A word sequence, with the costs and times of its best path."""

    text: str
    confidence: float
    cost: Cost
    words: list[Word]


@dataclass
class UnitRun:
    """Consecutive frames that read one unit."""

    label: str
    start_frame: int
    end_frame: int
