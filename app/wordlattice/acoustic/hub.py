"""Fetches a checkpoint from Hugging Face."""

import io
import logging
import os
import time
import uuid
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from wordlattice.acoustic.checkpoint import SETTINGS_FILES, is_whole, weight_files
from wordlattice.core.errors import ModelError

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_REPORTS = 2


class DownloadFailed(ModelError):
    """A checkpoint is not on disk, and can't be fetched."""


def _mark(name: str, revision: str | None, marks: Path) -> Path:
    return marks / f"{name}@{revision or 'main'}".replace("/", "--")


def downloaded(name: str, revision: str | None, marks: Path) -> Path | None:
    """The checkpoint's folder, if it was fetched whole and still is."""
    mark = _mark(name, revision, marks)
    return known if mark.is_file() and not _damaged_files(known := Path(mark.read_text("utf-8"))) else None


def download_checkpoint(name: str, revision: str | None, marks: Path, *, bar: bool = False) -> Path:
    """Fetch a checkpoint unless it is on disk already.

    The checkpoint's folder in the Hugging Face cache. Once it was fetched whole, the network is left alone. `marks` is
    where that is remembered: a partly fetched snapshot looks like one without the optional files. Progress is
    logged, or with `bar` drawn on standard error.
    """
    if known := downloaded(name, revision, marks):
        return known
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the variable is read on import, which may have been earlier

    log.info("downloading %s from Hugging Face", name)
    progress, mark = _progress(bar), _mark(name, revision, marks)
    try:
        for weights in ("model*.safetensors*", "pytorch_model*.bin*"):
            patterns = [*SETTINGS_FILES, weights]
            fetch = partial(snapshot_download, name, revision=revision, tqdm_class=progress)
            folder = Path(fetch(allow_patterns=patterns))
            if weight_files(folder):
                if damaged := _damaged_files(folder):
                    fetch(allow_patterns=damaged, force_download=True)
                break
    except Exception as error:  # the hub client lets its HTTP library's errors through
        reason = str(error).strip().partition("\n")[0]
        raise DownloadFailed(f"{name!r} is no folder here and can't be fetched from Hugging Face: {reason}") from None
    marks.mkdir(parents=True, exist_ok=True)
    fresh = mark.with_name(f"{mark.name}.{uuid.uuid4().hex}")  # containers share a cache, and process ids
    fresh.write_text(str(folder), "utf-8")
    fresh.replace(mark)
    return folder


def _damaged_files(folder: Path) -> list[str]:
    """The names of a snapshot's files that are missing or were cut short."""
    settings = [path for name in SETTINGS_FILES if (path := folder / name).is_symlink() or path.exists()]
    files = [*(weight_files(folder) or [folder / "model.safetensors"]), *settings]
    return [file.name for file in files if not is_whole(file)]


def _progress(bar: bool) -> Any:
    """A progress bar class that counts bytes, on standard error or in log lines."""
    reported = 0.0

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            self._drawn = bar and options.get("unit") == "B"
            super().__init__(*args, **options | ({} if self._drawn else {"file": io.StringIO()}))

        def display(self, *args: Any, **options: Any) -> None:
            nonlocal reported
            if self._drawn:
                super().display(*args, **options)
            elif self.unit == "B" and self.n > 1e6 and time.monotonic() > reported + _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                log.info("downloaded %.0f of %.0f MB", self.n / 1e6, max(self.total or 0, self.n) / 1e6)

    return Progress
