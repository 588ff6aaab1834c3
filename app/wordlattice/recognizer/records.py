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


@dataclass
class CharacterEntry(IndexEntry):
    """A word with one segmentation: the start frame of each character, and then the word's end frame."""

    character_frames: list[int]


@dataclass
class Choice:
    """`word` is null for the choice of no word."""

    word: str | None
    posterior: float


@dataclass
class Slot:
    """The words that compete for one place, likeliest first. The times are the likeliest word's, as means."""

    start: float
    end: float
    choices: list[Choice]


@dataclass
class ConfusionNetwork:
    """`text` takes each slot's first choice. It has the least expected number of word errors, which is `risk`."""

    text: str
    risk: float
    slots: list[Slot]
