"""What of the bundled models is on this machine, and fetching a model ahead of time."""

from pathlib import Path
from typing import NamedTuple

from wordlattice.acoustic.hub import download_checkpoint, downloaded
from wordlattice.models.bundled import BUNDLED, DOWNLOAD_BYTES, bundled_graphs
from wordlattice.models.cache import entries
from wordlattice.models.config import ObservationConfig
from wordlattice.models.load import is_model, load_model, read_settings_files
from wordlattice.models.model import Model


class BundledModel(NamedTuple):
    """A bundled model's state, and its sizes in bytes."""

    name: str
    description: str
    state: str
    download: int
    prepared: int


def bundled_models(cache: Path) -> list[BundledModel]:
    """Describe each bundled model, without the network."""
    usable, found = [entry for entry in entries(cache) if entry.usable], []
    for name in (name for name in BUNDLED if is_model(bundled_graphs() / name)):
        config, prepared = read_settings_files(bundled_graphs() / name)[0], [e for e in usable if name in e.users]
        state, wanted = "ready", _from_hub(bundled_graphs() / name)
        if wanted and not downloaded(wanted.source, wanted.revision, cache / "hub"):
            state = "not fetched"
        elif wanted and not prepared:
            state = "not prepared"
        size = sum(entry.size for entry in prepared)
        found.append(BundledModel(name, config.description, state, DOWNLOAD_BYTES.get(name, 0), size))
    return found


def fetch_model(folder: Path, cache: Path, *, bar: bool) -> Model:
    """Download a model's checkpoint, if it has one on the hub, and load it. `bar` draws the download's progress."""
    if wanted := _from_hub(folder):
        download_checkpoint(wanted.source, wanted.revision, cache / "hub", bar=bar)
    return load_model(folder, cache)


def _from_hub(folder: Path) -> ObservationConfig | None:
    config = read_settings_files(folder)[0].observation
    is_local = not config or config.source.lower().endswith(".onnx") or (folder / config.source).is_dir()
    return None if is_local else config
