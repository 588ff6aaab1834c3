"""Two replicas and two workers on one PostgreSQL finish 200 jobs while workers are killed at random.

Every result, and the index that the jobs fill, is then compared with a serial run of the same requests.
"""

import itertools
import sys
import tempfile
from pathlib import Path

from common import arguments, npy, scores, transcripts

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.databases import running_postgres
from support.fleet import survive_kills

JOBS = 200


def requests(data):
    """Half of them put a recording. One in five has audio, and the others have the scores of noisy speech."""
    matrices, truth = scores(data, "dev-babble"), transcripts(data, "dev-clean")
    names = itertools.cycle(["put", "decode", "put", "align", "put", "evaluate"])
    for number, name, key in zip(range(JOBS), names, itertools.cycle(matrices)):
        audio = data / "speech/dev-clean" / f"{key}.flac"
        files = {"audio": audio.read_bytes()} if number % 5 == 0 else {"scores": npy(matrices[key])}
        options = {
            "put": {},
            "decode": {"include": "nbest,lattice,index"},
            "align": {"transcript": truth[key]},
            "evaluate": {"reference": truth[key]},
        }
        yield name, {"files": files, "data": options[name]}


with running_postgres() as create_database, tempfile.TemporaryDirectory() as scratch:
    sent = list(requests(arguments(__doc__).parse_args().data))
    kills, interrupted, seconds = survive_kills(Path(scratch), create_database(), sent, most_kills=20, pause=2, lease=3)
    print(f"{JOBS} jobs in {seconds:.0f} s, with {kills} workers killed and {interrupted} jobs cut short")
    print("none lost, none indexed twice, and every result the same as the serial run's")
