"""Runs atheris for so many seconds of processor time, on the targets whose names begin as given, or on all.

Each kind of finding is printed once, and its input is saved. A crash or a hang ends the run, with libFuzzer's report.
"""

import argparse
import gc
import os
import random
import resource
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from types import FunctionType

import atheris
from numba.core.dispatcher import Dispatcher

from fuzzing.mutating import mutated
from fuzzing.targets import targets

MOST_SECONDS, MOST_BYTES = 2, 3 << 30  # for one input


def instrument():
    """numba can't compile a function that reports its coverage, so kernels are left as they are."""
    objects = gc.get_objects()
    compiled = {item.py_func for item in objects if issubclass(type(item), Dispatcher)}
    for item in objects:
        is_ours = type(item) is FunctionType and "/wordlattice/" in item.__code__.co_filename
        if is_ours and item not in compiled and item.__module__ != "wordlattice.jit.intrinsics":
            atheris.instrument_func(item)


def finding(target, data):
    began = time.process_time()
    try:
        target.accepts(data)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = ([frame for frame in frames if "/wordlattice/" in frame.filename] or frames)[-1]
        return f"{type(error).__name__} at {place.filename}:{place.lineno}", str(error)[:200]
    return ("slow", f"{spent:.0f} s") if (spent := time.process_time() - began) > MOST_SECONDS else None


def fuzz(chosen, seconds, home):
    """An input's first byte picks its target. It never returns."""
    names, runs, found, corpus = list(chosen), Counter(), set(), home / "work/corpus"
    corpus.mkdir()
    for number, target in enumerate(chosen.values()):
        assert target.accepts(target.seed), names[number]
        (corpus / str(number)).write_bytes(bytes([number]) + target.seed)
    instrument()
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    deadline = time.process_time() + seconds

    def mutate(data, most, seed):
        chance = random.Random(seed)
        if chance.random() < 0.3:  # most of the corpus is refused early
            data = bytes([number := chance.randrange(len(names))]) + chosen[names[number]].seed
        changed = mutated(data[1:], chance) if chance.random() < 0.7 else atheris.Mutate(data[1:], most - 1)
        return (data[:1] + changed)[:most]

    def run(data):
        name = names[sum(data[:1]) % len(names)]
        runs[name] += 1
        if (fault := finding(chosen[name], data[1:])) and (name, fault[0]) not in found:
            found.add((name, fault[0]))
            (path := home / f"{len(found)}-{name.replace('/', '-')}").write_bytes(data[1:])
            print(name, *fault, path, sep=" | ", flush=True)
        if time.process_time() > deadline:
            print(f"{runs.total()} inputs to {len(runs)} targets; {len(found)} findings", flush=True)
            shutil.rmtree(home / "work" if found else home)
            os._exit(bool(found))

    flags = ["-max_len=16384", "-timeout=60", "-rss_limit_mb=0", "-verbosity=0", f"-artifact_prefix={home}/"]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], run, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("names", nargs="*", default=[""], help="such as lattice, gmm/final.mdl or text/query")
    arguments = parser.parse_args()
    if os.environ.get("NUMBA_BOUNDSCHECK") != "1" or not os.environ.get("NUMBA_CACHE_DIR"):
        parser.error("set NUMBA_BOUNDSCHECK=1, and a NUMBA_CACHE_DIR that is used only with it")
    (work := Path(tempfile.mkdtemp(prefix="fuzzing-")) / "work").mkdir()
    with targets(work) as table:
        if not (chosen := {name: table[name] for name in table if name.startswith(tuple(arguments.names))}):
            parser.error(f"the targets are {', '.join(table)}")
        fuzz(chosen, arguments.seconds, work.parent)


main()
