"""The web page, and the API reference."""

import zlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

from wordlattice.core.errors import NotFound
from wordlattice.models.bundled import sample_speech

_STATIC = Path(__file__).parents[1] / "static"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".wav": "audio/wav",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; media-src blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
router = APIRouter(include_in_schema=False)


@cache
def _files() -> dict[str, Path]:
    """All that is served. A request only picks from these, and so can't name a path."""
    own = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES}
    return own | {"speech.wav": sample_speech()}


@router.api_route("/static/{name:path}", methods=["GET", "HEAD"])
def static_file(name: str, request: Request) -> Response:
    """Serve one of the page's files."""
    if (path := _files().get(name)) is None:
        raise NotFound("the web page has no such file")
    content = path.read_bytes()
    headers = _HEADERS | {"ETag": f'"{zlib.crc32(content):08x}"'}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(None, 304, headers)
    return Response(content, 200, headers, _MEDIA_TYPES[path.suffix])


@router.api_route("/", methods=["GET", "HEAD"])
def page(request: Request) -> Response:
    """Serve the web page."""
    return static_file("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
def reference(request: Request) -> Response:
    """Serve the API reference."""
    return static_file("docs.html", request)
