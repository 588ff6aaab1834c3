"""Vosk's WebSocket protocol, spoken to a real server."""

import asyncio
import io
import json
import os
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support.audio import saved
from support.folders import LETTERS, toy_model
from support.servers import started_server
from support.tones import RATE, chunks, pause, pcm, spoken, tone_model, wav
from wordlattice.server.routes.vosk import Backlog

EOF, MOST_STREAMS, IDLE_SECONDS = '{"eof" : 1}', 6, 2
IDLE_REMEDY = 'send {"keepalive": 1} while there is no audio, and {"eof": 1} to end'
ACCENTED = [*LETTERS, "É"]


class Server:
    def __init__(self, address, pid=None):
        self.address, self.process = str(address).rstrip("/"), Path(f"/proc/{pid}")

    def open(self, path="/", **options):
        return connect(self.address.replace("http", "ws") + path, proxy=None, **options)

    def converse(self, messages, path="/", end=EOF, **config):
        """As Vosk's own clients do: one reply is awaited after each message but the config."""
        with self.open(path) as client:
            if config:
                client.send(json.dumps({"config": config}))
            replies = []
            for message in [*messages, end]:
                client.send(message)
                replies.append(json.loads(client.recv(60), parse_constant=pytest.fail))
            assert closing(client) == (1000, "")
        return replies

    def streams(self):
        metrics = httpx.get(f"{self.address}/metrics", trust_env=False).text
        return float(re.search(r"^wordlattice_streams (.+)", metrics, re.MULTILINE)[1])

    def settle(self):
        deadline = time.monotonic() + 30
        while self.streams():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vosk")
    tone_model(folder / "graphs/tones")
    tone_model(folder / "graphs/accented", ACCENTED)
    toy_model(folder / "graphs/deaf")
    flags = ("--graphs", folder / "graphs", "--default-model", "tones", "--cache", folder / "cache")
    variables = {"WORDLATTICE_MAX_STREAMS": str(MOST_STREAMS), "WORDLATTICE_STREAM_IDLE_SECONDS": str(IDLE_SECONDS)}
    with started_server(folder, *flags, **variables, LC_NUMERIC="fr_FR.UTF-8") as (process, address):
        yield Server(address, process.pid)


@pytest.fixture
def server(running):
    running.settle()
    return running


def closing(client):
    with pytest.raises(ConnectionClosed) as closed:
        client.recv(60)
    return closed.value.rcvd.code, closed.value.rcvd.reason


def said(text, rate=RATE):
    return chunks(pcm(spoken(text), rate), rate * 2 // 5)


def finals(replies):
    return [reply["text"] for reply in replies if "text" in reply]


def test_english_speech_with_one_reply_for_each_chunk(en_client, sample):
    samples, rate = soundfile.read(sample, dtype="int16")
    replies = Server(en_client.base_url).converse(chunks(samples.tobytes(), rate * 2 // 5), sample_rate=rate)
    whole = en_client.post("/v1/decode", content=sample.read_bytes()).json()
    assert " ".join(filter(None, finals(replies))) == whole["text"]
    starts = [word["start"] for reply in replies for word in reply.get("result", ())]
    assert starts == pytest.approx([word["start"] for word in whole["words"]], abs=0.05)
    assert any(reply.get("partial") for reply in replies)


@pytest.mark.parametrize("path", ["/", "/v1/stream"])
def test_partials_finals_and_times_from_the_start_of_the_connection(server, path):
    first = [*spoken("the cat sat"), *pause(3)]
    replies = server.converse(chunks(pcm([*first, *spoken("a hat"), *pause(3)]), 6400), path, sample_rate=16000.0)
    assert finals(replies) == ["the cat sat", "a hat", ""]
    assert replies[0] == {"partial": ""} and {"partial": "the cat sat"} in replies and replies[-1] == {"text": ""}
    word = [reply for reply in replies if "result" in reply][1]["result"][0]
    assert word.keys() == {"conf", "end", "start", "word"} and 0.5 < word["conf"] <= 1
    assert (word["word"], word["start"]) == ("a", pytest.approx(len(first) * 0.02))


def test_replies_are_laid_out_as_vosks_are(server):
    with server.open("/?sample_rate=16000&words=0") as client:
        client.send(b"")
        assert client.recv(60) == '{\n  "partial" : ""\n}'
        client.send(pcm(spoken("cat")))
        client.recv(60)
        client.send(EOF)
        assert client.recv(60)[14:-3] == "cat"


def test_the_rate_is_8000_unless_a_config_or_a_header_says(server):
    assert finals(server.converse(said("a cat", 8000))) == ["a cat"]
    assert finals(server.converse(said("a cat", 44100), sample_rate="44100", unheard_of=1)) == ["a cat"]
    assert finals(server.converse(chunks(wav(spoken("a cat"), 22050), 4001))) == ["a cat"]


@pytest.mark.parametrize("end", ['{"eof":1}', ' {\n"eof" :  1 }\n', '{"eof": true}', b'{"eof" : 1}', b'{"eof":1}\n'])
def test_the_end_marker_may_have_any_spacing_or_be_binary(server, end):
    assert server.converse(said("the cat"), end=end, sample_rate=RATE, words=0)[-1] == {"text": "the cat"}


def test_reset_ends_the_utterance_and_times_count_on(server):
    replies = server.converse([*said("the cat"), '{"reset" : 1}', *said("sat")], sample_rate=RATE)
    assert finals(replies) == ["the cat", "sat"]
    assert replies[-1]["result"][0]["start"] == pytest.approx(len(spoken("the cat")) * 0.02)


def test_alternatives_are_distinct_and_one_chunk_may_hold_several_utterances(server):
    unclear = [*spoken("ca")[:-4], 12.5, 12.5, 0, 0, *spoken("a")[-4:], *pause(3)]  # between K and L
    replies = server.converse([pcm(2 * unclear)], sample_rate=RATE, max_alternatives=4, phrase_list=["cak", "cal"])
    assert replies[0].keys() == {"alternatives"}
    alternatives = replies[0]["alternatives"]
    assert {each["text"] for each in alternatives} == {"cak cak", "cak cal", "cal cak", "cal cal"}
    assert 0.5 < sum(each["confidence"] for each in alternatives) <= 1
    assert all(word["conf"] == pytest.approx(0.5, abs=0.1) for each in alternatives for word in each["result"])
    assert replies[1] == {"alternatives": [{"confidence": 1.0, "text": ""}]}


def test_a_phrase_list_allows_its_words_in_any_order_and_names_unknown_ones(server):
    def heard(text, *phrases, **config):
        return server.converse(said(text), sample_rate=RATE, phrase_list=phrases, **config)[-1]

    assert heard("zorb left zorb turn", "turn left", "zorb")["text"] == "zorb left zorb turn"
    assert heard("left xylophone turn", "turn left", "[unk]")["text"].replace("[unk] ", "") == "left turn"
    nearest = heard("xylophone", "yes", "no")  # as in Vosk, whose clients read no warnings
    assert nearest["text"] and set(nearest["text"].split()) <= {"yes", "no"} and "warnings" not in nearest
    missed = heard("xylophone", "yes", "no", min_fit=0.3)
    assert missed["text"] == "" and [warning["code"] for warning in missed["warnings"]] == ["no_match"]
    odd = heard("cat", "cat", "qzx9", 'a"); <b> \\')
    assert odd["text"] == "cat" and "qzx9" in odd["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("subtype", "name"), [("ULAW", "mulaw"), ("ULAW", "audio/x-mulaw"), ("ALAW", "alaw"), ("ALAW", "PCMA")]
)
def test_g711_is_read_bare_or_by_its_wav_header(server, subtype, name):
    samples = np.frombuffer(pcm(spoken("a cat"), 8000), "<i2")
    assert finals(server.converse(chunks(saved(samples, 8000, "RAW", subtype), 160), encoding=name)) == ["a cat"]
    assert finals(server.converse(chunks(saved(samples, 8000, "WAV", subtype), 161))) == ["a cat"]


def test_english_speech_from_a_telephone(en_client, sample):
    samples, rate = soundfile.read(sample)
    narrow = np.fft.irfft(np.fft.rfft(samples), len(samples) * 8000 // rate) * 8000 / rate
    bare = saved(narrow, 8000, "RAW", "ULAW")
    replies = Server(en_client.base_url).converse(chunks(bare, 160), "/v1/stream?encoding=mulaw")
    assert " ".join(finals(replies)).endswith("starts at nine in the large room")


def test_a_grammar_keeps_its_order_and_may_have_any_number_of_brackets(server):
    grammar = f"#JSGF V1.0; grammar g; public <a> = turn (left | right); /* {'[' * 600} */"
    assert finals(server.converse(said("turn left"), sample_rate=RATE, grammar=grammar)) == ["turn left"]
    missed = server.converse(said("left turn"), sample_rate=RATE, grammar=grammar)[-1]
    assert "no_match" in [warning["code"] for warning in missed["warnings"]]


def test_endpoint_settings_move_the_ends_of_utterances(server):
    def heard(**settings):
        audio = chunks(pcm([*spoken("a cat"), *pause(3), *spoken("the hat " * 12)]), 6400)
        return list(filter(None, finals(server.converse(audio, sample_rate=RATE, **settings))))

    assert len(heard(longest=30)) == 2 and len(heard(pause=5, longest=30)) == 1
    assert len(cut := heard(longest=2)) > 3 and " ".join(cut) == "a cat" + " the hat" * 12


def test_keep_alives_hold_a_stream_open_and_have_no_reply(server):
    with server.open() as client:
        for message in ('{"keepalive": 1}', '{"type": "KeepAlive"}', b'{"keepalive":1}') * 2:
            client.send(message)
            time.sleep(IDLE_SECONDS / 4)
        for message in ('{"config": {"sample_rate": 16000}}', pcm(spoken("cat")), EOF):
            client.send(message)
        assert [json.loads(reply).get("text") for reply in client] == [None, "cat"]


def test_a_model_is_chosen_for_one_connection_and_its_words_are_strict_json(server):
    audio = [pcm(spoken("café", ACCENTED))]
    assert finals(server.converse(audio, sample_rate=RATE, model="accented", hints=["café"])) == ["café"]
    assert "é" not in finals(server.converse(audio, sample_rate=RATE))[0]


@pytest.mark.parametrize(
    ("messages", "code", "cause"),
    [
        (["hello"], 1008, "send audio as binary"),
        (['{"config": 16000}'], 1008, "is an object"),
        (['{"config": {"sample_rate": 0}}'], 1008, "sample_rate"),
        (['{"config": {"phrase_list": "yes"}}'], 1008, "phrase_list"),
        (['{"config": {"max_alternatives": 5000}}'], 1009, "limit is 1000"),
        (['{"config": {"model": "../tones"}}', b"\0\0"], 1008, "no model"),
        (['{"config": {"model": "deaf"}}', b"\0\0"], 1008, "no observation model"),
        ([json.dumps({"config": {"model": "é" * 500}}), b"\0\0"], 1008, "no model"),
        (['{"config": {"hints": ' + "[" * 1000 + "]" * 1000 + "}}"], 1009, "brackets"),
        (['{"config": {"sampleRate": 16000}}'], 1008, "'sampleRate'; did you mean 'sample_rate'?"),
        (['{"config": {"phrases": ["yes"]}}'], 1008, "did you mean 'phrase_list'?"),
        (['{"config": {"max_alternative": 2}}'], 1008, "did you mean 'max_alternatives'?"),
        (['{"config": {"codec": "mulaw"}}'], 1008, "did you mean 'encoding'?"),
        (['{"config": {"encoding": "opus"}}'], 1008, "'pcm_s16le', 'mulaw' or 'alaw'"),
        (['{"config": {"grammar": ["yes", "no"]}}'], 1008, "as `phrase_list`"),
        (['{"config": {"grammar": "#JSGF V1.0;", "phrase_list": ["a"]}}'], 1008, "not both"),
        (['{"config": {"grammar": "#JSGF V1.0; grammar g; public <a> = <b>;"}}', b"\0\0"], 1008, "is not defined"),
        (['{"config": {"pause": 0}}'], 1008, "pause"),
        (['{"config": {"encoding": "alaw"}}', saved(encoding="ULAW")], 1008, "the WAV header says mulaw"),
        ([b"OggS" + bytes(100)], 1003, "16-bit PCM"),
    ],
)
def test_a_bad_message_closes_the_connection_with_its_cause(server, messages, code, cause):
    with server.open() as client:
        for message in messages:
            client.send(message)
        closed = closing(client)
    assert closed[0] == code and cause in closed[1]


def test_streams_are_limited_in_number_and_idle_ones_are_closed_with_their_last_words(server):
    with ExitStack() as stack:
        clients = [stack.enter_context(server.open("/?sample_rate=16000")) for _ in range(MOST_STREAMS + 1)]
        assert closing(clients.pop())[0] == 1013
        clients[0].send(pcm(spoken("a cat")))
        assert [json.loads(clients[0].recv(60)).get("text") for _ in range(2)] == [None, "a cat"]
        for client in clients:
            assert closing(client) == (1008, f"nothing came for 2 s; {IDLE_REMEDY}")
    server.settle()
    assert finals(server.converse(said("cat"), sample_rate=RATE)) == ["cat"]


def test_ten_minutes_sent_at_once_are_all_answered_and_pings_do_not_wait(server):
    pieces, replies = chunks(pcm([*spoken("cat"), *pause(60 - 0.32)], 8000), 3200) * 10, []
    with server.open(max_queue=None) as client:
        for piece in pieces:
            client.send(piece)
        assert client.ping().wait(60)
        with suppress(TimeoutError):
            while True:
                replies.append(client.recv(0))
        assert len(replies) < len(pieces) / 2
        client.send(EOF)
        replies += client
        assert client.close_code == 1000 and len(replies) == len(pieces) + 1
    starts = [word["start"] for reply in map(json.loads, replies) for word in reply.get("result", ())]
    assert starts == pytest.approx(list(range(0, 600, 60)), abs=0.001)


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="reads the server's memory and files from /proc")
def test_a_thousand_sessions_half_of_them_dropped_leave_nothing(server):
    audio, flood = pcm(spoken("the cat"), 8000), [bytes(100_000)] * 50  # enough to go to disk

    def session(number):
        with server.open() as client:
            client.send(json.dumps({"config": {"hints": ["".join(chr(97 + int(digit)) for digit in str(number))]}}))
            client.send(audio)
            assert "partial" in client.recv(60)
            if number % 2:
                for chunk in flood if number % 100 == 1 else [audio]:
                    client.send(chunk)
                client.socket.shutdown(socket.SHUT_RDWR)
            else:
                client.send(EOF)
                assert "the cat" in client.recv(60)

    def after(numbers):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(session, numbers))
        server.settle()
        files = []
        for link in (server.process / "fd").iterdir():
            with suppress(FileNotFoundError):
                files.append(str(link.readlink()))
        megabytes = int((server.process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
        threads = len(list((server.process / "task").iterdir()))
        return megabytes, threads, [name for name in files if "/data/" in name and name.endswith("(deleted)")]

    (warm, threads, _), (final, more_threads, spooled) = after(range(250)), after(range(250, 1000))
    assert final - warm < 25 and spooled == []  # 750 sessions' samples alone would be 45 MB
    assert more_threads - threads < 16  # the pool may still be growing


def test_a_server_that_is_told_to_stop_answers_what_it_has_received(tmp_path):
    pieces = chunks(pcm([*spoken("a cat"), *pause(60), *spoken("the hat")], 8000), 3200)
    with (
        started_server(tmp_path, "--graphs", tone_model(tmp_path / "tones"), "--cache", "cache") as (process, address),
        Server(address).open(max_queue=None) as talking,
        Server(address).open() as silent,
    ):
        for piece in pieces:
            talking.send(piece)
        assert talking.ping().wait(60)
        process.terminate()
        replies = [json.loads(talking.recv(60)) for _ in range(len(pieces) + 1)]
        assert list(filter(None, finals(replies))) == ["a cat", "the hat"]
        assert closing(talking) == closing(silent) == (1012, "the server is stopping; connect again")


def test_a_backlog_keeps_order_and_makes_the_sender_wait_when_full():
    rng = np.random.default_rng(0)
    messages = [rng.bytes(size) if size % 3 else "é" * size for size in rng.integers(0, 50, 500).tolist()]
    files, sizes = (io.BytesIO(), io.BytesIO()), []

    async def exchange():
        backlog = Backlog(*files, 200)

        async def write():
            for message in messages:
                await backlog.put(message)
                sizes.append(sum(len(file.getvalue()) for file in files))

        async def read():
            return [await asyncio.sleep(0, await backlog.get()) for _ in messages]

        return (await asyncio.gather(write(), read()))[1]

    assert asyncio.run(exchange()) == messages and max(sizes) < 2 * (200 + 105)
