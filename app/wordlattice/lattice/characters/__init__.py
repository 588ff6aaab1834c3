"""Lattices whose arcs are characters, and the words that lie between their separators."""
