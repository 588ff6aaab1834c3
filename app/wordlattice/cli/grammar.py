"""`wordlattice grammar`."""

import math
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from wordlattice.cli.flags import Overwrite
from wordlattice.core.errors import InvalidInput
from wordlattice.core.files import check_output, replacing
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines

app = typer.Typer(help="Try out a grammar: SRGS (ABNF or XML), JSGF, or an OpenFst acceptor.", no_args_is_help=True)

Grammar = Annotated[Path, typer.Argument(help="The grammar's file.")]
Words = Annotated[Path | None, typer.Option(metavar="FILE", help="An FST's word table. [default: words.txt beside it]")]
Rule = Annotated[str | None, typer.Option(metavar="NAME", help="[default: the root, or else every public rule]")]

_PICTURES = (".svg", ".png", ".pdf")


@app.command()
def sample(
    grammar: Grammar,
    count: Annotated[int, typer.Option("--count", "-n", min=0, max=10**9, help="How many sentences.")] = 10,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the output repeatable.")] = None,
    rule: Rule = None,
    words: Words = None,
) -> None:
    """Print random sentences, following the grammar's weights."""
    from numpy.random import default_rng

    from wordlattice.grammar.sentences import sample
    from wordlattice.models.acceptors import read_acceptor

    for sentence in islice(sample(read_acceptor(grammar, words, rule), default_rng(seed)), count):
        print(" ".join(sentence))


@app.command()
def test(
    grammar: Grammar,
    sentences: Annotated[list[str] | None, typer.Argument(help="Each in quotes. [default: standard input]")] = None,
    rule: Rule = None,
    words: Words = None,
) -> None:
    """Say whether each sentence is accepted, and at what cost or why not. The exit status is 1 if any is rejected."""
    from wordlattice.fst.determinize import determinize
    from wordlattice.grammar.sentences import SentenceTester
    from wordlattice.models.acceptors import read_acceptor

    judge, rejected = SentenceTester(determinize(read_acceptor(grammar, words, rule))), False
    with errors_name_file("standard input"):
        lines = sentences or [line for line in split_lines(decode_text(sys.stdin.buffer.read())) if line.strip()]
    for spoken in map(str.split, lines):
        cost, read, expected = judge(spoken)
        if cost < math.inf:
            print(f"accepted\t{' '.join(spoken)}\tcost {cost + 0.0:.4f}")
            continue
        found, rejected = quoted(spoken[read]) if read < len(spoken) else "the end", True
        print(
            f"rejected\t{' '.join(spoken)}\tword {read + 1}: expected {', '.join(expected) or 'the end'}; got {found}"
        )
    raise typer.Exit(rejected)


@app.command()
def draw(
    grammar: Grammar,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="An .svg, .png or .pdf needs Graphviz; others get DOT."),
    ] = None,
    rule: Rule = None,
    words: Words = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw the grammar's graph of words. By default it is printed in Graphviz's DOT language."""
    from wordlattice.fst.determinize import determinize
    from wordlattice.fst.io_dot import to_dot
    from wordlattice.models.acceptors import read_acceptor

    check_output(output, overwrite)
    drawing = to_dot(determinize(read_acceptor(grammar, words, rule))).encode()
    if output is None:
        sys.stdout.buffer.write(drawing)
        return
    if (kind := output.suffix.lower()) in _PICTURES:
        if not shutil.which("dot"):
            raise InvalidInput(f"{kind} files need Graphviz's `dot` program; install it, or write a .dot file")
        done = subprocess.run(["dot", f"-T{kind[1:]}"], input=drawing, capture_output=True)
        if done.returncode:
            raise InvalidInput(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
        drawing = done.stdout
    with errors_name_file(output), replacing(output) as file:
        file.write(drawing)
