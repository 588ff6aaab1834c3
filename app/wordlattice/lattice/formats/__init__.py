"""Lattices in files: our JSON, Kaldi's archives, HTK's SLF, and drawings."""
