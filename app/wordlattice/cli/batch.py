"""Runs an operation on many recordings at once, in order, with a progress bar. One failure doesn't stop the rest."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import orjson
from tqdm import tqdm

from wordlattice.cli.flags import Fields
from wordlattice.core.errors import InvalidInput, Notice, WordlatticeError
from wordlattice.core.text import blame
from wordlattice.recognizer.sources import Kind, Source, list_sources
from wordlattice.service.operation import Input, Rendered
from wordlattice.service.service import Service
from wordlattice.service.settings import read_settings

T = TypeVar("T")

_JOINED = ("json", "text", "ctm", "kaldi")  # formats in which several recordings can share a file
_SUFFIXES = {"text": ".txt", "textgrid": ".TextGrid", "kaldi": ".ark"}


class Batch:
    """Use it in a `with`, which ends the command with status 1 if any recording failed."""

    def __init__(self, sources: Sequence[Source], jobs: int) -> None:
        self.sources, self._jobs, self._failed = sources, jobs, 0

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        if self._failed and kind is None:
            raise InvalidInput(f"{self._failed} of {len(self.sources)} recordings failed")

    def run(self, work: Callable[[Input], T]) -> Iterator[tuple[str, T]]:
        """Each recording's name and result. A failure is reported on standard error, and left out."""
        pending: deque[Future[T]] = deque()
        waiting, pool = iter(self.sources), ThreadPoolExecutor(self._jobs, "decode")
        hidden = None if len(self.sources) > 1 else True  # None shows it on a terminal only
        try:
            for source in tqdm(self.sources, unit=" recordings", disable=hidden, leave=False, smoothing=0.05):
                while len(pending) < 4 * self._jobs and (later := next(waiting, None)):
                    pending.append(pool.submit(_worked, work, later))
                try:
                    yield source.name, pending.popleft().result()
                except WordlatticeError as error:
                    if len(self.sources) == 1:
                        raise
                    self._failed += 1
                    tqdm.write(f"error: {error}", sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)

    def write(self, work: Callable[[Input], Rendered], form: str, folder: Path | None, overwrite: bool = False) -> None:
        """Print the replies, which are in the format `form`, or put each in its own file in `folder`."""
        several = len(self.sources) > 1
        if several and folder is None and form not in _JOINED:
            raise InvalidInput(f"{form} holds one recording; give --output-dir, for a file each")
        files = _output_files(self.sources, form, folder, overwrite) if folder else {}
        for name, reply in self.run(work):
            if folder or form != "json":
                warn(name, reply.warnings)
            if folder:
                with blame(path := files[name]):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(reply.body)
                continue
            body = reply.body + b"\n" * (form == "json")
            if several and form == "json":
                body = b'{"id":' + orjson.dumps(name) + b"," + body[1:]
            elif several and form == "text":
                body = f"{as_id(name)} ".encode() + body
            with tqdm.external_write_mode() if sys.stdout.isatty() else ExitStack():
                sys.stdout.buffer.write(body)
                sys.stdout.buffer.flush()


def start(
    inputs: Sequence[str], kind: Kind | None, model: str | None, fields: Fields, jobs: int | None
) -> tuple[Service, Batch]:
    """List the recordings, and load the model. With none named that is `en`, unless the inputs need none.

    The model's name is added to the fields, as a lattice takes no model by default.
    """
    settings = read_settings()
    sources = list_sources(inputs, settings.limits, kind)
    if model is None and "units" not in dict(fields) and any(source.kind != "lattice" for source in sources):
        model = "en"
    service = Service.with_model(model)
    if model:
        fields.append(("model", service.catalog.default))
    return service, Batch(sources, jobs or max(settings.threads // 2, 1))


def as_id(name: str) -> str:
    """As the first field of a line."""
    return re.sub(r"\s", "_", name)


def warn(name: str, notices: Iterable[Notice]) -> None:
    for notice in notices:
        tqdm.write(f"warning: {name}: {notice.message}", sys.stderr)


def _worked(work: Callable[[Input], T], source: Source) -> T:
    with blame(source.name), ExitStack() as stack:
        content = source.load()
        return work(
            Input(source.kind, stack.enter_context(content) if hasattr(content, "read") else content, source.name)
        )


def _output_files(sources: Sequence[Source], form: str, folder: Path, overwrite: bool) -> dict[str, Path]:
    """Names come from archives too, so none may lead out of the folder."""
    files = {}
    for source in sources:
        parts = [part if part.strip(".") else "_" for part in re.sub(r"[\\\0]", "_", source.name).split("/")]
        files[source.name] = path = folder.joinpath(*parts[:-1], parts[-1] + _SUFFIXES.get(form, f".{form}"))
        if not overwrite and path.exists():
            raise InvalidInput(f"{path} exists; choose another --output-dir, or add --overwrite")
    return files
