"""Training and perplexity beside KenLM, command against command; and what rescoring gains and costs.

The text is drawn from the trigram of `en`. For rescoring, the first pass uses only that model's bigrams.
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pocketsphinx

from common import SETS, arguments, scores, timed, transcripts, wer
from wordlattice import Recognizer
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.ngrams import NGrams
from wordlattice.lm.sampling import sample
from wordlattice.lm.scoring import LanguageModel
from wordlattice.lm.writing import write_arpa
from wordlattice.models.folder import load_model
from wordlattice.recognizer.rescoring import rescore, warm_up_rescoring

TRIGRAM = Path(pocketsphinx.get_model_path("en-us/en-us.lm.bin"))
OURS = f"{sys.executable} -m wordlattice lm"


def write_text(path, sentences, words):
    with path.open("w") as file:
        while words > 0:
            if sentence := next(sentences):
                words -= len(sentence)
                print(" ".join(sentence), file=file)


def race(folder, what, ours, theirs):
    """Each command's best of two runs, and what it printed."""
    line = [what]
    for name, command in (("wordlattice", f"{OURS} {ours}"), ("KenLM", theirs)):
        if shutil.which(command.split()[0]):
            runs = [
                timed(
                    lambda c=command: subprocess.run(
                        c, shell=True, cwd=folder, check=True, capture_output=True, text=True
                    )
                )
                for _ in range(2)
            ]
            printed = [row for row in runs[0][1].stdout.splitlines() if "ppl=" in row or "excluding" in row]
            line += [f"| {name} {min(seconds for seconds, _ in runs):.2f} s", *printed]
    print(*line, flush=True)


def training(folder):
    sentences = sample(LanguageModel.of(read_ngrams(TRIGRAM)), np.random.default_rng(0))
    write_text(folder / "train.txt", sentences, args.words)
    write_text(folder / "test.txt", sentences, 100_000)
    for order in args.orders:
        theirs = f"lmplz -o {order} -S 2G -T . --discount_fallback < train.txt > theirs.arpa"
        race(folder, f"order {order}, training", f"train train.txt --order {order} --unk -o ours.arpa", theirs)
        race(folder, "  perplexity", "perplexity ours.arpa test.txt", "query -v summary theirs.arpa < test.txt")


def rescoring(folder):
    trigram = read_ngrams(TRIGRAM)
    unigrams, bigrams = trigram.orders[:2]
    write_arpa(NGrams(trigram.words, [unigrams, bigrams._replace(backoff=0 * bigrams.backoff)]), folder / "lm.arpa")
    (folder / "rescore").mkdir()
    shutil.copyfile(TRIGRAM, folder / "rescore/trigram.lm.bin")
    shutil.copyfile(args.data / "scores/units.txt", folder / "units.txt")
    (folder / "model.toml").write_text('units = "units.txt"\n[language_model]\nsource = "lm.arpa"\n')
    small, big = Recognizer(load_model(folder, folder / "cache")), Recognizer.load("en")
    warm_up_rescoring(small)
    for name in SETS:
        truth, matrices = transcripts(args.data, name), scores(args.data, name)
        searching, first = timed(lambda m=matrices: list(map(small.decode_scores, m.values())))
        seconds, second = timed(lambda f=first: list(map(rescore, f, itertools.repeat("trigram"))))
        direct = list(map(big.decode_scores, matrices.values()))
        rates = (
            wer(truth, {key: r.best.text for key, r in zip(matrices, results, strict=True)})
            for results in (first, second, direct)
        )
        print(
            "{}: word error rate {:.2f} with bigrams, {:.2f} rescored, {:.2f} decoded with trigrams;".format(
                name, *rates
            ),
            f"ms an utterance: search {1000 * searching / len(first):.2f}, rescoring {1000 * seconds / len(first):.2f}",
        )


parser = arguments(__doc__)
parser.add_argument("part", choices=["training", "rescoring"], help="training uses lmplz and query, if on the PATH")
parser.add_argument("--words", type=int, default=10_000_000)
parser.add_argument("--orders", type=int, nargs="+", default=[3, 5])
args = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    (training if args.part == "training" else rescoring)(Path(scratch))
