"""One result in several formats at once, so that nobody has to decode a recording again for another format."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel

from wordlattice.service.operations.base import Rendered

ALSO = (
    "Further formats of the same result. The reply is then `multipart/form-data`, with a file for `format` and for "
    "each of these, named as its format."
)
"""Describes the option `also`."""
MEDIA_TYPE = "multipart/form-data"
Options = TypeVar("Options", bound=BaseModel)


def render_formats(
    options: Options, first: str, also: Sequence[str], render: Callable[[Options], Rendered]
) -> Rendered:
    """Render a result in the format `first`, or with `also` as a multipart body of all those formats.

    `render` is given the options with each `format` in turn, so a part has the bytes that a request for it alone gets.
    """
    if not also:
        return render(options)
    parts = {name: render(options.model_copy(update={"format": name})) for name in dict.fromkeys((first, *also))}
    digest = hashlib.sha256()  # no part can hold its own digest, and the same request gets the same reply
    for part in parts.values():
        digest.update(part.body)
    boundary, pieces = digest.hexdigest(), []
    for name, part in parts.items():
        disposition = f'Content-Disposition: form-data; name="{name}"; filename="{name}"'
        pieces += [
            f"--{boundary}\r\n{disposition}\r\nContent-Type: {part.media_type}\r\n\r\n".encode(),
            part.body,
            b"\r\n",
        ]
    body = b"".join([*pieces, f"--{boundary}--\r\n".encode()])
    return Rendered(body, f"{MEDIA_TYPE}; boundary={boundary}", parts[first].warnings)
