"""The first page of a search over HTTP, in indexes of 100 and 1,000 hours: dev-clean and dev-other under new ids."""

import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from common import arguments, scores, server, timed, transcripts
from wordlattice import KeywordStore, Recognizer
from wordlattice.kws.ingest import Prepared

parser = arguments(__doc__)
parser.add_argument("--hours", type=int, nargs="+", default=[100, 1000])
parser.add_argument("--keep", type=Path, help="build the indexes in this folder, or use those that are there")
args = parser.parse_args()
SETS, COPIES_AT_ONCE = ("dev-clean", "dev-other"), 100


def build(folder, hours):
    recognizer = Recognizer.load("en")
    originals = [
        Prepared.of(key, recognizer.decode_scores(matrix, for_index=True))
        for name in SETS
        for key, matrix in scores(args.data, name).items()
    ]
    copies = round(hours * 3.6e6 / sum(recording.milliseconds for recording in originals))
    with closing(KeywordStore(folder)) as store:
        for first in range(0, copies, COPIES_AT_ONCE):
            batch = range(first, min(first + COPIES_AT_ONCE, copies))
            store.put_prepared("talk", [replace(r, name=f"{r.name}/{copy}") for copy in batch for r in originals])


def queries():
    """Drawn from the running text, so that common words and phrases are as common as they are in speech."""
    rng, texts = np.random.default_rng(0), [t.split() for name in SETS for t in transcripts(args.data, name).values()]
    words = [(text, at) for text in texts for at in range(len(text) - 10)]

    def drawn(length):
        return [" ".join(text[at : at + length]) for text, at in (words[n] for n in rng.integers(len(words), size=100))]

    kinds = {"word": drawn(1)} | {f"{n}-word phrase": [f'"{text}"' for text in drawn(n)] for n in (2, 3, 5, 8, 10)}
    long = [text[at] for text, at in words if len(text[at]) > 5][::15][:100]
    kinds |= {"prefix*": [word[:4] + "*" for word in long], "near~": [word + "~" for word in long]}
    return kinds | {"two words, AND": drawn(2)[:20]}


with tempfile.TemporaryDirectory() as scratch:
    (none := Path(scratch, "none")).mkdir()
    for hours in args.hours:
        if not (folder := Path(args.keep or scratch, str(hours))).exists():
            print(f"{hours} hours: written in {timed(lambda f=folder, h=hours: build(f, h))[0]:.0f} s")
        size = sum(path.stat().st_size for path in folder.iterdir())
        print(f"{hours} hours: {size / hours / 1e6:.2f} MB an hour")
        with server("--graphs", none, "--data", folder) as (client, _):
            for kind, texts in queries().items():
                spent = [
                    timed(lambda q=q: client.get("/v1/indexes/talk/search", params={"q": q}).raise_for_status())[0]
                    for q in texts
                ]
                median, high = 1000 * np.percentile(spent, [50, 95])
                print(f"  {kind}: median {median:.1f} ms, 95th percentile {high:.1f} ms", flush=True)
