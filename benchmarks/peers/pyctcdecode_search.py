"""usage: pyctcdecode_search.py UNITS ARPA SCORES.npz"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from pyctcdecode import build_ctcdecoder

decoder = build_ctcdecoder(Path(sys.argv[1]).read_text().lower().split(), sys.argv[2])
matrices = dict(np.load(sys.argv[3]))
passes = []
for _ in range(3):
    began = time.perf_counter()
    texts = {key: decoder.decode(matrix) for key, matrix in matrices.items()}
    passes.append(time.perf_counter() - began)
json.dump({"seconds": min(passes), "texts": texts}, sys.stdout)
