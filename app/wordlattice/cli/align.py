"""`wordlattice align`."""

import typer

app = typer.Typer()
