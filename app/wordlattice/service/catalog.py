"""The models that a service has loaded, and which of them answers a request."""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wordlattice.acoustic.hub import DownloadFailed
from wordlattice.core.errors import InvalidInput, ModelError, UnknownModel
from wordlattice.core.text import errors_name_file, quoted, suggestion
from wordlattice.models.bundled import BUNDLED, LOADED_BY_DEFAULT, MAY_BE_LEFT_OUT, bundled_graphs
from wordlattice.models.load import is_model, load_model, models_in
from wordlattice.models.model import Ability, primary_language
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Catalog:
    """The loaded models by name, and the default one, which is the first to be tried."""

    recognizers: Mapping[str, Recognizer]
    default: str | None
    loaded_at: int
    folders: Mapping[str, Path] = field(default_factory=dict)  # that the models came from
    unavailable: Mapping[str, str] = field(default_factory=dict)  # why each model that was left out was

    def get(self, name: str | None) -> Recognizer:
        """Find a model's recognizer; with no name, the default one's."""
        return self.choose(name, ())

    def choose(self, name: str | None, abilities: Collection[Ability], language: str | None = None) -> Recognizer:
        """Find the recognizer for a request, or raise an error that names the models that could answer it.

        With no name it is the first that can do what is asked, of the default and then the bundled models. One that
        states the language comes before those, and before any that states none.
        """
        if name in self.unavailable:
            raise UnknownModel(f"model {quoted(name)} isn't loaded: {self.unavailable[str(name)]}")
        if name and name not in self.recognizers:
            raise UnknownModel(f"there is no model {quoted(name)}; {suggestion(name, self.recognizers)}")
        models = {key: recognizer.model for key, recognizer in self.recognizers.items()}
        able = [key for key, model in models.items() if not model.lack(abilities, language)]
        tried = [name] if name else [key for key in (self.default, *BUNDLED) if key and key in models]
        if language and not name:
            tried = [key for key in (*tried, *able) if primary_language(language) in models[key].languages] + tried
        for key in tried:
            if key in able:
                return self.recognizers[key]
        if not tried:
            known = ", ".join(able or models) or "none is loaded"
            raise InvalidInput(f"there is no default model; set `model` ({known}), or send `units` with CTC scores")
        others = f"set `model` to one that can: {', '.join(able)}" if able else "no loaded model can do this"
        left_out = "".join(f"; {key} isn't loaded (see /v1/models)" for key in self.unavailable if not able)
        raise InvalidInput(f"{models[tried[0]].lack(abilities, language)}; {others}{left_out}")


def load_catalog(settings: Settings) -> Catalog:
    """Load every model. Raises `ModelError`, except that a large one that nobody named may fail to download."""
    named = settings.default_model
    by_default = [name for name in BUNDLED if name in (*LOADED_BY_DEFAULT, named) and is_model(bundled_graphs() / name)]
    folders = _model_folders(settings.graphs or [bundled_graphs() / name for name in by_default])
    if named and named not in folders:
        raise ModelError(f"the default model {quoted(named)} is not among the models; {suggestion(named, folders)}")
    recognizers, unavailable = {}, {}
    for name, folder in folders.items():
        log.info("loading model %s", name)
        try:
            recognizers[name] = Recognizer(replace(load_model(folder, settings.cache), name=name), settings.limits)
        except DownloadFailed as error:
            if settings.graphs or name == named or name not in MAY_BE_LEFT_OUT:
                raise
            unavailable[name] = str(error)
            log.warning("starting without model %s, whose download failed; a restart tries again. %s", name, error)
    in_order = [named] if named else [name for name in BUNDLED if name in recognizers]
    default = next(iter(recognizers if len(recognizers) == 1 else in_order), None)
    return Catalog(recognizers, default, int(time.time()), {name: folders[name] for name in recognizers}, unavailable)


def _model_folders(roots: list[Path]) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for root in map(_bundled_unless_here, roots):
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


def _bundled_unless_here(root: Path) -> Path:
    """The bundled model of this name, unless a folder of that name is a model or holds one."""
    if str(root) not in BUNDLED:
        return root
    held = (folder for child in (root, *root.glob("*/")) for folder in models_in(child).values())
    return root if root.is_dir() and any(map(is_model, held)) else bundled_graphs() / root
