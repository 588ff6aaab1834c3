"""Runs an operation on many recordings at once, in order, with a progress bar. One failure doesn't stop the rest."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice, takewhile
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import orjson
from tqdm import tqdm

from wordlattice.acoustic.hub import DownloadFailed
from wordlattice.audio.read import Audio
from wordlattice.cli.flags import Fields
from wordlattice.core.errors import InvalidInput, ModelError, Notice, WordlatticeError
from wordlattice.core.files import replacing
from wordlattice.core.text import errors_name_file, listed
from wordlattice.corpus.kaldi_data_dir import Kind, Source, cut
from wordlattice.corpus.sources import Corpus, list_corpus
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.operations.base import Input, Operation, Options, Rendered, Task
from wordlattice.service.service import Service
from wordlattice.service.settings import read_settings

T = TypeVar("T")

_JOINED = ("json", "text", "ctm", "kaldi")  # formats in which several recordings can share a file
_HOW_TO_READ = ("channel", "track", "sample_rate")
_SUFFIXES = {"text": ".txt", "textgrid": ".TextGrid", "kaldi": ".ark"}


class Batch:
    """Recordings that a command works through on several threads.

    Use it in a `with`, which reports the files that are `skipped`, and ends the command with status 1 if any
    recording `failed`.
    """

    def __init__(self, corpus: Corpus, jobs: int, adapt: Callable[[Any], Recognizer] | None = None) -> None:
        """`adapt` gives a recognizer for one speaker's audio files, which are then decoded in turn."""
        self.sources: Sequence[Source] = corpus.sources
        self.skipped, self.failed = corpus.skipped, 0
        self._jobs, self._adapt = jobs, adapt

    def __enter__(self) -> "Batch":
        if self.skipped:
            names = listed(list(map(str, self.skipped)), 3)
            kind, count = self.sources[0].kind, len(self.skipped)
            print(f"warning: skipped {count} (hidden, unreadable, or not {kind}): {names}", file=sys.stderr)
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        if self.failed and kind is None:
            raise InvalidInput(f"{self.failed} of {len(self.sources)} recordings failed")

    def run(self, work: Callable[[Input], T]) -> Iterator[tuple[str, T]]:
        """Each recording's name and result. A failure is reported on standard error, and left out."""
        groups: dict[object, list[Source]] = {}
        for number, source in enumerate(self.sources):
            groups.setdefault((self._adapt and source.speaker) or number, []).append(source)
        hidden = None if len(self.sources) > 1 else True  # None shows it on a terminal only
        bar = tqdm(total=len(self.sources), unit=" recordings", disable=hidden, leave=False, smoothing=0.05)
        pending: deque[Future[list[tuple[str, T | WordlatticeError]]]] = deque()
        waiting, pool, stopped = iter(groups.values()), ThreadPoolExecutor(self._jobs, "decode"), Event()

        def in_turn(group: list[Source]) -> list[tuple[str, T | WordlatticeError]]:
            speaker, outcomes = self._adapt(_files(group)) if self._adapt and group[0].speaker else None, []
            for source in takewhile(lambda _: not stopped.is_set(), group):
                outcomes.append((source.name, _attempt(work, source, speaker)))
                bar.update()
            return outcomes

        try:
            for _ in groups:
                pending += (pool.submit(in_turn, group) for group in islice(waiting, 4 * self._jobs - len(pending)))
                for name, outcome in pending.popleft().result():
                    if not isinstance(outcome, WordlatticeError):
                        yield name, outcome
                    elif len(self.sources) == 1:
                        raise outcome
                    else:
                        self.failed += 1
                        tqdm.write(f"error: {outcome}", sys.stderr)
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
            bar.close()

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
                with errors_name_file(path := files[name]):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with replacing(path) as file:
                        file.write(reply.body)
                continue
            body = reply.body + b"\n" if form == "json" else reply.body
            if several and form == "json":
                body = b'{"id":' + orjson.dumps(name) + b"," + body[1:]
            elif several and form == "text":
                body = b"".join(f"{as_id(name)} ".encode() + line for line in body.splitlines(keepends=True))
            emit(body)


def start(
    inputs: Sequence[str],
    kind: Kind | None,
    model: str | None,
    fields: Fields,
    jobs: int | None,
    *,
    aligning: bool = False,
) -> tuple[Service, Batch]:
    """List the recordings, and load the model. Only one is loaded.

    The model's name is added to the fields, as a lattice takes no model by default.
    """
    settings = read_settings()
    sources, skipped = list_corpus(inputs, settings.limits, kind)
    service = Service.with_model(model) if model else _with_default_model(sources, fields, aligning)
    if model := service.catalog.default:
        fields.append(("model", model))
    recognizer, adapt, reading = service.catalog.get(None) if model else None, None, dict(fields)
    if recognizer and recognizer.model.observation:
        every = reading.get("channel") == "all"
        how: dict[str, Any] = {
            name: int(reading[name]) for name in _HOW_TO_READ if reading.get(name, "all") not in ("all", "")
        }
        if any(source.span for source in sources):
            if every:
                raise InvalidInput("--channel all can't be used with `segments`; give each its channel there")
            if how and not all(source.span for source in sources):
                raise InvalidInput("with --channel, --track or --sample-rate, decode `segments` by themselves")
            sources, how = cut(sources, partial(_read_channel, recognizer, how)), {}
            fields[:] = [field for field in fields if field[0] not in _HOW_TO_READ]
        if recognizer.model.kaldi and not every:
            adapt = partial(recognizer.for_speaker, **how)
    return service, Batch(Corpus(sources, skipped), jobs or settings.threads, adapt)


def tasks(operation: Operation[Options], fields: Fields) -> Callable[[Input], Task[Options]]:
    """Return a function that makes each recording's task.

    The options, which may hold large files, are read once for each kind of input.
    """
    blank = cache(lambda kind: operation.task(fields, [Input(kind, None)]))
    return lambda given: replace(blank(given.kind), input=given)


def emit(output: bytes) -> None:
    """Print, without tearing the progress bar."""
    with tqdm.external_write_mode() if sys.stdout.isatty() else ExitStack():
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()


def as_id(name: str) -> str:
    """Make a name fit to be the first field of a line."""
    return re.sub(r"\s", "_", name)


def warn(name: str, notices: Iterable[Notice]) -> None:
    """Print a recording's warnings on standard error."""
    for notice in notices:
        tqdm.write(f"warning: {name}: {notice.message}", sys.stderr)


def _with_default_model(sources: Sequence[Source], fields: Fields, aligning: bool) -> Service:
    """As on a server, audio goes to `parakeet`, and scores, grammars and alignment to `en`. Lattices need no model."""
    kinds, options = {source.kind for source in sources}, dict(fields).keys()
    if "units" in options or kinds == {"lattice"}:
        return Service.with_model(None)
    if kinds == {"audio"} and not aligning and not options & {"phrases", "grammar"}:
        try:
            return Service.with_model("parakeet")
        except DownloadFailed as error:
            print(f"warning: {error}; using the model en", file=sys.stderr)
    return Service.with_model("en")


def _read_channel(recognizer: Recognizer, how: dict[str, int], file: Any, channel: int | None) -> Audio:
    if channel is not None and how.get("channel", channel) != channel:
        raise InvalidInput(f"`segments` names its channel {channel}, but --channel is {how['channel']}")
    return recognizer.read_audio(file, **(how if channel is None else how | {"channel": channel}))


def _attempt(work: Callable[[Input], T], source: Source, speaker: Recognizer | None) -> T | WordlatticeError:
    try:
        with errors_name_file(source.name), _loaded(source) as content:
            return work(Input(source.kind, content, source.name, speaker))
    except ModelError as error:
        return error
    except WordlatticeError as error:
        return type(error)(f"{source.name}: {error}")


def _loaded(source: Source) -> AbstractContextManager[Any]:
    return content if hasattr(content := source.load(), "read") else nullcontext(content)


def _files(sources: Iterable[Source]) -> Iterator[Any]:
    """Those that can't be opened fail later, when they are decoded."""
    for source in sources:
        with suppress(InvalidInput, OSError), _loaded(source) as content:
            yield content


def _output_files(sources: Sequence[Source], form: str, folder: Path, overwrite: bool) -> dict[str, Path]:
    """Names come from archives too, so none may lead out of the folder."""
    files, taken = {}, set[Path]()
    for source in sources:
        parts = [part if part.strip(".") else "_" for part in re.sub(r"[\\\0]", "_", source.name).split("/")]
        files[source.name] = path = folder.joinpath(*parts[:-1], parts[-1] + _SUFFIXES.get(form, f".{form}"))
        if path in taken:
            raise InvalidInput(f"two recordings would be written to {path}; rename {source.name}")
        taken.add(path)
        if not overwrite and path.exists():
            raise InvalidInput(f"{path} exists; choose another --output-dir, or add --overwrite")
    return files
