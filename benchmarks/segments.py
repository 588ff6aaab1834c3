"""`segment` on generated scores, in process and over HTTP, beside the quadratic recursion in numpy. Best of 3."""

import argparse
import math
import tempfile

import numpy as np

from common import best_of, npy, server
from wordlattice import segment

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--classes", type=int, default=48)
args = parser.parse_args()
rng = np.random.default_rng(0)


def case(frames, labels, clarity):
    """The true class's logit is higher by `clarity`, in noise of variance 1."""
    transcript = rng.integers(args.classes, size=labels)
    means = rng.uniform(0.5, 1.5, args.classes) * frames / labels
    lengths = rng.multinomial(frames, means[transcript] / means[transcript].sum())
    odds = np.exp(rng.normal(size=(frames, args.classes)) + clarity * np.eye(args.classes)[transcript.repeat(lengths)])
    return np.log(odds / odds.sum(1, keepdims=True)).astype(np.float32), transcript.tolist(), means.tolist()


def quadratic(scores, transcript, means):
    frames = np.arange(len(scores) + 1)
    sums, lengths = np.cumsum(np.pad(scores - scores.max(), ((1, 0), (0, 0))), 0, float), frames[:, None] - frames
    best, factorials = np.where(frames, -np.inf, 0), np.array([math.lgamma(n + 1) for n in frames])
    for label in transcript:
        mode = round(means[label])
        poisson = np.where(frames, (frames - mode) * math.log(mode) - factorials + math.lgamma(mode + 1), -np.inf)
        best = (best - sums[:, label] + poisson[lengths.clip(0)]).max(1) + sums[:, label]
    return best[-1]


def measure(client, frames, labels, clarity):
    scores, transcript, means = case(frames, labels, clarity)
    seconds, result = best_of(lambda: segment(scores, transcript, mean_lengths=means))
    files, fields = {"scores": npy(scores)}, {"transcript": str(transcript), "mean_lengths": str(means)}
    http, _ = best_of(lambda: client.post("/v1/segment", files=files, data=fields).raise_for_status())
    line = f"{frames} frames, {labels} labels, clarity {clarity}: {1000 * seconds:.2f} ms, by HTTP {1000 * http:.1f} ms"
    if frames <= 2000:
        slow, score = best_of(lambda: quadratic(scores, transcript, means))
        line += f"; quadratic {1000 * slow:.0f} ms, whose score differs by {abs(score - result.score):.1g}"
    print(line)


with tempfile.TemporaryDirectory() as no_models, server("--graphs", no_models) as (client, _):
    for frames, labels in ((2000, 10), (100_000, 100)):
        for clarity in (0, 1, 4):
            measure(client, frames, labels, clarity)
