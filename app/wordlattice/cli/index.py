"""`wordlattice index`."""

import typer

app = typer.Typer()
