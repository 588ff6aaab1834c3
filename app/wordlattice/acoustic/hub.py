"""Fetches a checkpoint from Hugging Face."""

import io
import logging
import os
import time
import uuid
from pathlib import Path
from typing import Any

from tqdm import tqdm

from wordlattice.acoustic.checkpoint import SETTINGS_FILES, weight_files
from wordlattice.core.errors import ModelError

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_REPORTS = 2


class DownloadFailed(ModelError):
    """A checkpoint is not on disk, and can't be fetched."""


def download_checkpoint(name: str, revision: str | None, marks: Path) -> Path:
    """Fetch a checkpoint unless it is on disk already.

    The checkpoint's folder in the Hugging Face cache. Once it was fetched whole, the network is left alone. `marks` is
    where that is remembered: a partly fetched snapshot looks like one without the optional files.
    """
    mark = marks / f"{name}@{revision or 'main'}".replace("/", "--")
    if mark.is_file() and _has_weights(known := Path(mark.read_text("utf-8"))):
        return known
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the variable is read on import, which may have been earlier

    log.info("downloading %s from Hugging Face", name)
    progress = _logged_progress()
    try:
        for weights in ("model*.safetensors*", "pytorch_model*.bin*"):
            patterns = [*SETTINGS_FILES, weights]
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns, tqdm_class=progress))
            if _has_weights(folder):
                break
    except Exception as error:  # the hub client lets its HTTP library's errors through
        reason = str(error).strip().partition("\n")[0]
        raise DownloadFailed(f"{name!r} is no folder here and can't be fetched from Hugging Face: {reason}") from None
    marks.mkdir(parents=True, exist_ok=True)
    partial = mark.with_name(f"{mark.name}.{uuid.uuid4().hex}")  # containers share a cache, and process ids
    partial.write_text(str(folder), "utf-8")
    partial.replace(mark)
    return folder


def _has_weights(folder: Path) -> bool:
    return bool(files := weight_files(folder)) and all(file.is_file() for file in files)


def _logged_progress() -> Any:
    """A progress bar class that writes log lines. The hub's own bars show bytes only on a terminal."""
    reported = 0.0

    class Logged(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"file": io.StringIO()})

        def display(self, *_: Any, **__: Any) -> None:
            nonlocal reported
            if self.unit == "B" and self.n > 1e6 and time.monotonic() > reported + _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                log.info("downloaded %.0f of %.0f MB", self.n / 1e6, max(self.total or 0, self.n) / 1e6)

    return Logged
