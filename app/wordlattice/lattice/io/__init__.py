"""Lattices in files: our JSON, Kaldi's archives and HTK's SLF."""
