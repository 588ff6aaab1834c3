"""Audio to words: `en` over HTTP, beside Hugging Face transformers (fp32, greedy, in process), on as many threads."""

import os

from common import arguments, decode, peer, server, timed, transcripts, wer

parser = arguments(__doc__)
parser.add_argument("peer_python", help="a Python with torch, transformers and soundfile")
args = parser.parse_args()

threads = len(os.sched_getaffinity(0))
with server() as (client, _):
    for name in ("dev-clean", "dev-other"):
        folder, truth = args.data / "speech" / name, transcripts(args.data, name)
        files = {path.stem: path for path in sorted(folder.glob("*.flac"))}
        seconds, replies = timed(lambda f=files: {key: decode(client, "audio", f[key].read_bytes()) for key in f})
        theirs = peer(args.peer_python, "transformers_greedy.py", folder, threads)
        audio = sum(reply["duration"] for reply in replies.values())
        print(
            f"{name}, {threads} threads: wordlattice {audio / seconds:.1f}x real time, "
            f"WER {wer(truth, {key: reply['text'] for key, reply in replies.items()}):.2f}; "
            f"transformers {audio / theirs['seconds']:.1f}x, WER {wer(truth, theirs['texts']):.2f}; "
            f"ratio {theirs['seconds'] / seconds:.2f}"
        )
