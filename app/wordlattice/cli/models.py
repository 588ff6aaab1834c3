"""`wordlattice models`."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="List the models on this machine, fetch one ahead of time, or prune the cache.")

Cache = Annotated[Path | None, typer.Option(metavar="DIR", help="Where prepared models are kept.")]


@app.callback(invoke_without_command=True)
def _without_command(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models(cache: Cache = None) -> None:
    """List the bundled models and what is prepared in the cache, with their sizes. This is the default."""
    from wordlattice.models.cache import default_cache, entries
    from wordlattice.models.on_disk import bundled_models

    cache = cache or default_cache()
    rows: list[Sequence[str]] = [
        (model.name, model.state, _size(model.download), _size(model.prepared), model.description)
        for model in bundled_models(cache)
    ]
    _print_table(("model", "state", "download", "prepared", "description"), rows)
    found = sorted(entries(cache), key=lambda entry: -entry.last_used)
    typer.echo(f"\n{_size(sum(entry.size for entry in found), 'nothing')} is prepared in {cache}")
    rows = [
        (
            entry.kind,
            _size(entry.size),
            time.strftime("%Y-%m-%d", time.localtime(entry.last_used)),
            ", ".join(entry.users) if entry.usable else "(outdated or unfinished)",
        )
        for entry in found
    ]
    _print_table(("kind", "size", "last used", "by"), rows)


@app.command()
def fetch(
    models: Annotated[list[str], typer.Argument(help="Bundled models' names, or model folders.")], cache: Cache = None
) -> None:
    """Download and prepare models, so that they later start quickly and with no network."""
    from wordlattice.models.cache import default_cache
    from wordlattice.models.load import find_model
    from wordlattice.models.on_disk import fetch_model
    from wordlattice.recognizer.recognizer import Recognizer
    from wordlattice.service.warmup import warm_up

    for folder in [find_model(name) for name in models]:
        warm_up(Recognizer(fetch_model(folder, cache or default_cache(), bar=sys.stderr.isatty())))
        typer.echo(f"{folder.name} is ready")


@app.command()
def prune(
    days: Annotated[int, typer.Option(min=0, help="Keep what was loaded within so many days; 0 keeps nothing.")] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    cache: Cache = None,
) -> None:
    """Delete prepared files that are outdated or long unused. They are made again if needed; downloads stay."""
    from wordlattice.models.cache import default_cache, entries, remove

    oldest = time.time() - days * 86400
    stale = [entry for entry in entries(cache or default_cache()) if not entry.usable or entry.last_used <= oldest]
    gone = [entry for entry in stale if dry_run or remove(entry)]
    _print_table(("kind", "size", "by"), [(entry.kind, _size(entry.size), ", ".join(entry.users)) for entry in gone])
    typer.echo(f"{'would free' if dry_run else 'freed'} {_size(sum(entry.size for entry in gone), 'nothing')}")


def _size(count: int, none: str = "-") -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return none if not count else f"{count / 1e6:.0f} MB" if count >= 1e6 else f"{max(count / 1e3, 1):.0f} kB"


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows) if rows else ():
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
