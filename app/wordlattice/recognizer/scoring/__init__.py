"""Word error rates: of a best path, of the best that a lattice holds, and under other scales."""
