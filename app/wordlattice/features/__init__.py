"""Acoustic features: mel filterbanks, MFCCs, CMVN and splicing."""
