"""How well an alignment marks a transcript's mistakes, and how seldom it marks right words, under several costs.

Each utterance is aligned as it is, with two words replaced, with three words added, and with four left out.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from wordlattice import Aligner, Recognizer
from wordlattice.scoring.references import parse_transcripts


def mistakes(words, others, rng):
    """Each kind of transcript, with the places of its wrong words."""
    yield "whole", words, set()
    if len(words) >= 8:
        at = int(rng.integers(1, len(words) - 5))
        one, two, three = rng.choice(others, 3).tolist()
        yield "replaced", [*words[:at], one, *words[at + 1 : at + 3], two, *words[at + 4 :]], {at, at + 3}
        yield "added", [*words[:at], one, two, three, *words[at:]], {at, at + 1, at + 2}
        yield "left out", words[:at] + words[at + 4 :], set()


def measure(aligner, utterances):
    rng, counts = np.random.default_rng(0), Counter()
    others = [word for text, _ in utterances for word in text.split() if len(word) > 3]
    for text, scores in utterances:
        for kind, words, wrong in mistakes(
            [word for word in text.split() if word.replace("'", "").isalpha()], others, rng
        ):
            result = aligner.align_scores(scores, " ".join(words) or "a")
            marked = {at for at, word in enumerate(result.words) if word.status != "aligned"}
            counts.update({kind: 1, f"{kind} words": len(words), f"{kind} wrong": len(wrong)})
            counts.update({f"{kind} found": len(marked & wrong), f"{kind} false": len(marked - wrong)})
            counts[f"{kind} skips"] += bool(result.skipped)
    figures = {
        "right words marked": ("whole false", "whole words"),
        "beside wrong ones": ("replaced false", "replaced words"),
        "replaced words marked": ("replaced found", "replaced wrong"),
        "added words marked": ("added found", "added wrong"),
        "whole transcripts with a skip": ("whole skips", "whole"),
        "gaps found": ("left out skips", "left out"),
    }
    return "; ".join(f"{name} {counts[part]}/{counts[whole]}" for name, (part, whole) in figures.items())


def with_costs(recognizer, costs):
    """`costs` are such as `edge=8,unsure=-0.1`."""
    stated = {name: float(value) for name, _, value in (cost.partition("=") for cost in costs.split(",") if cost)}
    tuning = recognizer.model.tuning
    tuning = tuning.model_copy(update={"alignment": tuning.alignment.model_copy(update=stated)})
    return Aligner(Recognizer(replace(recognizer.model, tuning=tuning)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folders", type=Path, nargs="+", help="each has `text`, and an audio file for each id")
    parser.add_argument("--every", type=int, default=1, help="take only each so many utterances")
    parser.add_argument("--costs", nargs="+", default=[""], help="each is such as edge=8,unsure=-0.1")
    args = parser.parse_args()
    recognizer, utterances = Recognizer.load(args.model), []
    for folder in args.folders:
        for key, text in list(parse_transcripts((folder / "text").read_bytes()).items())[:: args.every]:
            utterances.append(
                (text, np.concatenate(list(recognizer.observe_audio(next(folder.glob(f"{key}.*"))).read())))
            )
    for costs in args.costs:
        print(costs or "the model's own", measure(with_costs(recognizer, costs), utterances), sep=": ", flush=True)
