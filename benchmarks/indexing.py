"""Indexing an archive of word-aligned lattices, as commands on one core: `wordlattice add` beside Kaldi's tools."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import SETS, arguments, scores
from wordlattice import Recognizer
from wordlattice.lattice.io.kaldi import write_kaldi

parser = arguments(__doc__)
parser.add_argument("kaldi", type=Path, help="the folder of Kaldi's programs")
parser.add_argument("--minutes", type=float, default=120, help="each set is repeated until it lasts so long")
parser.add_argument("--sets", nargs="+", default=list(SETS))
parser.add_argument("--joined", type=int, default=1, help="utterances in a recording; 35 make 5 minutes")
args = parser.parse_args()
recognizer = Recognizer.load("en")
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def run(*command, cwd):
    """The processor's seconds, the system's included."""
    before = os.times()
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


for name in args.sets:
    matrices = list(scores(args.data, name).values())
    parts = (np.vstack(matrices[at : at + args.joined]) for at in range(0, len(matrices), args.joined))
    results = list(map(recognizer.decode_scores, parts))
    results *= max(1, round(60 * args.minutes / sum(result.duration for result in results)))
    labels = {word: n for n, word in enumerate({word: 0 for r in results for word in r.lattice.words[1:]}, 1)}
    hours = sum(result.duration for result in results) / 3600
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        entries = (write_kaldi(result.lattice, labels, f"u{n}", binary=True) for n, result in enumerate(results))
        (folder / "lat.ark").write_bytes(b"".join(entries))
        (folder / "words.txt").write_text("".join(f"{word} {label}\n" for word, label in labels.items()))
        (folder / "ids").write_text("".join(f"u{n} {n + 1}\n" for n in range(len(results))))
        add = ("add", "i", "lat.ark", "--symbols", "words.txt", "--data", "data", "--jobs", "1")
        ours = run(sys.executable, "-m", "wordlattice", *add, cwd=folder)
        flags = ("--max-silence-frames=100", "--allow-partial=true", "--max-states-scale=4")  # as Kaldi's recipes do
        each = run(args.kaldi / "lattice-to-kws-index", *flags, "ark:ids", "ark:lat.ark", "ark:each", cwd=folder)
        union = run(args.kaldi / "kws-index-union", "--skip-optimization=true", "ark:each", "ark:index", cwd=folder)
        sizes = [(folder / file).stat().st_size / hours / 1e6 for file in ("data/indexes.sqlite", "index")]
    print(
        f"{name}, {hours:.1f} h: wordlattice {ours:.2f} s, {sizes[0]:.1f} MB an hour; "
        f"lattice-to-kws-index {each:.2f} s (and its union {union:.2f} s), {sizes[1]:.1f} MB an hour; "
        f"ratio {(each + union) / ours:.2f}",
        flush=True,
    )
