"""Scores to words, with lattice and index, beside pyctcdecode at its defaults with the same trigram.

`en` reads letters and `parakeet-ctc` 1,025 word pieces. CPU time in process, best of 3 passes. For the pieces, error
rates are taken after Whisper's normaliser (`pip install whisper-normalizer`).
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from common import SETS, arguments, peer, scores, transcripts, wer
from wordlattice import Recognizer

REAL_SETS = ("meeting", "sales", "accented")
parser = arguments(__doc__)
parser.add_argument("peer_python", help="a Python with pyctcdecode, kenlm and numpy<2")
parser.add_argument("arpa", help="the English trigram as ARPA")
parser.add_argument("--model", default="en", help="en, or parakeet-ctc or a folder with its units")
parser.add_argument("--scores", help="for the pieces: saved scores of each set of DATA/real, such as scores/{}.npz")
args = parser.parse_args()
recognizer = Recognizer.load(args.model)


def real_set(name):
    folder = args.data / "real" / name
    truth = dict(line.split(" ", 1) for line in (folder / "text").read_text().splitlines())
    if args.scores:
        return dict(np.load(args.scores.format(name))), truth
    return {key: np.vstack(list(recognizer.observe_audio(folder / f"{key}.flac").read())) for key in truth}, truth


def our_pass(matrices):
    began, texts = time.process_time(), {}
    for key, matrix in matrices.items():
        result = recognizer.decode_scores(matrix)
        result.index()
        texts[key] = result.best.text
    return time.process_time() - began, texts


if args.model == "en":
    sets, normal = {name: (scores(args.data, name), transcripts(args.data, name)) for name in SETS}, str
else:
    from whisper_normalizer.english import EnglishTextNormalizer

    sets, normal = {name: real_set(name) for name in REAL_SETS}, EnglishTextNormalizer()


def error_rate(truth, texts):
    truth = {key: normal(text) for key, text in truth.items()}
    return wer(truth, {key: normal(text) for key, text in texts.items() if truth[key].strip()})


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "units.txt").write_text("\n".join(recognizer.model.units.names))
    for name, (matrices, _) in sets.items():
        np.savez(Path(folder, name), **matrices)
    files = [Path(folder, f"{name}.npz") for name in sets]
    peers = peer(args.peer_python, "pyctcdecode_search.py", Path(folder, "units.txt"), args.arpa, *files)

for (name, (matrices, truth)), theirs in zip(sets.items(), peers, strict=True):
    seconds, texts = min((our_pass(matrices) for _ in range(3)), key=lambda timed: timed[0])
    audio = recognizer.model.frame_shift * sum(map(len, matrices.values()))
    print(
        f"{name}: wordlattice {audio / seconds:.0f}x real time, WER {error_rate(truth, texts):.2f}; "
        f"pyctcdecode {audio / theirs['seconds']:.0f}x, WER {error_rate(truth, theirs['texts']):.2f}; "
        f"ratio {theirs['seconds'] / seconds:.1f}"
    )
