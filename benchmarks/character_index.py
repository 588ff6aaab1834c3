"""The best 10,000 entries of a dense character lattice: 2,000 frames, with an arc for each of 80 symbols in each."""

import tempfile

import numpy as np

from common import server, timed
from wordlattice.recognizer.lattice_input import LatticeOptions, index_lines

FRAMES, SYMBOLS, ENTRIES = 2000, 80, 10_000
table = {label: chr(0x100 + label) for label in range(1, SYMBOLS)}  # label 0 is epsilon, and 1 the separator
rng = np.random.default_rng(0)


def lattice(sharpness):
    """Half of the frames favour epsilon, as CTC's do, and a tenth the separator."""
    logits = rng.normal(size=(FRAMES, SYMBOLS))
    favoured = rng.choice(SYMBOLS, FRAMES, p=[0.5, 0.1, *[0.4 / (SYMBOLS - 2)] * (SYMBOLS - 2)])
    logits[range(FRAMES), favoured] += sharpness
    rows = enumerate((-logits).tolist())
    lines = [f"{t} {t + 1} {label} 0,{cost:.5f},1" for t, row in rows for label, cost in enumerate(row)]
    return "\n".join([*lines, str(FRAMES)]).encode()


with tempfile.TemporaryDirectory() as none, server("--graphs", none) as (client, _):
    for name, sharpness in (("flat", 0), ("unsure", 5), ("peaked", 9)):
        text, options = lattice(sharpness), LatticeOptions(table, [table[1]])
        files = {"lattice": text, "symbols": "".join(f"{symbol} {label}\n" for label, symbol in table.items())}
        for spans in ("character", "word", "merged"):
            fields = {"separators": table[1], "include": "index", "index_spans": spans}
            fields |= {"index_size": ENTRIES, "index_min_posterior": 0}
            seconds, reply = timed(lambda f=fields, parts=files: client.post("/v1/decode", files=parts, data=f))
            line = f"{name}, {spans}: {len(reply.raise_for_status().json()['index'])} entries, HTTP {seconds:.2f} s"
            if spans != "merged":
                wanted = {"by_character": spans == "character", "best_only": False}
                best = min(
                    timed(lambda a=("k", text, options, ENTRIES), w=wanted: index_lines(*a, **w))[0] for _ in "12"
                )
                line += f", text to lines in process {best:.2f} s"
            print(line, flush=True)
