"""`wordlattice worker`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def worker(
    graphs: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="The same models as the servers have; may be repeated.")
    ] = None,
    default_model: Annotated[str | None, typer.Option(metavar="NAME", help="The same as the servers have.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Without PostgreSQL: the server's folder.")] = None,
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="Where prepared models are kept.")] = None,
    threads: Annotated[int | None, typer.Option(help="The cores to use. [default: all]")] = None,
    jobs_at_once: Annotated[int | None, typer.Option(help="For each worker. [default: the cores]")] = None,
) -> None:
    """Run the jobs that servers accept. WORDLATTICE_DATABASE_URL names the PostgreSQL that they share."""
    from wordlattice.server.working import work
    from wordlattice.service.settings import read_settings

    folders = {"graphs": graphs, "data": data, "cache": cache}
    work(read_settings(**folders, default_model=default_model, threads=threads, jobs_at_once=jobs_at_once))
