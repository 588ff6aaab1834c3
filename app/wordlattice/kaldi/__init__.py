"""Kaldi's model files."""
