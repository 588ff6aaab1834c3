import itertools
import json
import math

import numpy as np
import pytest

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.progress import watching_progress
from wordlattice.segmentation import viterbi as boundaries
from wordlattice.segmentation.segment import segment


def scorer(probs, means):
    """The model as it is defined: the score of a class from one frame to another."""
    frames = np.log(probs + 1e-16)
    sums = np.vstack((np.zeros(probs.shape[1]), np.cumsum(frames - frames.max(), 0)))

    def score(label, start, end):
        total = sums[end, label] - sums[start, label]
        if means is None:
            return total
        mode, length = round(means[label]), end - start
        return total + (length - mode) * math.log(mode) - math.lgamma(length + 1) + math.lgamma(mode + 1)

    return score


def random_case(rng, frames, labels):
    probs = rng.dirichlet(np.full(4, rng.choice([0.05, 1, 50])), frames)
    if rng.random() < 0.3:
        probs = np.eye(4)[np.sort(rng.integers(4, size=frames))]  # exact zeros, and many ties
    options = {
        "mean_lengths": rng.uniform(0.6, rng.choice([3, frames]) + 1, 4).tolist() if rng.random() < 0.8 else None,
        "frame_sampling": int(rng.choice([1, 1, 2, 3])),
        "max_length": int(rng.integers(1, frames + 3)) if rng.random() < 0.5 else None,
    }
    return probs, rng.integers(4, size=labels).tolist(), options


def check(probs, transcript, options, optimum):
    if optimum == -math.inf:
        with pytest.raises(InvalidInput, match="no alignment exists"):
            segment(probs, transcript, kind="probs", **options)
        return
    result, score = segment(probs, transcript, kind="probs", **options), scorer(probs, options["mean_lengths"])
    starts, ends = [s.start_frame for s in result.segments], [s.end_frame for s in result.segments]
    assert [s.label for s in result.segments] == transcript and [*starts, len(probs)] == [0, *ends]
    assert all(start % options["frame_sampling"] == 0 for start in starts)
    assert all(0 < length <= (options["max_length"] or len(probs)) for length in np.subtract(ends, starts))
    assert result.score == pytest.approx(optimum, abs=1e-3)
    assert sum(map(score, transcript, starts, ends)) == pytest.approx(optimum, abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_the_optimum_is_that_of_enumeration(seed):
    rng = np.random.default_rng(seed)
    for _ in range(150):
        probs, transcript, options = random_case(rng, int(rng.integers(1, 17)), rng.integers(1, 6))
        frames, step, score = len(probs), options["frame_sampling"], scorer(probs, options["mean_lengths"])
        totals = [-math.inf]
        for inner in itertools.combinations(range(step, frames, step), len(transcript) - 1):
            lengths = np.diff([0, *inner, frames])
            if step <= lengths.min() and lengths.max() <= (options["max_length"] or frames):
                totals.append(sum(map(score, transcript, [0, *inner], [*inner, frames])))
        check(probs, transcript, options, max(totals))


@pytest.mark.parametrize("seed", range(30))
def test_longer_inputs_match_the_quadratic_recursion(seed):
    rng = np.random.default_rng(seed)
    probs, transcript, options = random_case(rng, int(rng.integers(60, 200)), rng.integers(3, 8))
    frames, step, score = len(probs), options["frame_sampling"], scorer(probs, options["mean_lengths"])
    best, longest = {0: 0.0}, options["max_length"] or frames
    for label in transcript:
        best = {
            end: max(
                (total + score(label, at, end) for at, total in best.items() if step <= end - at <= longest),
                default=-math.inf,
            )
            for end in {*range(step, frames, step), frames}
        }
    check(probs, transcript, options, best[frames])


def test_the_reference_cases(shared):
    folder = shared / "reference/length-model"
    cases = [case for case in json.loads((folder / "cases.json").read_text()) if case["exact"]]
    assert cases
    for case in cases:
        means = np.divide(case["mean_lengths"], case["sample_rate"])
        probs, step = np.load(folder / case["probs"]), case["frame_sampling"]
        result = segment(probs, case["transcript"], kind="probs", mean_lengths=means, frame_sampling=step)
        assert result.score == pytest.approx(case["exact"]["score"], abs=1e-3)


PROBS = np.full((9, 3), 0.05) + 0.85 * np.eye(3)[[2, 2, 0, 0, 0, 0, 1, 1, 1]]


def test_the_best_candidate_wins():
    candidates = [[0, 1], [0] * 10, [2, 0, 1], [2, 0, 1]]
    result = segment(PROBS, candidates=candidates, mean_lengths=[4, 3, 2], kind="probs")
    assert (result.candidate, result.score, result.frame_labels()) == (2, 0, [2, 2, 0, 0, 0, 0, 1, 1, 1])
    assert result.candidate_scores == [segment(PROBS, [0, 1], mean_lengths=[4, 3, 2], kind="probs").score, None, 0, 0]


def test_every_kind_of_scores_gives_the_same_result():
    forms = {"probs": PROBS, "log_probs": np.log(PROBS), "logits": np.log(PROBS) + 3}
    forms["log_likelihoods"] = np.log(PROBS) - 90
    scores = [segment(matrix, [0, 1], kind=kind).score for kind, matrix in forms.items()]
    assert scores == pytest.approx([2 * math.log(0.05 / 0.9)] * 4, abs=1e-4)


def test_labels_come_back_as_they_were_given():
    result = segment(PROBS, ["1", "0", "stir"], kind="probs", units=["pour", "stir", "1"])
    assert [(s.label, s.end_frame) for s in result.segments] == [("1", 2), (0, 6), ("stir", 9)]


@pytest.mark.parametrize(
    ("transcript", "options", "message"),
    [
        ([], {}, "is empty"),
        (None, {}, "either"),
        ([3], {}, "from 0 to 2"),
        ([-1], {}, "from 0 to 2"),
        (["stir"], {}, "names need `units`"),
        ([0], {"mean_lengths": [1, 2]}, "has 2 values"),
        ([0, 1], {"mean_lengths": [1, 0.5, 1]}, "class 1 is 0.5"),
        ([0], {"mean_lengths": [math.nan, 1, 1]}, "class 0 is nan"),
        ([0, 1], {"frame_sampling": 5}, "at least 10 frames"),
        ([0], {"frame_sampling": 10**30}, "no alignment exists"),
        ([0, 1], {"max_length": 4}, "can't cover 9 frames"),
        ([0, 1], {"frame_sampling": 4, "max_length": 4}, "last segment needs 5"),
    ],
)
def test_bad_input_names_its_cause(transcript, options, message):
    with pytest.raises(InvalidInput, match=message):
        segment(PROBS, transcript, kind="probs", **options)


def test_too_much_work_is_refused():
    with pytest.raises(TooLarge, match="frame_sampling"):
        segment(np.zeros((100_000, 1)), [0] * 50_000)


def test_one_long_transcript_is_worked_through_in_pieces_with_the_same_result(monkeypatch):
    rng, checkpoints = np.random.default_rng(0), []
    probs, transcript = rng.dirichlet(np.ones(4), 5000), rng.integers(4, size=1000).tolist()
    with watching_progress(checkpoints.append):
        pieces = segment(probs, transcript, kind="probs", mean_lengths=[3, 4, 6, 7])
    monkeypatch.setattr(boundaries, "_CELLS_AT_ONCE", 10**9)
    assert pieces == segment(probs, transcript, kind="probs", mean_lengths=[3, 4, 6, 7])
    assert checkpoints.count(None) >= 4
