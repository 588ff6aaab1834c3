"""Word alignment: from a state-level lattice to one with an arc for each word."""
