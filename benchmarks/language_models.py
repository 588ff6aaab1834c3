"""Training and perplexity beside KenLM, command against command; and what rescoring gains and costs.

The text is drawn from the trigram of `en`. For rescoring, the first pass uses only that model's bigrams.
"""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pocketsphinx

from common import SETS, arguments, scores, timed, transcripts, wer
from wordlattice import Recognizer
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.ngrams import NGrams
from wordlattice.lm.writing import write_arpa
from wordlattice.models.load import load_model
from wordlattice.recognizer.rescoring import rescore
from wordlattice.service.warmup import warm_up

TRIGRAM = Path(pocketsphinx.get_model_path("en-us/en-us.lm.bin"))
OURS = f"{sys.executable} -m wordlattice lm"


def write_text(path, words, seed):
    """In another process, since a child's peak memory is never reported as less than its parent's."""
    command = [*OURS.split(), "sample", TRIGRAM, "--count", str(words), "--seed", str(seed)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sampler, path.open("w") as file:
        while words > 0:
            if sentence := next(sampler.stdout).split():
                words -= len(sentence)
                file.write(" ".join(sentence) + "\n")
        sampler.terminate()


def run(folder, command):
    """Its peak memory in megabytes, and what it printed. Linux only."""
    process = subprocess.Popen(command, shell=True, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    printed = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_maxrss / 1024, printed


def race(folder, what, ours, theirs):
    line = [what]
    for name, command in (("wordlattice", f"{OURS} {ours}"), ("KenLM", theirs)):
        if shutil.which(command.split()[0]):
            seconds, (megabytes, printed) = min(timed(partial(run, folder, command)) for _ in range(args.runs))
            line.append(f"| {name} {seconds:.2f} s, {megabytes:.0f} MB")
            line += [row for row in printed.splitlines() if "ppl=" in row or "excluding" in row]
    print(*line, flush=True)


def training(folder):
    write_text(folder / "train.txt", args.words, 0)
    write_text(folder / "test.txt", 100_000, 1)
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
    warm_up(small)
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
parser.add_argument("--runs", type=int, default=2, help="the best of so many counts")
args = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    (training if args.part == "training" else rescoring)(Path(scratch))
