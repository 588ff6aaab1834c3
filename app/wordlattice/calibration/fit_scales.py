"""Chooses a model's acoustic scale and word penalty by the errors on transcribed recordings."""

import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from wordlattice.decoder.options import SearchOptions
from wordlattice.scoring.wer import Evaluation

log = logging.getLogger(__name__)
SCALES = ("acoustic_scale", "word_penalty")
_MOST_ROUNDS = 4


def fit_scales(
    decode: Callable[[SearchOptions], Iterable[Evaluation]], options: SearchOptions, free: Collection[str]
) -> SearchOptions:
    """Move those of `SCALES` that are `free` to where the recordings have the fewest errors.

    Each round sweeps the lattices, as Kaldi's `score.sh` does, and decodes again at the best point, since a lattice
    holds few of the paths that distant scales prefer. A move must gain more than twice its standard error.
    """
    errors, points = _sweep(decode, options, free)
    for _ in range(_MOST_ROUNDS):
        own = errors[:, points.index((options.acoustic_scale, options.word_penalty))]
        scale, penalty = best = points[errors.sum(0).argmin()]
        if not _is_clearly_lower(errors[:, points.index(best)], own):
            break
        moved = replace(options, acoustic_scale=scale, word_penalty=penalty)
        errors, points = _sweep(decode, moved, free)
        if (now := errors[:, points.index(best)]).sum() >= own.sum():
            break
        log.info("acoustic_scale %g and word_penalty %g: %d errors, down from %d", *best, now.sum(), own.sum())
        options = moved
    return options


def _is_clearly_lower(errors: np.ndarray, others: np.ndarray) -> bool:
    return bool((gains := others - errors).sum() > 2 * np.sqrt(np.abs(gains).sum()))


def _sweep(
    decode: Callable[[SearchOptions], Iterable[Evaluation]], options: SearchOptions, free: Collection[str]
) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """[recording, point] The errors at each scale and penalty, and those points, of which the first is the options'."""
    scales = [float(f"{options.acoustic_scale * factor:.3g}") for factor in (1.2, 0.85, 1.5, 0.7, 2, 0.5)]
    penalties = [round(options.word_penalty + step, 2) for step in (0.5, -0.5, 1, -1, 2, -2)]
    scales = [options.acoustic_scale, *(scales if "acoustic_scale" in free else ())]
    penalties = [options.word_penalty, *(penalties if "word_penalty" in free else ())]
    sweeps = [evaluation.sweep(scales, penalties) for evaluation in decode(options)]
    return np.array([list(sweep.values()) for sweep in sweeps]), list(sweeps[0])
