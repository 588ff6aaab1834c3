"""Graphs that are built here and not read from a file."""
