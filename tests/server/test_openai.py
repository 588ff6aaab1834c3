"""OpenAI's transcription route, through the official package."""

import asyncio
import io
import json
import math
import re

import httpx
import numpy as np
import openai
import pytest
import soundfile
from openai.types.audio import TranscriptionVerbose
from websockets.sync.client import connect

from support.folders import toy_model
from support.servers import started_server
from support.tones import pause, spoken, tone_model, wav
from support.transducers import listening, said, transducer_folder
from wordlattice.core.errors import InferenceFailed
from wordlattice.server.app import create_app
from wordlattice.service.catalog import Catalog
from wordlattice.service.settings import Settings

PATH, KEY = "/v1/audio/transcriptions", "a-test-key"
SPEECH = ("talk.wav", wav([*pause(0.5), *spoken("the cat sat"), *pause(2), *spoken("turn right")]))
TEXT = "the cat sat turn right"


def client_of(address, key=KEY):
    transport = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{str(address).rstrip('/')}/v1", api_key=key, max_retries=0, http_client=transport)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openai")
    for name in ("en", "fr"):
        settings = tone_model(folder / "graphs" / name) / "model.toml"
        settings.write_text(f'languages = ["{name}"]\n' + settings.read_text())
    tone_model(folder / "graphs/my-model")
    transducer_folder(folder / "graphs/transducer")
    toy_model(folder / "graphs/deaf")
    flags = ("--graphs", folder / "graphs", "--cache", folder / "cache")
    with started_server(folder, *flags, WORDLATTICE_API_KEYS=KEY, WORDLATTICE_MAX_AUDIO_SECONDS="60") as (_, address):
        yield address


@pytest.fixture(scope="module")
def transcribe(address):
    with client_of(address) as client:
        yield lambda **options: client.audio.transcriptions.create(**{"model": "whisper-1", "file": SPEECH} | options)


def post(address, files=None, **fields):
    headers, files = {"Authorization": f"Bearer {KEY}"}, files or {"file": SPEECH}
    return httpx.post(address + PATH, files=files, data=fields, headers=headers, trust_env=False, timeout=60)


def test_english_speech_gives_the_words_of_the_decode_route(en_client, sample):
    whole = en_client.post("/v1/decode", content=sample.read_bytes()).json()
    with client_of(en_client.base_url) as client:
        reply = client.audio.transcriptions.create(
            model="whisper-1", file=sample, response_format="verbose_json", timestamp_granularities=["word"]
        )
        assert "en" in [model.id for model in client.models.list()]
    assert (reply.text, reply.language, reply.duration) == (whole["text"], "english", whole["duration"])
    assert [(w.word, w.start, w.end) for w in reply.words] == [
        (w["word"], w["start"], w["end"]) for w in whole["words"]
    ]


def test_json_is_the_default_and_whispers_other_options_are_accepted(transcribe):
    reply = transcribe(prompt="A story.", temperature=0.2, language="en", chunking_strategy={"type": "server_vad"})
    assert reply.to_dict() == {"text": TEXT, "usage": {"type": "duration", "seconds": 5}}


def test_text_and_subtitles_are_bare_bodies(transcribe):
    assert transcribe(response_format="text") == TEXT + "\n"
    cues = (
        r"{}00:00:00{point}500 --> 00:00:01{point}\d{{3}}\nthe cat sat\n\n{}00:00:03{point}460 --> \S+\nturn right\n\n"
    )
    assert re.fullmatch(cues.format("1\n", "2\n", point=","), transcribe(response_format="srt"))
    assert re.fullmatch(cues.format("WEBVTT\n\n", "", point=r"\."), transcribe(response_format="vtt"))


def test_verbose_json_has_every_field_that_the_package_requires(transcribe):
    reply = transcribe(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    TranscriptionVerbose.model_validate(reply.to_dict())
    assert [word.word for word in reply.words] == TEXT.split() and reply.task == "transcribe"
    assert [(each.id, each.start, each.text) for each in reply.segments] == [
        (0, 0.5, " the cat sat"),
        (1, 3.46, " turn right"),
    ]
    assert all(-1 < s.avg_logprob <= 0 and s.compression_ratio < 2.4 and s.no_speech_prob < 0.1 for s in reply.segments)


@pytest.mark.parametrize(
    ("fields", "parts"),
    [
        ({"timestamp_granularities[]": "word"}, {"words"}),
        ({"timestamp_granularities": "word"}, {"words"}),
        ({"timestamp_granularities": ["word", "segment"]}, {"words", "segments"}),
        ({}, {"segments"}),
    ],
)
def test_granularities_are_read_with_and_without_brackets(address, fields, parts):
    assert post(address, response_format="verbose_json", **fields).json().keys() & {"words", "segments"} == parts


def test_keywords_are_hints(transcribe):
    unclear = ("a.wav", wav([*spoken("ca")[:-4], 12.5, 12.5, 0, 0, *spoken("a")[-4:]]))  # between K and L
    assert [transcribe(file=unclear, keywords=[word]).text for word in ("cak", "cal")] == ["cak", "cal"]
    assert "qzx9" in transcribe(keywords=["qzx9"]).warnings[0]["message"]


def test_logprobs_are_log_confidences(transcribe):
    logprobs = transcribe(model="gpt-4o-transcribe", include=["logprobs"]).logprobs
    assert [each.token for each in logprobs] == TEXT.split()
    assert all(0.5 < math.exp(each.logprob) <= 1 for each in logprobs)


def test_a_stream_of_events_adds_up_to_the_text(transcribe):
    *deltas, done = transcribe(stream=True)
    assert [(event.type, event.delta) for event in deltas] == [
        ("transcript.text.delta", "the cat sat"),
        ("transcript.text.delta", " turn right"),
    ]
    assert (done.type, done.text) == ("transcript.text.done", TEXT)


def test_silence_is_an_empty_transcript(transcribe):
    reply = transcribe(file=("a.wav", wav(pause(1))), response_format="verbose_json")
    assert (reply.text, reply.segments) == ("", [])


def test_the_language_picks_a_model_that_states_it_and_no_name_is_guessed_from(transcribe):
    assert transcribe(language="fr", response_format="verbose_json").language == "fr"
    assert transcribe(extra_body={"languages": ["de", "fr"]}, response_format="verbose_json").language == "fr"
    assert transcribe(model="my-model", language="en").text == TEXT


def babble(seconds):
    samples = np.random.default_rng(0).normal(0, 0.1, 8000 * seconds) * np.sin(np.arange(8000 * seconds) / 450)
    soundfile.write(file := io.BytesIO(), samples, 8000, format="FLAC")
    return "babble.flac", file.getvalue()


def test_a_transducers_events_add_up_to_its_text(transcribe):
    *deltas, done = transcribe(model="transducer", file=(file := babble(45)), stream=True)
    assert "".join(event.delta for event in deltas) == done.text == transcribe(model="transducer", file=file).text != ""


def test_a_transducer_sends_a_windows_text_before_it_decodes_the_next(load, tmp_path):
    windows = []

    def fails_later(samples):
        windows.append(len(samples))
        if len(windows) > 1:
            raise InferenceFailed("the second window failed")

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            return await client.post(PATH, files={"file": ("a.wav", file.getvalue())}, data={"stream": "true"})

    soundfile.write(file := io.BytesIO(), said("▁The _ ▁cat _ . _ " * 100), 16000, format="WAV")
    app, recognizer = (
        create_app(Settings(data=tmp_path)),
        listening(load(transducer_folder(tmp_path / "m")), fails_later),
    )
    app.state.service.open(Catalog({"m": recognizer}, "m", 0))
    reply = asyncio.run(ask())
    *deltas, last = (json.loads(event.removeprefix("data: ")) for event in reply.text.strip().split("\n\n"))
    assert reply.status_code == 200 and [event["delta"] for event in deltas[:2]] == ["The cat.", " The cat."]
    assert last["error"]["type"] == "server_error"


def test_openais_model_names_are_found_and_its_realtime_api_points_to_the_stream(address):
    with client_of(address) as client:
        assert client.models.retrieve("whisper-1").id == "en"
        with pytest.raises(openai.NotFoundError, match="/v1/stream"):
            client.post("/realtime/client_secrets", cast_to=object)
    with connect(f"{address.replace('http', 'ws')}/v1/realtime?api_key={KEY}", proxy=None) as socket:
        assert "/v1/stream" in json.loads(socket.recv(60))["error"]["message"]


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"response_format": "verbose_json", "timestamp_granularities": ["words"]}, 400, "'word' or 'segment'"),
        ({"timestamp_granularities": ["word"]}, 400, "needs response_format=verbose_json"),
        ({"response_format": "diarized_json"}, 400, "response_format"),
        ({"response_format": "text", "include": ["logprobs"]}, 400, "needs response_format=json"),
        ({"model": "en", "language": "de"}, 400, "model 'en' is for en"),
        ({"model": "fr", "extra_body": {"languages": ["de", "es"]}}, 400, "model 'fr' is for fr"),
        ({"file": ("a.wav", b"this is no audio")}, 400, "not audio"),
        ({"file": ("a.wav", b"")}, 400, "empty"),
        ({"model": "deaf"}, 400, "no observation model"),
        ({"model": "em"}, 404, "no model 'em'"),
        ({"file": ("a.wav", wav(pause(61), 8000))}, 413, "longer than the limit"),
    ],
)
def test_errors_have_openais_shape(transcribe, options, status, cause):
    with pytest.raises(openai.APIStatusError) as raised:
        transcribe(**options)
    error = raised.value
    assert (error.status_code, error.type) == (status, "invalid_request_error") and error.request_id
    assert error.body.keys() == {"message", "type", "param", "code"} and cause in error.body["message"]


def test_a_transcription_is_never_a_job(transcribe):
    assert transcribe(extra_headers={"Prefer": "respond-async"}).text == TEXT


def test_a_missing_file_is_called_by_its_name(address):
    reply = post(address, {"model": (None, "whisper-1")})
    assert reply.status_code == 400 and "`file`" in reply.json()["error"]["message"]


def test_a_wrong_key_is_an_authentication_error(address):
    with client_of(address, "another") as client, pytest.raises(openai.AuthenticationError) as raised:
        client.audio.transcriptions.create(model="whisper-1", file=SPEECH)
    assert raised.value.code == "invalid_api_key"


@pytest.mark.parametrize(
    ("method", "headers", "status"), [("POST", {}, 503), ("POST", {"Origin": "null"}, 403), ("GET", {}, 405)]
)
def test_refusals_before_the_route_have_openais_shape_too(method, headers, status):
    async def ask():
        transport = httpx.ASGITransport(create_app(Settings()))  # its models never load
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.request(method, PATH, headers=headers)

    reply = asyncio.run(ask())
    assert reply.status_code == status and reply.json()["error"].keys() == {"message", "type", "param", "code"}
    assert ("retry-after" in reply.headers) == (status == 503)


def test_the_route_is_described_as_it_behaves():
    document = create_app(Settings()).openapi()
    described = document["paths"][PATH]["post"]
    assert "file" in described["requestBody"]["content"]["multipart/form-data"]["schema"]["properties"]
    failures = [reply["content"] for status, reply in described["responses"].items() if status >= "4"]
    assert {each["application/json"]["schema"]["$ref"] for each in failures} == {"#/components/schemas/OpenAiFailure"}
    assert {"OpenAiFailure", "OpenAiError"} <= document["components"]["schemas"].keys()
