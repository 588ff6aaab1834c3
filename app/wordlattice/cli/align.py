"""`wordlattice align`, `segment` and `lengths`."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wordlattice.cli.flags import Fields, InputKind, Inputs, Jobs, ModelFolder, OutputDir, Overwrite, with_options
from wordlattice.core.errors import InvalidInput

if TYPE_CHECKING:
    from wordlattice.corpus.kaldi_data_dir import Source

app = typer.Typer()

Text = Annotated[str | None, typer.Option("--text", metavar="TEXT", help="The transcript itself.")]
Table = Annotated[
    Path | None, typer.Option("--transcripts", metavar="FILE", help="Lines of a recording's name and its transcript.")
]


@app.command(cls=with_options("wordlattice.service.operations.align:AlignOptions", leave_out={"key", "also"}))
def align(
    context: typer.Context,
    inputs: Inputs,
    text: Text = None,
    table: Table = None,
    model: ModelFolder = None,
    kind: InputKind = None,
    jobs: Jobs = None,
    output_dir: OutputDir = None,
    overwrite: Overwrite = False,
) -> None:
    """Time the words of known transcripts, with the options of POST /v1/align. The format is ctm by default.

    With no transcript given, each recording's is the .txt, .lab, .srt, .vtt or .TextGrid file beside it, or its line
    of the file `text` there.
    """
    from wordlattice.cli.batch import start
    from wordlattice.service.operations.align import ALIGN

    fields = context.obj
    if not dict(fields).keys() & {"format", "include"}:
        fields.append(("format", "ctm"))
    form = ALIGN.read_options({"transcript": "-", **dict(fields)}.items()).format  # before the model loads
    service, batch = start(inputs, kind, model, fields, jobs, aligning=True)
    own = _transcripts(fields, text, table, inputs, batch.sources)
    with batch:
        batch.write(
            lambda given: ALIGN.run(service, ALIGN.task(fields + own(given.name), [given])), form, output_dir, overwrite
        )


@app.command(
    cls=with_options("wordlattice.service.operations.segment:SegmentOptions", leave_out={"key", "frame_shift"})
)
def segment(
    context: typer.Context,
    inputs: Annotated[list[str], typer.Argument(metavar="SCORES...", help="Score files, archives or folders.")],
    text: Text = None,
    table: Table = None,
    model: Annotated[
        str | None, typer.Option("--model", "-m", metavar="DIR", help="A model whose units name the classes.")
    ] = None,
    jobs: Jobs = None,
    output_dir: OutputDir = None,
    overwrite: Overwrite = False,
) -> None:
    """Give each label of a transcript one segment of the frames, with the options of POST /v1/segment.

    With no transcript or candidates given, they are looked for as by `align`.
    """
    from wordlattice.cli.batch import Batch
    from wordlattice.corpus.sources import list_corpus
    from wordlattice.service.operations.segment import SEGMENT
    from wordlattice.service.service import Service

    fields = context.obj
    form = "json" if SEGMENT.read_options(fields).format == "json" else "txt"  # frame labels can't share a file
    service = Service.with_model(model)
    fields.append(("model", service.catalog.default))
    corpus = list_corpus(inputs, service.settings.limits, "scores")
    own = _transcripts(fields, text, table, inputs, corpus.sources)
    with Batch(corpus, jobs or service.settings.threads) as batch:
        batch.write(
            lambda given: SEGMENT.run(service, SEGMENT.task(fields + own(given.name), [given])),
            form,
            output_dir,
            overwrite,
        )


@app.command()
def lengths(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Each has a label for every frame, or is what `segment` wrote."),
    ],
    units: Annotated[Path | None, typer.Option(metavar="FILE", help="The classes' names, in order.")] = None,
    classes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many classes there are. [default: the highest label's]")
    ] = None,
) -> None:
    """Print each class's mean segment length, for `segment --mean-lengths`. An unseen class gets the overall mean."""
    from wordlattice.segmentation.length_model import estimate_mean_lengths, parse_alignment, parse_class_names

    names = _read(units, parse_class_names) if units else []
    alignments = (_read(path, lambda data: parse_alignment(data, names)) for path in files)
    typer.echo("\n".join(f"{mean:.8g}" for mean in estimate_mean_lengths(alignments, classes=classes, units=names)))


def _read(path: Path, parse: Callable[[bytes], Any]) -> Any:
    from wordlattice.core.text import errors_name_file

    with errors_name_file(path):
        return parse(path.read_bytes())


def _transcripts(
    fields: Fields, text: str | None, table: Path | None, inputs: Sequence[str], sources: "Sequence[Source]"
) -> Callable[[str], Fields]:
    """What to add to the fields for the recording of a name."""
    from wordlattice.corpus.folders import TRANSCRIPT_SUFFIXES
    from wordlattice.scoring.references import References, parse_transcripts

    given = dict(fields).keys() & {"transcript", "candidates"}
    if bool(given) + (text is not None) + (table is not None) > 1:
        raise InvalidInput("give the transcript in one way only")
    if given or text is not None:
        return lambda name: [("transcript", text)]
    folders = list(dict.fromkeys(path if path.is_dir() else path.parent for path in map(Path, inputs)))
    files = {source.name: source.path for source in sources}
    rows = cache(lambda path: References(_read(path, parse_transcripts)))

    def find(name: str) -> Fields:
        file = files[name]
        own = [home for home in folders if file in (home / name, home / f"{name}{file.suffix}")] if file else []
        homes = [] if table else own or folders  # a file's transcript is never taken from another input's folder
        stems = [file.with_suffix("")] if file and own and homes else [home / name for home in homes]
        for path in (Path(f"{stem}{suffix}") for stem in stems for suffix in TRANSCRIPT_SUFFIXES):
            if path.is_file():
                return [("transcript", _read(path, bytes))]
        for path in [table] if table else (home / "text" for home in homes if (home / "text").is_file()):
            if (key := rows(path).key(name)) is not None:
                return [("transcript", rows(path).transcripts[key].encode())]
        beside = "no .txt or .lab file lies beside it, nor subtitles or a TextGrid; give --transcript or --text"
        raise InvalidInput(f"{table} has no line for it" if table else beside)

    return find
