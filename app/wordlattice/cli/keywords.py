"""`wordlattice add`, `search` and `recalibrate`: keyword indexes, with or without a running service."""

from pathlib import Path
from typing import Annotated

import typer

from wordlattice.cli.flags import InputKind, Inputs, Jobs, ModelFolder, with_options

app = typer.Typer()

_WRITTEN_AT_ONCE, _SPANS_AT_ONCE = 1000, 300_000

Index = Annotated[str, typer.Argument(help="The index's name.")]
Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The service's data folder. WORDLATTICE_DATABASE_URL overrides it.")
]


@app.command(cls=with_options("wordlattice.service.operations.index:PutOptions", leave_out={"key"}))
def add(
    context: typer.Context,
    index: Index,
    inputs: Inputs,
    data: Data = None,
    model: ModelFolder = None,
    kind: InputKind = None,
    jobs: Jobs = None,
) -> None:
    """Decode recordings and put them in a keyword index, each under its file's name or its key."""
    from wordlattice.cli.batch import start, warn
    from wordlattice.kws.ingest import Prepared
    from wordlattice.kws.metadata import check_names
    from wordlattice.service.operations.base import Input
    from wordlattice.service.operations.decode import recognition
    from wordlattice.service.operations.index import PUT
    from wordlattice.service.service import open_store
    from wordlattice.service.settings import read_settings

    check_names(index)
    PUT.read_options(context.obj)  # a mistake is reported before the model loads
    store = open_store(read_settings(data=data))
    service, batch = start(inputs, kind, model, context.obj, jobs)
    options = PUT.read_options(context.obj)

    def prepare(given: Input) -> Prepared:
        check_names(index, given.name)
        result = recognition(service, PUT.task_of(options, [given]).options, given, for_index=True).run()
        warn(given.name, result.warnings)
        return Prepared.of(given.name, result, options.metadata)

    waiting, spans = [], 0
    with batch:
        try:
            for _, prepared in batch.run(prepare):
                waiting.append(prepared)
                spans += sum(len(passage.spans) for passage in prepared.passages)
                if len(waiting) == _WRITTEN_AT_ONCE or spans > _SPANS_AT_ONCE:
                    store.put_prepared(index, waiting)
                    waiting, spans = [], 0
        finally:  # what was decoded before an interruption is kept
            store.put_prepared(index, waiting)
            store.close()


@app.command(cls=with_options("wordlattice.service.operations.index:QueryOptions"))
def search(
    context: typer.Context,
    index: Index,
    q: Annotated[str, typer.Argument(metavar="QUERY", help='Words, "phrases", prefix*, near~, AND, OR and NOT.')],
    meta: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Keep to this metadata.")] = None,
    data: Data = None,
    json: Annotated[bool, typer.Option("--json", help="Print the page as the service does.")] = False,
) -> None:
    """Search a keyword index. Each line has a recording, start, end, confidence and context, with tabs between."""
    import orjson

    from wordlattice.cli.batch import warn
    from wordlattice.service.operations import index as indexing
    from wordlattice.service.service import Service

    filters = [
        (indexing.FILTER_PREFIX + name, value) for name, _, value in (item.partition("=") for item in meta or ())
    ]
    page = indexing.search(Service.with_model(None, data=data), index, [*context.obj, ("q", q), *filters])
    if json:
        typer.echo(orjson.dumps(page))
        return
    warn(index, page.warnings)
    for hit in page.hits:
        context_line = "".join(letter if letter.isprintable() else " " for letter in hit.context)
        typer.echo(f"{hit.recording}\t{hit.start:.2f}\t{hit.end:.2f}\t{hit.confidence:.3f}\t{context_line}")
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
    from wordlattice.service.service import Service

    done = indexing.recalibrate(Service.with_model(model, data=data), index)
    typer.echo(f"recalibrated {done.recordings} recordings")
