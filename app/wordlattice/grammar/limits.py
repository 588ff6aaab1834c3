"""How large a grammar may be."""

MAX_BYTES = 4 << 20
MAX_NESTING = 100
MAX_WORD_LENGTH = 200
MAX_ARCS = 300_000
"""Of the acceptor, with every rule reference and repeat written out."""
