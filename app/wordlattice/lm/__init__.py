"""N-gram models and hints, both stored as back-off automata."""
