"""`wordlattice build`."""

from pathlib import Path
from typing import Annotated

import typer

from wordlattice.cli.flags import with_options

app = typer.Typer()

_MOST_NAMED = 10


@app.command(cls=with_options("wordlattice.building.recipe:Recipe"))
def build(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="The model folder to write. Its name is the model's.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier build's files even if they have been edited.")
    ] = False,
) -> None:
    """Build a model from text, an n-gram model or a grammar, with a lexicon and a topology."""
    from wordlattice.building.builder import GUESSED_FILE, MISSING_FILE, build_model
    from wordlattice.building.recipe import Recipe
    from wordlattice.core.validation import check

    values = dict(context.obj)
    for name, info in Recipe.model_fields.items():
        if name in values and info.default == []:
            values[name] = [value for given, value in context.obj if given == name]
    built = build_model(folder, check(Recipe, values, "option"), overwrite=overwrite)
    for words, fate, file in ((built.guessed, "guessed", GUESSED_FILE), (built.missing, "left out", MISSING_FILE)):
        if words:
            named = " ".join(words[:_MOST_NAMED]) + (" ..." if len(words) > _MOST_NAMED else "")
            typer.echo(f"{len(words):,} words with no pronunciation were {fate} ({folder / file}): {named}", err=True)
    kind = "an n-gram model on the fly" if built.arcs is None else f"a graph of {built.arcs:,} arcs"
    typer.echo(f"wrote {folder}: {built.words:,} words, {kind}")
