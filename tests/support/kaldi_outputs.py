"""Readers for Kaldi's own outputs."""

from collections import defaultdict

import soundfile

from wordlattice.core.limits import Limits
from wordlattice.scores.kaldi_ark import matrix_entries


def archive(path):
    return {key: read() for key, read in matrix_entries(path.read_bytes(), Limits())}


def ctm(path, shift):
    spans = defaultdict(list)
    for key, _, start, length, label in map(str.split, path.read_text().splitlines()):
        spans[key].append((label, round(float(start) / shift), round((float(start) + float(length)) / shift)))
    return spans


def samples(path):
    return soundfile.read(path, dtype="float32")[0]
