"""Audio to words: `en` over HTTP, beside the same checkpoint decoded greedily in process, on as many threads."""

import os

from common import arguments, decode, peer, server, timed, transcripts, wer

RUNTIMES = ["float32", "bfloat16", "onnxruntime"]
parser = arguments(__doc__)
parser.add_argument("peer_python", help="a Python with torch, transformers, soundfile, onnx and onnxruntime")
parser.add_argument("--runtimes", nargs="+", default=RUNTIMES, choices=RUNTIMES, help="the first two are PyTorch's")
args = parser.parse_args()

threads = len(os.sched_getaffinity(0))
with server() as (client, _):
    for name in ("dev-clean", "dev-other"):
        folder, truth = args.data / "speech" / name, transcripts(args.data, name)
        files = {path.stem: path for path in sorted(folder.glob("*.flac"))}
        seconds, replies = timed(lambda f=files: {key: decode(client, "audio", f[key].read_bytes()) for key in f})
        audio, texts = sum(r["duration"] for r in replies.values()), {key: r["text"] for key, r in replies.items()}
        print(f"{name}, {threads} threads: wordlattice {audio / seconds:.1f}x real time, WER {wer(truth, texts):.2f}")
        for runtime in args.runtimes:
            theirs = peer(args.peer_python, "transformers_greedy.py", folder, threads, runtime)
            print(
                f"  {runtime}: {audio / theirs['seconds']:.1f}x, WER {wer(truth, theirs['texts']):.2f}; "
                f"ratio {theirs['seconds'] / seconds:.2f}",
                flush=True,
            )
