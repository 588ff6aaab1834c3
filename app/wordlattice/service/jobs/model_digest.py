"""Tells apart two models that have one name, without reading all of their files."""

import hashlib
from contextlib import suppress
from pathlib import Path

_ENDS_BYTES = 1 << 16


def model_digest(name: str, folder: Path) -> str:
    """Digest a model's name, and the path, size and both ends of each file in its folder but for notes."""
    digest = hashlib.sha256(name.encode(errors="replace"))
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        if path.is_file() and path.suffix != ".md" and not any(part.startswith(".") for part in inside.parts):
            with suppress(PermissionError), path.open("rb") as file:  # the model was loaded without it
                size = path.stat().st_size
                digest.update(f"{inside.as_posix()!r} {size}".encode() + file.read(_ENDS_BYTES))
                file.seek(max(size - _ENDS_BYTES, 0))
                digest.update(file.read())
    return digest.hexdigest()[:32]
