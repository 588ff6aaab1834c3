"""Scores to words: `en` with lattice and index, beside pyctcdecode at its defaults. In process, best of 3 passes."""

from common import SETS, arguments, peer, scores, timed, transcripts, wer
from wordlattice import Recognizer
from wordlattice.service.warmup import warm_up

parser = arguments(__doc__)
parser.add_argument("peer_python", help="a Python with pyctcdecode, kenlm and numpy<2")
parser.add_argument("arpa", help="the English trigram as ARPA")
args = parser.parse_args()
recognizer = Recognizer.load("en")
warm_up(recognizer)


def decode(matrix):
    result = recognizer.decode_scores(matrix)
    result.index()
    return result.best.text


for name in SETS:
    matrices, truth = scores(args.data, name), transcripts(args.data, name)
    seconds, texts = min(timed(lambda m=matrices: {key: decode(m[key]) for key in m}) for _ in range(3))
    files = (args.data / "scores/units.txt", args.arpa, args.data / f"scores/{name}.npz")
    theirs = peer(args.peer_python, "pyctcdecode_search.py", *files)
    audio = 0.02 * sum(map(len, matrices.values()))
    print(
        f"{name}: wordlattice {audio / seconds:.0f}x real time, WER {wer(truth, texts):.2f}; "
        f"pyctcdecode {audio / theirs['seconds']:.0f}x, WER {wer(truth, theirs['texts']):.2f}; "
        f"ratio {theirs['seconds'] / seconds:.1f}"
    )
