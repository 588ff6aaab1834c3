"""usage: pyctcdecode_search.py UNITS ARPA SCORES.npz...

UNITS has a name on each line. For each file of scores: the texts, and the CPU seconds of the best of three passes.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from pyctcdecode import build_ctcdecoder

names = Path(sys.argv[1]).read_text().lower().split()
decoder, results = build_ctcdecoder(names, sys.argv[2]), []
for file in sys.argv[3:]:
    matrices, passes = dict(np.load(file)), []
    for _ in range(3):
        began = time.process_time()
        texts = {key: decoder.decode(matrix) for key, matrix in matrices.items()}
        passes.append(time.process_time() - began)
    results.append({"seconds": min(passes), "texts": texts})
json.dump(results, sys.stdout)
