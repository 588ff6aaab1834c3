"""A request's body, in any of its three forms, as a `DecodeRequest`."""

import io
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import orjson
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from wordlattice.acoustics.matrices import parse_json
from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio
from wordlattice.core.limits import MAX_HINTS
from wordlattice.core.text import decode_text, shown, split_lines
from wordlattice.service.decoding import DecodeRequest
from wordlattice.service.options import LISTS
from wordlattice.service.settings import Settings

MAX_PARTS = 2 * MAX_HINTS
MAX_OPTION_BYTES = 8 << 20
"""For all the options of a form together."""
_HELD_IN_MEMORY = 16 << 20
_INPUTS = ("audio", "scores")


def spool(settings: Settings, files: ExitStack) -> IO[bytes]:
    """A nameless file that moves from memory to the data folder when it grows large."""
    return files.enter_context(SpooledTemporaryFile(_HELD_IN_MEMORY, dir=str(settings.data)))


async def receive_body(request: Request, body: IO[bytes], settings: Settings) -> None:
    is_json = _is_json(parse_options_header(request.headers.get("content-type"))[0])
    limit = min(settings.max_upload_bytes, settings.max_text_bytes) if is_json else settings.max_upload_bytes
    refusal = TooLarge(f"the body is larger than the limit of {limit} bytes; compress audio, or send scores as .npy")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    async for chunk in request.stream():
        if body.tell() + len(chunk) > limit:
            raise refusal
        body.write(chunk)


def parse_request(request: Request, body: IO[bytes], settings: Settings, files: ExitStack) -> DecodeRequest:
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    empty, fields = body.tell() == 0, request.query_params.multi_items()
    body.seek(0)
    if kind == b"multipart/form-data":
        form = _Form(settings, files)
        form.read(body, parameters.get(b"boundary", b""))
        scores = form.inputs["scores"].read() if "scores" in form.inputs else None
        return DecodeRequest.of(_options([*fields, *form.fields]), form.inputs.get("audio"), scores, form.recording)
    if _is_json(kind) and not empty:
        document = parse_json(body.read(), "the body", settings.limits)
        if not isinstance(document, dict):
            raise InvalidInput('a JSON body is an object, such as {"scores": [[...], ...]}')
        if "audio" in document:
            raise InvalidInput(
                "audio can't be sent in JSON; send it as a file part named `audio`, or as the whole body"
            )
        scores = document.pop("scores", None)
        options = _options([*fields, *((name, value) for name, value in document.items() if value is not None)])
        return DecodeRequest.of(options, None, scores.encode() if isinstance(scores, str) else scores, "recording")
    if "sample_rate" not in request.query_params and body.read(6).startswith((b"\x93NUMPY", b'{"', b"{\n", b"{ ")):
        raise UnsupportedAudio(
            "a whole body is audio; send scores as a file part named `scores`, or as application/json"
        )
    body.seek(0)
    return DecodeRequest.of(_options(fields), None if empty else body, None, "recording")


def _is_json(kind: bytes) -> bool:
    return kind.endswith((b"/json", b"+json"))


def _options(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A list is repeated fields or a JSON list. A form's empty field is no field."""
    given: dict[str, list[Any]] = defaultdict(list)
    for name, value in fields:
        if value != "" or name == "blank" or (name == "units" and name in given):
            given[name.removesuffix("[]")].append(value)
    options = {}
    for name, values in given.items():
        if name in LISTS and not (len(values) == 1 and isinstance(values[0], bytes)):
            options[name] = [item for value in values for item in _items(value)]
        elif any(str(value) != str(values[0]) for value in values):
            raise InvalidInput(f"the option {shown(name)} is given more than once, with different values")
        else:
            options[name] = values[0]
    return options


def _items(value: Any) -> list[Any]:
    if isinstance(value, str) and value.startswith("["):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value if isinstance(value, list) else [value]


class _Form:
    """A multipart body: its inputs as files, and its other parts as fields."""

    def __init__(self, settings: Settings, files: ExitStack) -> None:
        self.inputs: dict[str, IO[bytes]] = {}
        self.fields: list[tuple[str, Any]] = []
        self.recording = "recording"
        self._settings, self._files = settings, files
        self._header, self._disposition, self._name, self._is_file = bytearray(), b"", "", False
        self._part: IO[bytes] = io.BytesIO()
        self._parts, self._option_bytes, self._ended = 0, 0, False

    def read(self, body: IO[bytes], boundary: bytes) -> None:
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._header_bytes,
                    "on_header_value": self._header_bytes,
                    "on_header_end": self._header_end,
                    "on_headers_finished": self._begin_data,
                    "on_part_data": self._data,
                    "on_part_end": self._end_part,
                    "on_end": self._end,
                },
            )
            while boundary and (chunk := body.read(1 << 20)):
                parser.write(chunk)
        except FormParserError as error:
            raise InvalidInput(f"the multipart body is malformed: {error}") from None
        if not self._ended:
            raise InvalidInput("the multipart body is cut short, or Content-Type doesn't name its boundary")

    def _header_bytes(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _header_end(self) -> None:
        if self._header[:19].lower() == b"content-disposition":
            self._disposition = bytes(self._header[19:])
        self._header.clear()

    def _begin_data(self) -> None:
        _, parameters = parse_options_header(self._disposition)
        self._name, self._is_file = parameters.get(b"name", b"").decode(errors="replace"), b"filename" in parameters
        self._disposition, self._parts = b"", self._parts + 1
        if self._parts > MAX_PARTS:
            raise TooLarge(f"the form has more than {MAX_PARTS} parts; send a long list as one JSON field")
        if self._name in self.inputs:
            raise InvalidInput(f"the form has two `{self._name}` parts; send one input in each request")
        if self._name in _INPUTS:
            self._part = self.inputs[self._name] = spool(self._settings, self._files)
            self.recording = PurePosixPath(parameters.get(b"filename", b"").decode(errors="replace")).stem
        else:
            self._part = io.BytesIO()

    def _data(self, data: bytes, start: int, end: int) -> None:
        self._option_bytes += (end - start) * (self._name not in _INPUTS)
        if self._option_bytes > MAX_OPTION_BYTES:
            raise TooLarge(f"options are limited to {MAX_OPTION_BYTES} bytes; an input is named `audio` or `scores`")
        self._part.write(memoryview(data)[start:end])

    def _end_part(self) -> None:
        self._part.seek(0)
        if self._name in _INPUTS:
            return
        if self._is_file and self._name not in ("units", "hints"):
            raise InvalidInput(f"the file part {shown(self._name)} is unknown; an input is named `audio` or `scores`")
        if self._is_file and self._name == "units":
            self.fields.append((self._name, self._part.read()))
            return
        try:
            text = decode_text(self._part.read())
        except InvalidInput as error:
            raise InvalidInput(f"the part {shown(self._name)} can't be read: {error}") from None
        is_lines = self._is_file and not text.startswith("[")
        self.fields.append(
            (self._name, [line.strip() for line in split_lines(text) if line.strip()] if is_lines else text)
        )

    def _end(self) -> None:
        self._ended = True
