"""`wordlattice build`."""

import typer

app = typer.Typer()
