"""A request's body, in any of its three forms, as fields and inputs."""

import asyncio
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio
from wordlattice.core.limits import MAX_HINTS
from wordlattice.core.sniff import HEAD_BYTES, sniff
from wordlattice.core.text import decode_text, quoted
from wordlattice.kws.metadata import unrounded
from wordlattice.scores.read import parse_json
from wordlattice.server.responses import speaks_openai
from wordlattice.service.operations.base import INPUT_KINDS, Input
from wordlattice.service.settings import Settings
from wordlattice.service.spool import spool

MAX_PARTS = 2 * MAX_HINTS
MAX_OPTION_BYTES = 32 << 20
"""For all the options of a form together."""
_STALL_SECONDS = 60
Fields = list[tuple[str, Any]]
Parsed = tuple[Fields, list[Input]]
"""The fields include those of the query string. A file that is no input is a field, as its bytes."""


async def receive_body(request: Request, settings: Settings, files: ExitStack) -> Callable[[], Parsed]:
    """Receive a request's body, within the limits on its size and on stalling.

    Returns what finishes reading it, which is work for a thread. A form is split as it arrives, so it is stored once.
    """
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    limit = min(settings.max_upload_bytes, settings.max_text_bytes) if _is_json(kind) else settings.max_upload_bytes
    if kind == b"multipart/form-data":
        form = _Form(parameters.get(b"boundary", b""), settings, files, "file" if speaks_openai(request) else "audio")
        await _receive(request, form.write, limit)
        return partial(form.finish, request.query_params.multi_items())
    body = files.enter_context(spool(settings.data))
    await _receive(request, body.write, limit)
    return partial(_parse_whole, request, kind, body, settings)


async def _receive(request: Request, write: Callable[[bytes], object], limit: int) -> None:
    refusal = f"the body is larger than the limit of {limit} bytes; compress audio, or send scores as .npy"
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge(refusal)
    size = 0
    try:
        async with asyncio.timeout(_STALL_SECONDS) as stall:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > limit:
                    raise TooLarge(refusal)
                write(chunk)
                stall.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
    except TimeoutError:
        raise HTTPException(408, f"the upload stalled for {_STALL_SECONDS} s") from None


def _parse_whole(request: Request, kind: bytes, body: IO[bytes], settings: Settings) -> Parsed:
    """A JSON body, or bare audio."""
    empty, fields = body.tell() == 0, request.query_params.multi_items()
    body.seek(0)
    if _is_json(kind) and not empty:
        document = parse_json(data := body.read(), "the body", settings.limits)
        if not isinstance(document, dict):
            raise InvalidInput('a JSON body is an object, such as {"scores": [[...], ...]}')
        if "audio" in document:
            raise InvalidInput(
                "audio can't be sent in JSON; send it as a file part named `audio`, or as the whole body"
            )
        if "metadata" in document:
            document["metadata"] = unrounded(document["metadata"], data)
        inputs = [Input(name, value) for name in INPUT_KINDS if (value := document.pop(name, None)) is not None]
        return [*fields, *document.items()], inputs
    if "sample_rate" not in request.query_params and sniff(body.read(HEAD_BYTES)) in ("npy", "json"):
        raise UnsupportedAudio(
            "a whole body is audio; send scores as a file part named `scores`, or as application/json"
        )
    body.seek(0)
    return list(fields), [] if empty else [Input("audio", body)]


def _is_json(kind: bytes) -> bool:
    return kind.endswith((b"/json", b"+json"))


@contextmanager
def _malformed() -> Iterator[None]:
    try:
        yield
    except FormParserError as error:
        raise InvalidInput(f"the multipart body is malformed: {error}") from None


class _Form:
    """A multipart body: its inputs as files, and its other parts as fields."""

    def __init__(self, boundary: bytes, settings: Settings, files: ExitStack, audio_part: str) -> None:
        self._inputs: dict[str, Input] = {}
        self._fields: Fields = []
        self._settings, self._files, self._audio_part = settings, files, audio_part
        self._header, self._disposition, self._name, self._is_file = bytearray(), b"", "", False
        self._part: IO[bytes] = io.BytesIO()
        self._parts, self._option_bytes, self._ended = 0, 0, False
        if not boundary:
            raise InvalidInput("the multipart body can't be split, as Content-Type doesn't name its boundary")
        with _malformed():
            self._parser = MultipartParser(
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
        files.callback(delattr, self, "_parser")  # or that cycle would keep the parts until a collection

    def write(self, chunk: bytes) -> None:
        with _malformed():
            self._parser.write(chunk)

    def finish(self, query: Fields) -> Parsed:
        if not self._ended:
            raise InvalidInput("the multipart body is cut short, or its boundary is not the one in Content-Type")
        return [*query, *self._fields], list(self._inputs.values())

    def _header_bytes(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _header_end(self) -> None:
        if self._header[:19].lower() == b"content-disposition":
            self._disposition = bytes(self._header[19:])
        self._header.clear()

    def _begin_data(self) -> None:
        _, parameters = parse_options_header(self._disposition)
        self._name, self._is_file = parameters.get(b"name", b"").decode(errors="replace"), b"filename" in parameters
        self._name = "audio" if self._name == self._audio_part else self._name
        self._disposition, self._parts = b"", self._parts + 1
        if self._parts > MAX_PARTS:
            raise TooLarge(f"the form has more than {MAX_PARTS} parts; send a long list as one JSON field")
        if self._name in self._inputs:
            raise InvalidInput(f"the form has two `{self._name}` parts; send one input in each request")
        if self._name in INPUT_KINDS:
            self._part = self._files.enter_context(spool(self._settings.data))
            stem = PurePosixPath(parameters.get(b"filename", b"").decode(errors="replace")).stem
            self._inputs[self._name] = Input(self._name, self._part, stem or "recording")
        else:
            self._part = io.BytesIO()

    def _data(self, data: bytes, start: int, end: int) -> None:
        if self._name not in self._inputs:
            self._option_bytes += end - start
        if self._option_bytes > MAX_OPTION_BYTES:
            raise TooLarge(
                f"options are limited to {MAX_OPTION_BYTES} bytes; an input is `audio`, `scores` or `lattice`"
            )
        self._part.write(memoryview(data)[start:end])

    def _end_part(self) -> None:
        self._part.seek(0)
        if self._name in self._inputs:
            return
        try:
            self._fields.append((self._name, self._part.read() if self._is_file else decode_text(self._part.read())))
        except InvalidInput as error:
            raise InvalidInput(f"the part {quoted(self._name)} can't be read: {error}") from None

    def _end(self) -> None:
        self._ended = True
