"""The acoustic side of a model that is being built: its units, its topology, and the files that it takes along."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.config import Manifest, ModelConfig
from wordlattice.units.units import Units


@dataclass(frozen=True, slots=True, eq=False)
class BaseSystem:
    """The acoustic system that a new model is built on."""

    manifest: Manifest
    units: Units
    settings: dict[str, Any]  # for model.toml
    files: dict[str, Path | str] = field(default_factory=dict)  # by path in the new folder: a file to copy, or text
    system: KaldiSystem | None = None
    lexicon: Sequence[Path] = ()  # that of a base that was built
    lm: Path | None = None  # the base's own n-gram model


def kept_settings(config: ModelConfig) -> dict[str, Any]:
    """What a base's `model.toml` says that still holds with other words."""
    return config.model_dump(
        include={"languages", "frame_shift", "scores_kind", "search", "tuning", "observation"}, exclude_unset=True
    )


def observation_files(folder: Path, settings: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    """List the files of a base's observation model.

    An observation model on disk is copied, so that the new folder stands alone. Its setting is changed to match.
    """
    source = folder / settings.get("observation", {}).get("source", "\n")
    if source.is_dir():
        settings["observation"]["source"] = "observation"
        yield from files_in(source, "observation")
    elif source.is_file() and source.suffix.lower() == ".onnx":
        settings["observation"]["source"] = source.name
        yield from ((path.name, path) for path in source.parent.iterdir() if path.name.startswith(source.name))


def files_in(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    """List a folder's files, each with its path under `name` in the new model."""
    return ((f"{name}/{path.name}", path) for path in folder.glob("[!.]*") if path.is_file())
