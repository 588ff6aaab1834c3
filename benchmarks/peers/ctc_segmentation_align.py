"""usage: ctc_segmentation_align.py UNITS SCORES.npz TEXTS.json PASSES"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from ctc_segmentation import CtcSegmentationParameters, ctc_segmentation, prepare_token_list

units = Path(sys.argv[1]).read_text().split()
matrices, texts = dict(np.load(sys.argv[2])), json.loads(Path(sys.argv[3]).read_text())
config = CtcSegmentationParameters(char_list=units, index_duration=0.02)
column = {name: number for number, name in enumerate(units)}


def word_starts(key):
    """Each word is an utterance, which is how the package times words."""
    tokens = [np.array([column[letter] for letter in word + "|"]) for word in texts[key].upper().split()]
    truth, begins = prepare_token_list(config, tokens)
    timings, _, _ = ctc_segmentation(config, matrices[key], truth)
    return timings[np.add(begins[:-1], 1)].tolist()


passes = []
for _ in range(int(sys.argv[4])):
    began = time.perf_counter()
    starts = {key: word_starts(key) for key in matrices}
    passes.append(time.perf_counter() - began)
megabytes = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
json.dump({"seconds": min(passes), "starts": starts, "megabytes": megabytes}, sys.stdout)
