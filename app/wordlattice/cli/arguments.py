"""Arguments and flags that the commands over many recordings share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...",
        help="Audio, score or lattice files; folders; wav.scp; Kaldi archives; .npz; or - for stdin.",
    ),
]
InputKind = Annotated[
    Literal["audio", "scores", "lattice"] | None,
    typer.Option("--input", help="What the inputs hold. [default: told from each file]"),
]
ModelFolder = Annotated[
    str | None,
    typer.Option(
        "--model", "-m", metavar="DIR", help="A model folder, or en or demo. [default: en; none for lattices]"
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=256, metavar="N", help="Recordings at once. [default: the cores]"),
]
OutputDir = Annotated[
    Path | None, typer.Option("--output-dir", "-o", metavar="DIR", help="Write a file for each recording there.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files in --output-dir.")]
