"""What hints do for rare words, what harm they do when they aren't said, and what 1,000 of them cost.

A word is rare if it isn't among the language model's 10,000 likeliest. For the gain, each utterance is hinted with its
own rare words and 100 distractors: half are rare words of other utterances, half rare words of the lexicon. For the
harm, it is hinted with phrases that it doesn't hold, and the transcripts that change are counted.
"""

import json
from collections import Counter

import jiwer
import numpy as np

from common import SETS, arguments, decode, npy, scores, server, timed, transcripts
from wordlattice import Recognizer
from wordlattice.lm.unigrams import gapped

parser = arguments(__doc__)
parser.add_argument("part", choices=["gain", "harm", "speed"])
parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
args = parser.parse_args()
recognizer, rng = Recognizer.load("en"), np.random.default_rng(1)
language = recognizer.model.search_space
words = [word for word in language.vocabulary.names if recognizer.model.units.spell(word)]
ranked = [words[at] for at in np.argsort(language.unigrams.costs(gapped("\n".join(words))), kind="stable")]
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


def text_of(matrix, hints=()):
    return recognizer.decode_scores(matrix, hints=hints).best.text


def gain(name):
    matrices, truth = scores(args.data, name), transcripts(args.data, name)
    rare = {key: set(text.split()) - common for key, text in truth.items()}
    counts = np.zeros((3, 2), int)
    for key, matrix in matrices.items():
        others, said = sorted(set().union(*rare.values()) - rare[key]), truth[key].split()
        distractors = [*rng.choice(others, 50, replace=False).tolist(), *rng.choice(lexicon, 50).tolist()]
        phrases = [" ".join(said[max(at - 1, 0) : at + 2]) for at, word in enumerate(said) if word in rare[key]]
        for row, hints in zip(counts, ([], [*sorted(rare[key]), *distractors], phrases + distractors), strict=True):
            row += errors(truth[key], text_of(matrix, hints), rare[key] | set(distractors))
    for label, (on_rare, on_others) in zip(("no hints", "words", "phrases of three"), counts, strict=True):
        print(f"{name}, {label}: {on_rare} errors on rare words, {on_others} on others")


def unsaid_hints(said, other):
    """Lists of hints that an utterance doesn't hold, by their kind. `other` is another utterance."""
    at = rng.integers(max(len(said) - 3, 1))
    three, word = said[at : at + 3], str(rng.choice(lexicon))
    usual = rng.choice([word for word in ranked[:100] if word not in said])
    kinds = {
        "three words said, then a rare one": [[*three, word]],
        "three words said, then a common one": [[*three, usual]],
        "a rare word, then three said": [[word, *three]],
        "up to 20 words said, with one replaced": [
            [*said[: len(said[:20]) // 2], word, *said[len(said[:20]) // 2 + 1 : 20]]
        ],
        "another utterance's words": [other[:4], other[:20]],
        "1,000 distractors": [[word] for word in rng.choice(lexicon, 1000) if word not in said],
    }
    return {kind: [" ".join(hint)[:200] for hint in hints] for kind, hints in kinds.items()}


def harm(name):
    matrices, truth, changed = scores(args.data, name), transcripts(args.data, name), Counter()
    for key, other in zip(matrices, np.roll(list(matrices), len(matrices) // 2), strict=True):
        plain = text_of(matrices[key])
        for kind, hints in unsaid_hints(truth[key].split(), truth[other].split()).items():
            changed[kind] += text_of(matrices[key], hints) != plain
    for kind, count in changed.items():
        print(f"{name}, {kind}: {count} of {len(matrices)} transcripts changed")


def speed(name):
    matrices = list(scores(args.data, name).values())
    fresh = [rng.choice(lexicon, 1000).tolist() for _ in matrices]
    with server("--graphs", "en") as (client, _):

        def in_process(lists):
            return list(map(text_of, matrices, lists))

        def over_http(lists):
            return [decode(client, "scores", npy(m), hints=json.dumps(h)) for m, h in zip(matrices, lists, strict=True)]

        for label, lists in (("a new list each time", fresh), ("the same list", fresh[:1] * len(fresh))):
            print(f"{name}, {label}: in process {ratio(in_process, lists)}, over HTTP {ratio(over_http, lists)}")


for name in args.sets:
    {"gain": gain, "harm": harm, "speed": speed}[args.part](name)
