"""Word error rates: of a best path, of the lattice oracle, and under other scales."""
