"""`wordlattice decode`."""

import typer

app = typer.Typer()
