"""Weighted finite-state transducers: their types, their algorithms and OpenFst's files."""
