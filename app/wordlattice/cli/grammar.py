"""`wordlattice grammar`."""

import typer

app = typer.Typer()
