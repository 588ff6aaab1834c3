"""Vocabulary files, and scores over their units."""

import struct

import numpy as np


def sentencepiece_model(pieces):
    def field(key, data):
        return bytes([key, len(data)]) + data

    rows = (field(10, piece.encode()) + b"\x15" + struct.pack("<f", -n) + b"\x18\x01" for n, piece in enumerate(pieces))
    return b"".join(field(10, row) for row in rows) + field(18, b"\x18\x02")


def spikes(tokens, names, blank=0):
    """0.98 on each token for two frames, and two blanks after it."""
    columns = [column for token in tokens for column in (names.index(token),) * 2 + (blank, blank)]
    matrix = np.full((len(columns), len(names)), 0.02 / len(names))
    matrix[np.arange(len(columns)), columns] += 0.98
    return np.log(matrix)
