"""Gives a command a flag for each option of an operation, so that it takes what the route takes."""

import inspect
import pkgutil
import typing
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

_SHAPES = {Path: "FILE", float: "NUMBER", int: "N"}
Fields = list[tuple[str, Any]]
"""As `Operation.read_options` takes them."""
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
        "--model",
        "-m",
        metavar="MODEL",
        help="A model folder or a bundled model. [default: parakeet for audio; en for scores, grammars and alignment]",
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=256, metavar="N", help="Recordings at once. [default: the cores]"),
]
OutputDir = Annotated[
    Path | None, typer.Option("--output-dir", "-o", metavar="DIR", help="Write a file for each recording there.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]


def with_options(model: str, leave_out: Collection[str] = ()) -> type[TyperCommand]:
    """Make a command class with a flag for each field of an options model.

    A `cls` for `app.command`. The command's function finds the `Fields` that were given in `context.obj`. `model` names
    an options model as `module:Class`. It is imported only once the command is chosen.
    """

    class Command(TyperCommand):
        added: Collection[str] = ()

        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            if not self.added:
                taken = {*leave_out, *(str(parameter.name) for parameter in self.params)}
                flags = _flags(pkgutil.resolve_name(model), taken)
                self.params, self.added = [*self.params, *flags], [flag.name for flag in flags]
            return super().parse_args(ctx, args)

        def invoke(self, ctx: Any) -> Any:
            ctx.obj = [field for name in self.added for field in _fields(name, ctx.params.pop(name))]
            return super().invoke(ctx)

    return Command


def _flags(model: Any, taken: Collection[str]) -> list[Any]:
    def command() -> None: ...

    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, flag])
        for option, info in model.model_fields.items()
        if option not in taken
        for name, kind, flag in _described(option, info)
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = typer.Typer(add_completion=False)
    app.command()(command)
    return typer.main.get_command(app).params


def _described(name: str, info: Any) -> Iterator[tuple[str, Any, Any]]:
    """Values stay text, for the options model to check. An option that is lines of text also has a `-file` flag."""
    from wordlattice.service.operations.base import FromFile, read_lines

    flag, help_text = "--" + name.replace("_", "-"), (info.description or "").replace("`", "")
    reader = next((item for item in info.metadata if isinstance(item, FromFile)), None)
    kinds = list(_parts(info.annotation))
    if reader and reader.read is not read_lines:
        yield f"{name}_file", Path, typer.Option(flag, metavar="FILE", help=help_text)
    elif bool in kinds:
        yield name, bool, typer.Option(f"{flag}/--no-{flag[2:]}" if info.default else flag, help=help_text)
    else:
        choices = "|".join(kind for kind in kinds if isinstance(kind, str))
        shape = choices or next((shape for kind, shape in _SHAPES.items() if kind in kinds), "TEXT")
        yield name, list[str] if list in kinds else str, typer.Option(flag, metavar=shape, help=help_text)
        if reader:
            yield f"{name}_file", Path, typer.Option(f"{flag}-file", metavar="FILE", help="The same, one a line.")


def _parts(annotation: Any) -> Iterator[Any]:
    """Every type and literal value inside a type."""
    yield typing.get_origin(annotation) or annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)


def _fields(name: str, value: Any) -> Fields:
    from wordlattice.core.text import errors_name_file

    if value is not None and name.endswith("_file"):
        with errors_name_file(value):
            return [(name.removesuffix("_file"), Path(value).read_bytes())]
    return [(name, item) for item in (value or () if isinstance(value, list | tuple | None) else [value])]
