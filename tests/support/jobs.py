"""Inputs for jobs."""

import numpy as np

from support.folders import LETTERS, npy, peak

SCORES = peak("T H E | C A T _")
SPELLED = {"files": {"scores": npy(SCORES)}, "data": {"units": LETTERS}}


def noise(frames, **options):
    """A request that takes long to search: two clear words, and then noise."""
    logits = np.random.default_rng(frames).normal(0, 1.5, (frames, len(LETTERS)))
    scores = np.vstack([SCORES, peak("| _"), logits]).astype(np.float16)
    return {"files": {"scores": npy(scores)}, "data": {"units": LETTERS, "scores_kind": "logits", **options}}
