"""Runs the benchmarks of speed one after another. A comparison whose peer isn't given is left out."""

import subprocess
import sys
from pathlib import Path

from common import arguments

parser = arguments(__doc__)
parser.add_argument("--torch", metavar="PYTHON", help="see audio.py")
parser.add_argument("--pyctcdecode", metavar="PYTHON", help="see search.py; it needs --kaldi for the trigram")
parser.add_argument("--kaldi", type=Path, help="a folder with Kaldi's programs in bin/, en-us.arpa and graphs/")
parser.add_argument("--accept", type=Path, help="the outside check, for its race against Kaldi")
args = parser.parse_args()
HERE, data, kaldi = Path(__file__).resolve().parent, args.data, args.kaldi
graphs = ["--graphs", kaldi / "graphs"] if kaldi else []

runs = [
    ["overhead.py", *graphs],
    ["sizes.py", data, *graphs],
    ["keyword_search.py", data, "--hours", 10, 100],
    args.accept and [args.accept.resolve(), "race", "--ratio", 3],
    args.pyctcdecode and kaldi and ["search.py", data, args.pyctcdecode, kaldi / "en-us.arpa"],
    args.torch and ["audio.py", data, args.torch],
    kaldi and ["indexing.py", data, kaldi / "bin"],
]
failed = []
for script, *rest in filter(None, runs):
    print(f"\n== {Path(script).name}", flush=True)
    if subprocess.run([sys.executable, HERE / script, *map(str, rest)], check=False).returncode:
        failed.append(Path(script).name)
sys.exit(f"failed or missed a target: {', '.join(failed)}" if failed else 0)
