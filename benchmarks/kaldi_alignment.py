"""WAV and transcript to word times with a Kaldi GMM of MFCCs and deltas, beside Kaldi's aligner.

Run it on one core: `taskset -c 0`. Loading is left out: Kaldi is also timed on one recording, and that is taken off.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from common import best_of
from kaldi_systems import Workshop
from wordlattice import Aligner
from wordlattice.service.warmup import warm_up

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kaldi", type=Path, help="a folder with Kaldi's programs in bin/")
parser.add_argument("model", type=Path, help="with its tree, L_disambig.fst, disambig.int and word_boundary.int")
parser.add_argument("speech", type=Path, help="a folder with `text` and wav/ID.wav")
parser.add_argument("--copies", type=int, default=20)
args = parser.parse_args()
aligner = Aligner.load(args.model.resolve())
warm_up(aligner.recognizer)
system, rows = aligner.recognizer.model.kaldi, (args.speech / "text").read_text().splitlines() * args.copies
jobs = [(args.speech.resolve() / f"wav/{key}.wav", text) for key, text in (row.split(" ", 1) for row in rows)]
layout, label = system.layout, {word: number for number, word in system.words.items()}
PIPELINE = f"""
compute-mfcc-feats --config={layout.conf("mfcc.conf")} scp:list ark:mfcc; compute-cmvn-stats ark:mfcc ark:cmvn
compile-train-graphs --read-disambig-syms={layout.beside_graph("disambig.int")} {layout.beside_model("tree")} \
  {layout.model} {layout.beside_graph("L_disambig.fst")} ark:text ark:graphs
apply-cmvn ark:cmvn ark:mfcc ark:- | add-deltas ark:- ark:- |
  gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 {layout.model} ark:graphs \
  ark:- ark:- | linear-to-nbest ark:- ark:text '' '' ark:- |
  lattice-align-words {layout.beside_graph("word_boundary.int")} {layout.model} ark:- ark:- | nbest-to-ctm ark:- -
"""


def kaldi(jobs):
    with tempfile.TemporaryDirectory() as scratch:
        shop = Workshop(args.kaldi.resolve(), Path(scratch))
        shop.write("list", (f"{at:05} {wav}" for at, (wav, _) in enumerate(jobs)))
        shop.write(
            "text", (" ".join([f"{at:05}", *(str(label[w]) for w in job[1].split())]) for at, job in enumerate(jobs))
        )
        return best_of(lambda: shop.shell(PIPELINE))


ours, words = best_of(lambda: [aligner.align_audio(*job).words for job in jobs])
(loading, _), (seconds, ctm), times = kaldi(jobs[:1]), kaldi(jobs), defaultdict(list)
for key, _, start, length, *_ in map(str.split, ctm.splitlines()):
    times[int(key)].append((float(start), float(start) + float(length)))
gaps = np.concatenate([abs(np.subtract([(w.start, w.end) for w in words[at]], times[at])) for at in times])
audio = sum(soundfile.info(wav).duration for wav, _ in jobs)
print(
    f"{audio:.0f} s: wordlattice {audio / ours:.0f}x real time, Kaldi {audio / (seconds - loading):.0f}x, "
    f"ratio {(seconds - loading) / ours:.2f}; {100 * (gaps < 0.0101).mean():.1f}% of word edges agree within a frame"
)
