"""`wordlattice worker`."""

import typer

app = typer.Typer()
