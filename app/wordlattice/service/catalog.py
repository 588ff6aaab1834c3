"""The models that a service has loaded."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wordlattice.core.errors import InvalidInput, ModelError, UnknownModel
from wordlattice.core.text import errors_name_file, quoted, suggestion
from wordlattice.models.bundled import bundled_graphs
from wordlattice.models.load import is_model, load_model, models_in
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Catalog:
    """The loaded models by name, and the default one."""

    recognizers: Mapping[str, Recognizer]
    default: str | None
    loaded_at: int
    folders: Mapping[str, Path] = field(default_factory=dict)  # that the models came from

    def get(self, name: str | None) -> Recognizer:
        """Find a model's recognizer; with no name, the default one's."""
        name = name or self.default
        if name is None:
            known = ", ".join(self.recognizers) or "none is loaded"
            raise InvalidInput(f"there is no default model; set `model` ({known}), or send `units` with CTC scores")
        if name not in self.recognizers:
            raise UnknownModel(f"there is no model {quoted(name)}; {suggestion(name, self.recognizers)}")
        return self.recognizers[name]


def load_catalog(settings: Settings) -> Catalog:
    """Load every model. Raises `ModelError`."""
    folders = _model_folders(settings.graphs or [bundled_graphs()])
    default = settings.default_model or (
        next(iter(folders)) if len(folders) == 1 else "en" if "en" in folders else None
    )
    if default is not None and default not in folders:
        raise ModelError(f"the default model {quoted(default)} is not among the models; {suggestion(default, folders)}")
    recognizers = {}
    for name, folder in folders.items():
        log.info("loading model %s", name)
        recognizers[name] = Recognizer(replace(load_model(folder, settings.cache), name=name), settings.limits)
    return Catalog(recognizers, default, int(time.time()), folders)


def _model_folders(roots: list[Path]) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for root in roots:
        with errors_name_file(root):
            inside = sorted(path for path in root.iterdir() if path.is_dir() and not path.name.startswith((".", "_")))
        is_one = is_model(root) or root not in models_in(root).values()
        for child in [root.resolve()] if is_one else inside:
            if child.name == "lost+found":  # at the top of a mounted volume
                continue
            for name, folder in models_in(child).items():
                if folders.setdefault(name, folder) != folder:
                    raise ModelError(f"{folder}: {folders[name]} has the same name; rename one")
    return folders
