"""Parses arguments and calls the layers below, which are imported only by the command that needs them."""

import gc
import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from wordlattice.cli import align, build, decode, grammar, index, keywords, lm, models, score
from wordlattice.core.errors import WordlatticeError

app = typer.Typer(
    help="Decode speech or score matrices to words, n-best lists, lattices and word indexes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (decode, align, index, keywords, score, build):
    app.add_typer(module.app)
app.add_typer(models.app, name="models")
app.add_typer(lm.app, name="lm")
app.add_typer(grammar.app, name="grammar")


@app.command()
def serve(
    graphs: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR|NAME",
            help="A model folder, a folder of them, or a bundled model; may be repeated. [default: parakeet, en, demo]",
        ),
    ] = None,
    default_model: Annotated[str | None, typer.Option(metavar="NAME", help="The model to try first.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the keyword indexes are kept.")] = None,
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="Where prepared models are kept.")] = None,
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    threads: Annotated[int | None, typer.Option(help="Requests decoded at once. [default: the cores]")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Processes. [default: 1 if a model takes audio, or else the cores, up to 4]")
    ] = None,
) -> None:
    """Run the HTTP service. Every flag is also a variable: --port is WORDLATTICE_PORT."""
    from wordlattice.server.serve import serve
    from wordlattice.service.settings import read_settings

    serve(
        read_settings(
            graphs=graphs,
            default_model=default_model,
            data=data,
            cache=cache,
            host=host,
            port=port,
            workers=workers,
            threads=threads,
        )
    )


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
    from wordlattice.service.settings import read_settings
    from wordlattice.service.worker import work

    folders = {"graphs": graphs, "data": data, "cache": cache}
    work(read_settings(**folders, default_model=default_model, threads=threads, jobs_at_once=jobs_at_once))


@app.command()
def calibrate(
    model: Annotated[str, typer.Argument(help="A model folder, or a bundled model's name.")],
    folders: Annotated[
        list[Path],
        typer.Argument(help="Each has `text` (lines of an id and its transcript) and an audio or .npy file per id."),
    ],
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: the model's calibration.toml]")] = None,
    scales: Annotated[bool, typer.Option(help="Choose the scale and penalty, unless model.toml states them.")] = True,
) -> None:
    """Fit a model's scale, penalty and confidences to transcribed recordings, and its word times to a words.ctm."""
    from wordlattice.calibration.calibrate import calibrate
    from wordlattice.calibration.fit_scales import SCALES
    from wordlattice.core.text import errors_name_file
    from wordlattice.models.config import CALIBRATION_FILE, write_calibration
    from wordlattice.models.load import find_model, read_settings_files
    from wordlattice.recognizer.recognizer import Recognizer

    config, fitted = read_settings_files(find_model(model))
    free = [name for name in SCALES if scales and getattr(config.search, name) is None]
    calibration = calibrate(Recognizer.load(model), folders, free)
    calibration = calibration.model_copy(update={"search": calibration.search or fitted.search})
    with errors_name_file(path := output or find_model(model) / CALIBRATION_FILE):
        write_calibration(path, calibration)
    typer.echo(f"wrote {path}")


@app.command()
def openapi() -> None:
    """Print the OpenAPI description of the service."""
    from wordlattice.server.app import create_app
    from wordlattice.service.settings import read_settings

    typer.echo(json.dumps(create_app(read_settings()).openapi(), indent=2))


def main() -> None:
    """Run the command, and turn an error into a message and exit status 1."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and requests have their own threads
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("wordlattice").setLevel(logging.INFO)
    gc.set_threshold(100_000)  # importing numba makes many objects, and no garbage
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except WordlatticeError as error:
        sys.exit(f"error: {error}")
    except OSError as error:  # such as a full disk
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try to flush the output again
        sys.exit(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
    finally:
        gc.freeze()  # or Python would walk all of numba's objects several times over on its way out
