"""What hints do for rare words, what they do to the others, and what 1,000 of them cost.

A word is rare if it isn't among the language model's 10,000 likeliest. Each utterance is hinted with its own rare words
and 100 distractors: half are rare words of other utterances, half rare words of the lexicon.
"""

import json

import jiwer
import numpy as np

from common import SETS, arguments, decode, npy, scores, server, timed, transcripts
from wordlattice import Recognizer
from wordlattice.lm.unigrams import gapped

args = arguments(__doc__).parse_args()
recognizer, rng = Recognizer.load("en"), np.random.default_rng(1)
language = recognizer.model.search_space
words = [word for word in language.vocabulary.names if recognizer.model.units.spell(word)]
ranked = [words[at] for at in np.argsort(language.unigrams.costs(gapped("\n".join(words).upper())), kind="stable")]
common, lexicon = set(ranked[:10_000]), np.array(ranked[10_000:])


def errors(truth, text, hinted):
    """Errors on hinted words (a missed one, or an inserted one), and on the others."""
    counts, said, heard = np.zeros(2, int), truth.split(), text.split()
    for chunk in jiwer.process_words(truth, text).alignments[0]:
        inserted = heard[chunk.hyp_start_idx : chunk.hyp_end_idx] if chunk.type == "insert" else []
        for word in inserted + said[chunk.ref_start_idx : chunk.ref_end_idx] * (chunk.type != "equal"):
            counts[int(word not in hinted)] += 1
    return counts


def ratio(run, lists):
    """Time with a new list for each utterance over time with none, each the best of five passes."""
    passes = [[timed(lambda h=hints: run(h))[0] for hints in (lists, [[]] * len(lists))] for _ in range(5)]
    hinted, plain = np.min(passes, axis=0)
    return f"{hinted / plain:.2f}x ({1000 * (hinted - plain) / len(lists):+.2f} ms)"


with server() as (client, _):
    for name in SETS:
        matrices, truth = scores(args.data, name), transcripts(args.data, name)
        rare = {key: set(text.split()) - common for key, text in truth.items()}
        counts = np.zeros((2, 2), int)
        for key, matrix in matrices.items():
            others = sorted(set().union(*rare.values()) - rare[key])
            hints = [
                *sorted(rare[key]),
                *rng.choice(others, 50, replace=False).tolist(),
                *rng.choice(lexicon, 50).tolist(),
            ]
            for row, given in zip(counts, ([], hints), strict=True):
                row += errors(truth[key], recognizer.decode_scores(matrix, hints=given).best.text, set(hints))
        print(
            f"{name}: errors on rare words {counts[0, 0]} -> {counts[1, 0]}, on others {counts[0, 1]} -> {counts[1, 1]}"
        )

        def in_process(lists, matrices=matrices):
            return [recognizer.decode_scores(m, hints=h).best for m, h in zip(matrices.values(), lists, strict=True)]

        def over_http(lists, matrices=matrices):
            pairs = zip(matrices.values(), lists, strict=True)
            return [decode(client, "scores", npy(m), hints=json.dumps(h)) for m, h in pairs]

        fresh = [rng.choice(lexicon, 1000).tolist() for _ in matrices]
        for label, lists in (("a new list each time", fresh), ("the same list", fresh[:1] * len(fresh))):
            print(f"  1,000 hints, {label}: in process {ratio(in_process, lists)}, over HTTP {ratio(over_http, lists)}")
    files = [path.read_bytes() for path in sorted((args.data / "speech/dev-other").glob("*.flac"))[:8]]

    def from_audio(lists):
        return [decode(client, "audio", file, hints=json.dumps(h)) for file, h in zip(files, lists, strict=True)]

    print(f"from audio, over HTTP, a new list each time: {ratio(from_audio, fresh[:8])}")
