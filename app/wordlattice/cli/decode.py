"""`wordlattice decode`."""

import typer

from wordlattice.cli.flags import InputKind, Inputs, Jobs, ModelFolder, OutputDir, Overwrite, with_options

app = typer.Typer()


@app.command(cls=with_options("wordlattice.service.operations.options:DecodeOptions", leave_out={"key", "also"}))
def decode(
    context: typer.Context,
    inputs: Inputs,
    model: ModelFolder = None,
    kind: InputKind = None,
    jobs: Jobs = None,
    output_dir: OutputDir = None,
    overwrite: Overwrite = False,
) -> None:
    """Decode recordings, several at once, with the options of POST /v1/decode. The format is text by default."""
    from wordlattice.cli.batch import start, tasks
    from wordlattice.service.operations.decode import DECODE

    fields = context.obj
    if not dict(fields).keys() & {"format", "include", "nbest"}:
        fields.append(("format", "text"))
    form = DECODE.read_options(fields).format  # a mistake is reported before the model loads
    service, batch = start(inputs, kind, model, fields, jobs)
    task = tasks(DECODE, fields)
    with batch:
        batch.write(lambda given: DECODE.run(service, task(given)), form, output_dir, overwrite)
