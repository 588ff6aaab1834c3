"""The first page of a search over HTTP, in indexes of 100 and 1,000 hours: dev-clean and dev-other under new ids."""

import os
import pickle
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np

from common import arguments, scores, server, timed, transcripts
from wordlattice import KeywordStore, Recognizer
from wordlattice.core.errors import NotFound
from wordlattice.kws.ingest import BATCH_MILLISECONDS, Prepared
from wordlattice.kws.metadata import encoded

SETS, DAYS, AGENTS, QUERIES = ("dev-clean", "dev-other"), 1000, 50, 100


def decoded(data, folder, joined):
    """Each `joined` utterances are one recording."""
    if not (path := folder / f"decoded-{joined}.pickle").exists():
        recognizer, matrices = Recognizer.load("en"), [m for name in SETS for m in scores(data, name).values()]
        parts = (np.vstack(matrices[at : at + joined]) for at in range(0, len(matrices), joined))
        results = (recognizer.decode_scores(part, for_index=True) for part in parts)
        path.write_bytes(pickle.dumps([Prepared.of(str(number), result) for number, result in enumerate(results)]))
    return pickle.loads(path.read_bytes())


def build(store, index, originals, hours):
    """Dates rise as recordings come, and agents take turns at random."""
    milliseconds, rng = sum(recording.milliseconds for recording in originals), np.random.default_rng(0)
    copies, at_once = round(hours * 3.6e6 / milliseconds), BATCH_MILLISECONDS // milliseconds
    metadata = cache(lambda day, agent: encoded({"date": str(day_of(day)), "agent": f"agent{agent}"}))
    for first in range(0, copies, at_once):
        batch = [
            replace(r, name=f"{copy}/{r.name}", metadata=metadata(copy * DAYS // copies, agent))
            for copy in range(first, min(first + at_once, copies))
            for r, agent in zip(originals, rng.integers(AGENTS, size=len(originals)).tolist(), strict=True)
        ]
        store.put_prepared(index, batch)


def day_of(number):
    return date(2024, 1, 1) + timedelta(int(number))


def queries(data, newest):
    """Drawn from the running text, so that common words and phrases are as common as they are in speech."""
    rng, texts = np.random.default_rng(0), [t.split() for name in SETS for t in transcripts(data, name).values()]
    words = [(text, at) for text in texts for at in range(len(text) - 10)]
    common = ["the", "of", "and", "to", "a", "in", "he", "i", "that", "was", "it"]

    def drawn(length):
        places = (words[n] for n in rng.integers(len(words), size=QUERIES))
        return [" ".join(text[at : at + length]) for text, at in places]

    def pairs():
        return [rng.choice(common, 2, replace=False) for _ in range(QUERIES)]

    def period(days):
        first = rng.integers(DAYS - days)
        return {"meta.date[gte]": str(day_of(first)), "meta.date[lt]": str(day_of(first + days))}

    long = [text[at] for text, at in words if len(text[at]) > 5][::5][:QUERIES]
    kinds = {"a word": drawn(1), "a rare word": long}
    kinds |= {f"a phrase of {n} words": [f'"{text}"' for text in drawn(n)] for n in (2, 3, 5, 10)}
    kinds |= {"prefix*": [word[:4] + "*" for word in long], "near~": [word + "~" for word in long]}
    kinds |= {"a number": [str(number) for number in rng.integers(1, 21, QUERIES)], "two words, AND": drawn(2)}
    kinds |= {f"two common words, {how}": [f"{a} {how} {b}" for a, b in pairs()] for how in ("AND", "OR", "NOT")}
    kinds |= {"a rare word, NOT a common one": [f"{word} -{a}" for word, (a, _) in zip(long, pairs(), strict=False)]}
    filters = {
        "a month": lambda: period(30),
        "a year and an agent": lambda: period(365) | {"meta.agent": f"agent{rng.integers(AGENTS)}"},
        "one recording": lambda: {"recording": f"{rng.integers(100)}/0"},
        "after": lambda: {"after": newest - int(rng.integers(100))},
    }
    plain = {kind: [{"q": text} for text in texts] for kind, texts in kinds.items()}
    return plain | {f"two words, {kind}": [{"q": q} | how() for q in drawn(2)] for kind, how in filters.items()}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--hours", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--joined", type=int, default=1, help="utterances in a recording; 35 make 5 minutes")
    parser.add_argument("--keep", type=Path, help="build the indexes in this folder, or use those that are there")
    parser.add_argument("--postgres", metavar="URL", help="use this database, and not SQLite")
    args = parser.parse_args()
    os.environ |= {"WORDLATTICE_DATABASE_URL": args.postgres} if args.postgres else {}
    with tempfile.TemporaryDirectory() as scratch:
        (none := Path(scratch, "none")).mkdir()
        folder, indexes = args.keep or Path(scratch), {hours: f"talk-{args.joined}-{hours}" for hours in args.hours}
        with closing(KeywordStore(args.postgres or folder)) as store:
            for hours, index in indexes.items():
                try:
                    store.index(index)
                except NotFound:
                    seconds, _ = timed(partial(build, store, index, decoded(args.data, folder, args.joined), hours))
                    print(f"{hours} hours: written in {seconds:.0f} s", flush=True)
            asked = {index: queries(args.data, store.index(index).sequence) for index in indexes.values()}
        with server("--graphs", none, "--data", folder, "--workers", "1") as (client, _):
            print("median and 95th percentile, ms, at", *args.hours, "hours")
            for kind in next(iter(asked.values())):
                figures = []
                for index, kinds in asked.items():
                    ask = partial(client.get, f"/v1/indexes/{index}/search")
                    spent = [timed(partial(ask, params=params)) for params in kinds[kind]]
                    assert all(reply.is_success for _, reply in spent)
                    figures += np.percentile([1000 * seconds for seconds, _ in spent], [50, 95]).tolist()
                print(f"{kind:34}", *(f"{figure:6.1f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
