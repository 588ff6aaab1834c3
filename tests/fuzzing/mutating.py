"""Damage that knows of lines, fields and 32-bit words. Kernels tell atheris nothing of their branches."""

import re
import struct

import numpy as np

_NUMBERS = "0 1 2 3 7 -1 -2 0.5 1e-320 1e9 1e19 -1e19 3e38 -3e38 1e300 -1e300 1e999 nan inf -inf 99999 2147483647"
_FIELDS = [*_NUMBERS.encode().split(), b"", b"9" * 19, b"9" * 5000, b"[ ]", b"null", b"\0", "\u0663\u00b2".encode()]
_WORDS = [struct.pack("<i", number) for number in (0, 1, 2, 3, 7, -1, -2, 99999, 2**31 - 1, -(2**31))]
_WORDS += [struct.pack("<f", number) for number in (np.nan, np.inf, -np.inf, 3e38, -3e38, 1e19, -1e19, -5)]
_PARTS = (rb"-?\d[\d.]*(e-?\d+)?", rb"[^\s,;=()]+", rb"[^\n]*\n", rb"(?s).", rb"\[[^\]]*\]")


def mutated(data, random):
    """With one change, or a few."""
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        is_binary = b"\0" in data
        parts = [match.span() for match in re.finditer(_PARTS[3] if is_binary else random.choice(_PARTS), data)]
        (start, end), other = (random.choice(parts or [(0, 0)]) for _ in range(2))
        if random.random() < 0.03:
            data = data[:start]
        elif is_binary and random.random() < 0.8:
            data = data[:start] + random.choice(_WORDS) + data[start + 4 :]
        else:
            choices = [random.choice(_FIELDS)] * 3 + [data[slice(*other)], data[start:end] * random.choice([0, 2, 50])]
            data = data[:start] + random.choice(choices) + data[end:]
    return data
