"""`wordlattice add`, `search`, `export`, `import` and `recalibrate`: keyword indexes, with or without a service."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wordlattice.cli.flags import InputKind, Inputs, Jobs, ModelFolder, with_options

if TYPE_CHECKING:
    from wordlattice.kws.bulk import BulkWriter
    from wordlattice.kws.store import KeywordStore
    from wordlattice.service.service import Service

app = typer.Typer()

_LOOKED_UP_AT_ONCE = 100

Index = Annotated[str, typer.Argument(help="The index's name.")]
Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The service's data folder. WORDLATTICE_DATABASE_URL overrides it.")
]
Replace = Annotated[bool, typer.Option("--replace", help="Replace recordings that the index has under the same ids.")]


@app.command(cls=with_options("wordlattice.service.operations.index:PutOptions", leave_out={"key", "transcript"}))
def add(
    context: typer.Context,
    index: Index,
    inputs: Inputs,
    metadata: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A JSON object for all, or a CSV or JSON table with a row for each file."),
    ] = None,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Put this before each id, such as 2027-01-04/.")] = "",
    replace: Replace = False,
    data: Data = None,
    model: ModelFolder = None,
    kind: InputKind = None,
    jobs: Jobs = None,
) -> None:
    """Decode recordings and put them in a keyword index, each under its file's name or its key.

    Those that it has already, from the same input and options, aren't decoded again. call.json is the metadata of
    call.wav.
    """
    import dataclasses

    from wordlattice.cli.batch import start, tasks, warn
    from wordlattice.kws.bulk import source_digest
    from wordlattice.kws.ingest import Prepared
    from wordlattice.kws.metadata import check_names, encoded
    from wordlattice.kws.sidecars import MetadataFiles
    from wordlattice.service.operations.base import Input
    from wordlattice.service.operations.index import PUT, hearing

    check_names(index)
    PUT.read_options(context.obj)  # a mistake is reported before the model loads
    service, batch = start(inputs, kind, model, context.obj, jobs)
    task_of, sources = tasks(PUT, context.obj), {source.name: source for source in batch.sources}
    files, settings = MetadataFiles(metadata, batch.sources), source_digest(sorted(context.obj), b"").encode()
    for message in files.warnings:
        typer.echo(f"warning: {message}", err=True)

    def prepare(given: Input) -> Prepared | tuple[str, str, bytes]:
        check_names(index, id := prefix + given.name)
        fields, digest = files.of(sources[given.name]), source_digest(given.content, settings)
        stored, options = encoded(fields), task_of(given).options
        if not writer.wants(id, digest):
            return id, digest, stored
        heard = hearing(service, options, given).run()
        warn(given.name, options.worth_telling(heard.warnings, given))
        prepared = Prepared.of(id, heard, channel=options.one_channel, language=options.language)
        return dataclasses.replace(prepared, metadata=stored, source=digest)

    with (
        batch,
        _bulk_work(data, index, replace, lambda: {"failed": batch.failed, "skipped": len(batch.skipped)}) as writer,
    ):
        writer.expect([prefix + name for name in sources])
        for _, outcome in batch.run(prepare):
            if isinstance(outcome, Prepared):
                writer.add(outcome)
            else:
                writer.pass_over(*outcome)


@app.command()
def export(
    index: Index,
    file: Annotated[Path, typer.Argument(help="The file to write, such as calls.jsonl.gz, or - for stdout.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    data: Data = None,
) -> None:
    """Write a keyword index to a file, which `import` takes into any database. The service may keep running."""
    from wordlattice.core.files import check_output, replacing
    from wordlattice.kws.transfer import export_index

    piped = str(file) == "-"
    check_output(None if piped else file, overwrite)
    with closing(_store(data)) as store, nullcontext(sys.stdout.buffer) if piped else replacing(file) as output:
        count = export_index(store, index, output)
    typer.echo(f"{index}: {count} exported", err=piped)


@app.command("import")
def import_(
    index: Index,
    file: Annotated[Path, typer.Argument(help="A file that `export` wrote, or - for stdin.")],
    replace: Replace = False,
    data: Data = None,
) -> None:
    """Put the recordings of an exported file in a keyword index. If it is stopped, run it again to carry on."""
    from itertools import islice

    from wordlattice.core.text import errors_name_file
    from wordlattice.kws.metadata import check_names
    from wordlattice.kws.transfer import exported_recordings

    check_names(index)
    with errors_name_file(file):
        source = sys.stdin.buffer if str(file) == "-" else file.open("rb")
    with source, _bulk_work(data, index, replace, dict) as writer, errors_name_file(file):
        recordings = exported_recordings(source)
        while some := list(islice(recordings, _LOOKED_UP_AT_ONCE)):
            writer.expect([recording.name for recording in some])
            for recording in some:
                if writer.wants(recording.name, recording.source):
                    writer.add(recording)
                else:
                    writer.pass_over(recording.name, recording.source, recording.metadata)


def _store(data: Path | None, *, create: bool = False) -> "KeywordStore":
    from wordlattice.kws.store import KeywordStore
    from wordlattice.service.settings import read_settings

    settings = read_settings(data=data)
    return KeywordStore(
        settings.database_url.get_secret_value() if settings.database_url else settings.data, create=create
    )


@contextmanager
def _service(model: str | None, data: Path | None) -> Iterator["Service"]:
    """A service on indexes that exist."""
    from wordlattice.service.service import Service

    with closing(_store(data)) as store:
        service = Service.with_model(model, data=data)
        service.open(service.catalog, store)
        yield service


@contextmanager
def _bulk_work(
    data: Path | None, index: str, replace: bool, more: Callable[[], dict[str, int]]
) -> Iterator["BulkWriter"]:
    """A writer that keeps what it was given when the command is interrupted or terminated, and ends with a summary."""
    from wordlattice.core.errors import InvalidInput
    from wordlattice.core.text import listed
    from wordlattice.kws.bulk import BulkWriter

    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with closing(_store(data, create=True)) as store:
        done = (writer := BulkWriter(store, index, replace=replace)).summary
        try:
            with writer:
                yield writer
        finally:
            signal.signal(signal.SIGTERM, before)
            counts = {"replaced": done.replaced, "with new metadata": done.described, "unchanged": done.unchanged}
            counts |= {"not replaced": len(done.refused)} | more()
            typer.echo(", ".join([f"{index}: {done.added} added", *(f"{n} {what}" for what, n in counts.items() if n)]))
    if done.refused:
        raise InvalidInput(
            f"the index has other recordings, or other metadata, under these ids: {listed(done.refused)}; "
            "give --replace to replace them, or use other ids, as `add --prefix` does"
        )


@app.command(cls=with_options("wordlattice.service.operations.index:QueryOptions"))
def search(
    context: typer.Context,
    index: Index,
    q: Annotated[str, typer.Argument(metavar="QUERY", help='Words, "phrases", prefix*, near~, AND, OR and NOT.')],
    meta: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Keep to this metadata, or to NAME[gte]=VALUE and so on."),
    ] = None,
    data: Data = None,
    json: Annotated[bool, typer.Option("--json", help="Print the page as the service does.")] = False,
) -> None:
    """Search a keyword index. Tabs part each line's recording, start, end, confidence, context and any channel."""
    from wordlattice.cli.batch import warn
    from wordlattice.core.errors import InvalidInput
    from wordlattice.service.operations import index as indexing

    if any("=" not in item for item in meta or ()):
        raise InvalidInput("--meta takes NAME=VALUE, or a bound such as 'date[gte]=2027-01-01'")
    filters = [
        (indexing.FILTER_PREFIX + name, value) for name, _, value in (item.partition("=") for item in meta or ())
    ]
    with _service(None, data) as service:
        page = indexing.search(service, index, [*context.obj, ("q", q), *filters])
    if json:
        typer.echo(indexing.rendered(page).body)
        return
    warn(index, page.warnings)
    for hit in page.hits:
        context_line = "".join(letter if letter.isprintable() else " " for letter in hit.context)
        side = "" if hit.channel is None else f"\t{hit.channel}"
        typer.echo(f"{hit.recording}\t{hit.start:.2f}\t{hit.end:.2f}\t{hit.confidence:.3f}\t{context_line}{side}")
    if page.next:
        typer.echo(f"there are more: add --cursor={page.next}", err=True)


@app.command()
def recalibrate(
    index: Index,
    model: Annotated[str, typer.Argument(help="The model folder that decoded the recordings, or en.")],
    data: Data = None,
) -> None:
    """Give an index the confidences of a model's present calibration, without decoding again."""
    from wordlattice.service.operations import index as indexing

    with _service(model, data) as service:
        done = indexing.recalibrate(service, index)
    typer.echo(f"recalibrated {done.recordings} recordings")
