"""`wordlattice lm`."""

import typer

app = typer.Typer()
