"""Where a Kaldi or Vosk folder keeps its files."""

import os
from dataclasses import dataclass
from pathlib import Path

from wordlattice.core.errors import ModelError
from wordlattice.core.text import COMPRESSED_SUFFIXES

_MODEL_NAMES = ("am/final.mdl", "final.mdl")
LOOKAHEAD_NAME = "HCLr.fst"
_GRAPH_NAMES = ("HCLG.fst", *(f"HCLG.fst{suffix}" for suffix in COMPRESSED_SUFFIXES), LOOKAHEAD_NAME)


def first_file(*candidates: Path | None) -> Path | None:
    """The first of the paths that is a file.

    A config can name anything, and `Path.is_file` fails on a name that is too long.
    """
    return next((path for path in candidates if path and os.path.isfile(path)), None)  # noqa: PTH113


@dataclass(frozen=True, slots=True)
class Layout:
    """The files of one Kaldi model and its graph."""

    folder: Path
    model: Path  # final.mdl
    graph: Path | None  # HCLG.fst, or the HCLr.fst of a look-ahead pair

    def beside_model(self, name: str) -> Path | None:
        """Find a file that goes with the model, such as `tree`, `final.mat` or `cmvn_opts`."""
        return first_file(self.model.parent / name, self.folder / name)

    def beside_graph(self, name: str) -> Path | None:
        """Find a file that goes with the graph, such as `words.txt`, `phones.txt` or `L.fst`."""
        homes = (self.graph.parent if self.graph else self.folder / "graph", self.folder, self.model.parent)
        return first_file(*(home / inside / name for home in homes for inside in (".", "phones")))

    def conf(self, name: str) -> Path | None:
        """A file of the folder's own `conf/`."""
        return first_file(self.folder / "conf" / name, self.folder / name)

    @property
    def is_vosk(self) -> bool:
        """Whether the folder is laid out as Vosk's are."""
        return self.model.parent == self.folder / "am"

    @property
    def runs_as_vosk(self) -> bool:
        """Whether it is a Vosk model, in either of its layouts, with no `online.conf` for Kaldi's own programs."""
        is_flat = (self.folder / "mfcc.conf").is_file() and (self.folder / "ivector").is_dir()
        return (self.is_vosk or is_flat) and not self.conf("online.conf")

    @property
    def recipe(self) -> Path | None:
        """The folder that holds an experiment's `exp/` and `conf/`. A link to the experiment is followed first."""
        real = self.folder.resolve()
        deeper = [exp.parent for exp in real.parents[1:2] if exp.name.startswith("exp")]  # as for exp/chain/tdnn
        roots = (*deeper, *real.parents[1:2], *self.folder.absolute().parents[1:2])
        return next((root for root in roots if (root / "conf").is_dir()), None)


def model_file(folder: Path) -> Path | None:
    """Find a folder's `final.mdl`."""
    return first_file(*(folder / name for name in _MODEL_NAMES))


def find_layout(folder: Path, model: Path | None = None, graph: Path | None = None) -> Layout:
    """Finds the model and the graph unless they are given. There need be no graph."""
    model = model or model_file(folder)
    if model is None:
        raise ModelError(f"{folder}: it has no final.mdl or am/final.mdl")
    graphs = [graph] if graph else _graphs(folder)
    if len(graphs) > 1:
        names = ", ".join(path.parent.name for path in graphs)
        raise ModelError(f"{folder}: it has several graphs ({names}); name one `graph`, or pick one in a model.toml")
    return Layout(folder, model, graphs[0] if graphs else None)


def _graphs(folder: Path) -> list[Path]:
    if usual := first_file(*(home / name for home in (folder / "graph", folder) for name in _GRAPH_NAMES)):
        return [usual]
    found = (first_file(*(home / name for name in _GRAPH_NAMES)) for home in sorted(folder.glob("graph*")))
    return [path for path in found if path]


def experiments(recipe: Path) -> list[Path]:
    """The folders under a recipe's `exp/` that have both a model and a graph."""
    folders = (path.parent for pattern in ("exp/*/final.mdl", "exp/*/*/final.mdl") for path in recipe.glob(pattern))
    return sorted(filter(_graphs, folders))
