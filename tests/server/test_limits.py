"""Small inputs that ask for much are refused before the memory is spent."""

import io
import struct
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pytest

from support.audio import FORMS, read, saved
from support.commands import failure
from support.folders import LETTERS, npy, peak
from wordlattice import Recognizer
from wordlattice.core.errors import TooLarge
from wordlattice.core.progress import watching_progress
from wordlattice.kws.metadata import encoded
from wordlattice.kws.terms import term_of
from wordlattice.segmentation.length_model import split_labels
from wordlattice.segmentation.segment import MAX_LABELS
from wordlattice.service.grammars import GrammarCache

CAT = peak("C A T")


def megabytes_to_refuse(message, function, *arguments, **options):
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match=message):
            function(*arguments, **options)
        return tracemalloc.get_traced_memory()[1] >> 20
    finally:
        tracemalloc.stop()


def unmeasured_flac(samples, rate):
    """As one written to a pipe, whose header doesn't say how long it is."""
    data = saved(samples, rate, "FLAC")
    return data[:22] + bytes(4) + data[26:]


@pytest.mark.parametrize("save", [saved, unmeasured_flac])
def test_long_audio_is_refused_before_it_is_decoded(save):
    hours = save(np.zeros(7_300_000, np.int16), 1000)
    assert megabytes_to_refuse("limit of 7200 s", read, hours, 7200) < 60  # it would decode to 460 MB


def test_audio_just_within_the_limit_is_read_whole_and_gives_way_meanwhile():
    samples, checkpoints = np.random.default_rng(0).integers(-99, 99, 400 * 16000, np.int16), []
    with watching_progress(checkpoints.append):
        audio = read(unmeasured_flac(samples, 16000), 400)
    assert np.array_equal(audio.mono * 2**15, samples) and not audio.truncated
    assert len(checkpoints) > 10


def zeros(megabytes):
    packer = zlib.compressobj(1)
    return b"".join(packer.compress(bytes(1 << 20)) for _ in range(megabytes)) + packer.flush()


def with_huge_cover():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    size = chunk(b"IHDR", struct.pack(">IIBBBBB", 2500, 2500, 16, 6, 0, 0, 0))
    picture = b"\x89PNG\r\n\x1a\n" + size + chunk(b"IDAT", zeros(48)) + chunk(b"IEND", b"")
    block = struct.pack(">II9s6I", 3, 9, b"image/png", 0, 1, 1, 8, 0, len(picture)) + picture
    return FORMS["FLAC"][:42] + b"\x06" + len(block).to_bytes(3, "big") + block + FORMS["FLAC"][42:]


def with_huge_index(count=10_000_000):
    file = io.BytesIO(FORMS["m4a"])
    for table, at, values in ((b"stsz", 8, (1, count)), (b"stts", 8, (1, count, 0)), (b"stsc", 16, (count,))):
        file.seek(FORMS["m4a"].index(table) + at)
        file.write(struct.pack(f">{len(values)}I", *values))
    return file.getvalue()


READ_AND_MEASURE = """
import io, re, sys
from wordlattice.audio import container, read as audio

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10

container.limit_decoder_memory()
data, before = sys.stdin.buffer.read(), peak()
try:
    audio.read_audio(io.BytesIO(data), 16000, max_seconds=60)
except audio.InvalidInput:
    print("refused")
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.parametrize(("make", "outcome"), [(with_huge_cover, []), (with_huge_index, [b"refused"])])
def test_a_header_cannot_make_the_decoder_spend_memory(make, outcome):
    *said, megabytes = subprocess.check_output([sys.executable, "-c", READ_AND_MEASURE], input=make()).split()
    assert said == outcome and int(megabytes) < 40


def test_labels_are_counted_as_they_are_split():
    assert list(map(len, split_labels([[" 0" * (MAX_LABELS - 1) + " "], [0]], ()))) == [MAX_LABELS - 1, 1]
    assert megabytes_to_refuse("labels in all", split_labels, [["0 " * 20 * MAX_LABELS]], ()) < 150


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("path", "options", "status", "detail"),
    [
        ("decode", dict.fromkeys(map(str, range(101)), 1), 413, "100 different options"),
        ("decode", {"hints": "[" + "[]," * 500_000}, 413, "500000 opening brackets"),
        ("decode", {"hints": "[" * 1000 + "]" * 1000}, 422, "nested too deeply"),
        ("decode", {"hints": [None, None]}, 422, "hints.0 is 'None': input should be a valid string\""),
        ("segment", {"units": ["x" * 64, *LETTERS[1:]], "transcript": [0]}, 200, ""),
        ("segment", {"units": ["x" * 65, *LETTERS[1:]], "transcript": [0]}, 422, "at most 64 characters"),
        ("evaluate", {"units": LETTERS, "reference": "a", "ignore": ["x" * 257]}, 422, "at most 256 characters"),
        ("evaluate", {"units": LETTERS, "reference": "a", "sweep_scales": "1," * 31 + "2"}, 200, ""),
        ("evaluate", {"units": LETTERS, "reference": "a", "sweep_scales": "1," * 99_999}, 422, "at most 32 items"),
        ("indexes/limits/recordings/r", {"units": LETTERS, "metadata": nested(21)}, 413, "nest 20 deep"),
        ("indexes/limits/recordings/r", {"units": LETTERS, "metadata": "[" * 999_999}, 413, "65536 bytes"),
    ],
)
def test_options_at_and_past_their_limits(no_models, path, options, status, detail):
    reply = no_models.request("PUT" if "/" in path else "POST", f"/v1/{path}", json={"scores": CAT.tolist()} | options)
    assert (reply.status_code, detail in reply.text) == (status, True), reply.text


def test_only_the_first_wrong_label_is_looked_at(no_models):
    reply = no_models.post("/v1/segment", files={"scores": npy(CAT)}, data={"transcript": "[null, null]"})
    assert "transcript.0" in reply.text and "transcript.1" not in reply.text


def test_metadata_is_not_kept_in_memory():
    before = term_of.cache_info()
    assert encoded({"x" * 60_000: list(range(999)), "deep": nested(19)})
    assert term_of.cache_info() == before


def test_the_grammar_cache_counts_the_units_that_it_keeps_alive():
    units = [*LETTERS, *map(chr, range(0x4E00, 0x4E00 + 4000))]
    cache, (one, other) = GrammarCache(2 << 20), (Recognizer.for_units(units) for _ in range(2))
    first = cache.restrict(one, ["cat"], None)
    cache.restrict(other, ["cat"], None)
    assert cache.restrict(one, ["cat"], None) is not first


def test_a_matrix_in_a_zip_file_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDLATTICE_MAX_MATRIX_CELLS", "1000")
    np.savez_compressed(tmp_path / "big.npz", big=np.zeros((1000, 29)))
    assert "unpacks to" in failure("segment", tmp_path / "big.npz", "--text", "0")
