"""`wordlattice index`, which takes the options of kaldi-lattice-word-index and prints its lines."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wordlattice.cli.flags import Jobs

app = typer.Typer()


class _KaldiStyle(TyperCommand):
    """Kaldi writes a switch as `--name=true` too, and lets `_` stand for `-`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = [re.sub(r"^--[\w-]+", lambda name: name[0].replace("_", "-"), argument) for argument in args]
        switch = "(--(?:only-best|word)-segmentation)="
        args = [re.sub(f"(?i)^{switch}(true|t|1)$", r"\1", argument) for argument in args]
        return super().parse_args(ctx, [a for a in args if not re.fullmatch(f"(?i){switch}(false|f|0)", a)])


@app.command(cls=_KaldiStyle)
def index(
    separators: Annotated[str, typer.Argument(help='The labels or symbols that end a word, such as "1 2".')],
    lattices: Annotated[list[str], typer.Argument(help="Archives or files of character lattices; ark:- is stdin.")],
    symbols_table: Annotated[Path | None, typer.Option(metavar="FILE", help="Print symbols, and not labels.")] = None,
    nbest: Annotated[int, typer.Option(min=0, help="The most entries for each lattice.")] = 100,
    only_best_segmentation: Annotated[
        bool, typer.Option("--only-best-segmentation", help="A word's best entry.")
    ] = False,
    word_segmentation: Annotated[bool, typer.Option("--word-segmentation", help="Time words, not characters.")] = False,
    acoustic_scale: Annotated[float | None, typer.Option(help="[default: 1]")] = None,
    graph_scale: Annotated[float | None, typer.Option(help="[default: 1]")] = None,
    insertion_penalty: Annotated[float | None, typer.Option(help="For each character and separator.")] = None,
    beam: Annotated[float | None, typer.Option(help="Keep only the paths within this cost of the best.")] = None,
    delta: Annotated[float | None, typer.Option(help="Ignored: nothing is approximated.")] = None,
    max_mem: Annotated[int | None, typer.Option(help="Ignored.")] = None,
    jobs: Jobs = None,
) -> None:
    """Print the exact word index of character lattices: key, ln(posterior), characters, frames."""
    from wordlattice.cli.batch import start
    from wordlattice.core.text import errors_name_file
    from wordlattice.core.validation import check
    from wordlattice.decoder.options import SearchOverrides
    from wordlattice.recognizer.lattice_input import LatticeOptions, index_lines, separator_names
    from wordlattice.units.symbols import parse_symbols

    with errors_name_file(symbols_table or ""):
        symbols = parse_symbols(symbols_table.read_bytes()) if symbols_table else None
    scales = {"acoustic_scale": acoustic_scale, "graph_scale": graph_scale, "word_penalty": insertion_penalty}
    search = check(SearchOverrides, scales | {"lattice_beam": beam}, "option")
    service, batch = start(lattices, "lattice", None, [], jobs)
    options = LatticeOptions(symbols, separator_names(separators, symbols), search, limits=service.settings.limits)
    wanted = {"by_character": not word_segmentation, "best_only": only_best_segmentation}
    with batch:
        for _, lines in batch.run(lambda g: index_lines(g.name, g.read(), options, nbest, **wanted)):
            sys.stdout.buffer.write(lines.encode())
