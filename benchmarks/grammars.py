"""What a new grammar costs, beside PocketSphinx; and how well `no_match` tells listed phrases from other speech.

The speech is cut into stretches of one to six words. Each is decoded with a list of 50 phrases that has its own
("listed"), has only others ("unrelated"), or has its own with one word replaced ("one word off").
"""

import random
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pocketsphinx

from common import SETS, arguments, decode, npy, scores, server, timed, transcripts
from wordlattice import Recognizer
from wordlattice.lattice.confidence import fit_logistic
from wordlattice.models.tuning import Tuning
from wordlattice.recognizer.grammar import GrammarRecognizer, fit_features
from wordlattice.service.warmup import warm_up

LIST, STRETCHES = 50, 600
FORMS = {
    "phrases": list,
    "JSGF": lambda phrases: f"#JSGF V1.0; grammar g; public <a> = {' | '.join(phrases)};",
    "ABNF": lambda phrases: f"#ABNF 1.0;\nlanguage en; public $a = {' | '.join(phrases)};",
    "XML": lambda phrases: (
        '<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" xml:lang="en" root="a"><rule id="a"><one-of>'
        + "".join(f"<item>{phrase}</item>" for phrase in phrases)
        + "</one-of></rule></grammar>"
    ),
}


def median_ms(work, cases):
    return f"{1000 * np.median([timed(lambda case=case: work(case))[0] for case in cases]):.1f}"


def compile_times(en, matrix):
    sphinx = pocketsphinx.Decoder(lm=None, loglevel="FATAL")
    words = [word for word in en.model.search_space.vocabulary.names if word.isalpha() and sphinx.lookup_word(word)]

    def lists(size, count=7):
        return [[" ".join(rng.choices(words, k=3)) for _ in range(size)] for _ in range(count)]

    def theirs(text):
        sphinx.add_jsgf_string(name := str(time.monotonic()), text)
        sphinx.activate_search(name)

    for size in (10, 1000, 10_000):
        line = [f"{size} phrases of three words, ms:"]
        for name, write in FORMS.items():
            make = GrammarRecognizer.of_phrases if name == "phrases" else GrammarRecognizer.of_grammar
            line.append(f"{name} {median_ms(lambda given, make=make: make(en, given), map(write, lists(size, 5)))},")
        print(*line, "PocketSphinx", median_ms(theirs, map(FORMS["JSGF"], lists(size, 1 if size > 1000 else 5))))
    with server() as (client, _):

        def request(phrases):
            decode(client, "scores", npy(matrix), **({"grammar": FORMS["JSGF"](phrases)} if phrases else {}))

        fresh = lists(1000)
        new, repeated, plain = (median_ms(request, cases) for cases in (fresh, fresh, [None] * 7))
        print(f"a request with 1,000 phrases, ms: new {new}, repeated {repeated}, with no grammar {plain}")


def stretches(en, name):
    truth, found = transcripts(args.data, name), []
    for key, matrix in scores(args.data, name).items():
        words = GrammarRecognizer.of_phrases(en, [truth[key]]).decode_scores(matrix).best.words
        cuts = [
            0,
            *((a.end_frame + b.start_frame + 1) // 2 for a, b in pairwise(words)),
            len(matrix),
        ]
        first = 0
        while first < len(words):
            end = min(first + rng.choice([1, 1, 2, 2, 3, 4, 6]), len(words))
            found.append((" ".join(word.word for word in words[first:end]), matrix[cuts[first] : cuts[end]]))
            first = end
    rng.shuffle(found)
    return [stretch for stretch in found if len(stretch[0]) >= 3]


def trials(en, found):
    """The kind of list, what was said, and the result."""
    vocabulary = [word for text, _ in found for word in text.split() if len(word) > 2]

    def one_off(text):
        words = text.split()
        words[rng.randrange(len(words))] = rng.choice(vocabulary)
        return " ".join(words)

    for first in range(0, min(len(found), STRETCHES), LIST):
        group = found[first : first + LIST]
        said = sorted({text for text, _ in group})
        others = {"unrelated": [text for text, _ in rng.sample(found, LIST)], "one word off": map(one_off, said)}
        for kind, phrases in {
            "listed": said,
            **{k: [p for p in v if p not in said] for k, v in others.items()},
        }.items():
            restricted = GrammarRecognizer.of_phrases(en, phrases)
            yield from ((kind, text, restricted.decode_scores(matrix)) for text, matrix in group)


def matching(en):
    lenient = Recognizer(replace(en.model, tuning=Tuning(rejection={"least_fit": 0})))  # aligns even noisy speech
    cut = {name: stretches(lenient, name) for name in SETS}
    if args.fit:
        results = [(text, result) for found in cut.values() for _, text, result in trials(lenient, found)]
        features = np.array([fit_features(*result.evidence(result.best_arcs)) for _, result in results])
        right = np.array([result.best.text == text for text, result in results], float)
        bias, *slopes = fit_logistic(features, right)
        print("weights at even odds:", np.round([bias - np.log(right.mean() / (1 - right.mean())), *slopes], 1))
        return
    for name, found in cut.items():
        outcomes = {}
        for kind, text, result in trials(en, found):
            missed = result.warns("no_match")
            wrong = not missed and result.best.text != text
            outcomes.setdefault(kind, []).append((missed, wrong, wrong and result.best.confidence > 0.8))
        for kind, rows in outcomes.items():
            missed, wrong, sure = 100 * np.mean(rows, axis=0)
            print(
                f"{name}, {kind} ({len(rows)}), %: no_match {missed:.1f}, wrong {wrong:.1f}, wrong above 0.8 {sure:.1f}"
            )


parser = arguments(__doc__)
parser.add_argument("part", choices=["speed", "matching"])
parser.add_argument("--fit", action="store_true", help="matching: fit the weights of [tuning.rejection] instead")
args, rng, en = parser.parse_args(), random.Random(1), Recognizer.load("en")
warm_up(en)
if args.part == "speed":
    compile_times(en, next(iter(scores(args.data, "dev-clean").values()))[:100])
else:
    matching(en)
