"""Start-up, and score requests over HTTP from one second to one hour, with lattice and index."""

import time

import numpy as np

from common import arguments, decode, npy, peak_megabytes, scores, server, timed

parser = arguments(__doc__)
parser.add_argument("--graphs", help="a folder with one model that takes the same scores; by default `en` is used")
args = parser.parse_args()
flags = ["--graphs", args.graphs] if args.graphs else []

for start in ("first", "second"):
    began = time.perf_counter()
    with server(*flags) as (client, process):
        print(
            f"{start} start of this run: ready in {time.perf_counter() - began:.1f} s, {peak_megabytes(process):.0f} MB"
        )

for name in ("dev-clean", "dev-babble"):
    joined = np.concatenate(list(scores(args.data, name).values()))
    with server(*flags) as (client, process):
        for seconds, repeats in ((1, 200), (10, 50), (360, 3), (3600, 1)):
            body = npy(np.resize(joined, (50 * seconds, joined.shape[1])))
            runs = [
                timed(lambda b=body, c=client: decode(c, "scores", b, include="lattice,index")) for _ in range(repeats)
            ]
            reply = runs[0][1]
            print(
                f"{name}, {seconds} s: {1000 * np.median([took for took, _ in runs]):.1f} ms, "
                f"{len(reply['lattice']['arcs'])} arcs, peak {peak_megabytes(process):.0f} MB, "
                f"warnings {[warning['code'] for warning in reply['warnings']]}"
            )
