"""`wordlattice score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wordlattice.cli.flags import InputKind, Jobs, ModelFolder, with_options

app = typer.Typer()


@app.command(cls=with_options("wordlattice.service.operations.evaluate:ScoringOptions", leave_out={"key"}))
def score(
    context: typer.Context,
    reference: Annotated[
        Path, typer.Argument(help="Lines of an id and what was said, or a folder with such a file named `text`.")
    ],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT...", help="Hypotheses in the same form, or what decode takes. [default: REFERENCE's folder]"
        ),
    ] = None,
    model: ModelFolder = None,
    kind: InputKind = None,
    jobs: Jobs = None,
    form: Annotated[
        Literal["errors", "summary", "json"],
        typer.Option("--format", help="errors: each wrong utterance aligned, then the summary."),
    ] = "errors",
) -> None:
    """Word error rate with aligned errors, the lattices' oracle error rate, and a sweep over scale and penalty."""
    from wordlattice.cli.score_report import print_scores

    print_scores(reference, inputs or [], context.obj, model, kind, jobs, form)
