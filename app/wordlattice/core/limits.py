"""How much one request may ask for."""

from dataclasses import dataclass

MAX_GRAMMAR_BYTES = 4 << 20
MAX_GRAMMAR_NESTING = 100
MAX_GRAMMAR_WORD_LENGTH = 200
MAX_GRAMMAR_ARCS = 300_000
"""Of the acceptor, with every rule reference and repeat written out."""
MAX_LABEL = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Limits:
    """The limits that an operator may change."""

    max_audio_seconds: float = 4 * 3600
    max_frames: int = 1_500_000
    max_matrix_cells: int = 100_000_000
    max_text_bytes: int = 128 << 20
    max_search_seconds: float = 600


MAX_UNITS = 100_000
MAX_UNIT_LENGTH = 64
MAX_SEPARATORS = 100
MAX_UNIT_PAIRS = 5_000_000  # units that spell, times those that don't: each pair is an arc
MAX_LATTICE_ARCS = 5_000_000
MAX_ARC_FRAMES = 200_000_000  # the lengths of a posted lattice's arcs, added up
MAX_WORD_LENGTH = 256
MAX_ARCHIVE_ENTRIES = 200_000
MAX_NBEST = 1000
MAX_HINTS = 10_000
MAX_HINT_LENGTH = 200
