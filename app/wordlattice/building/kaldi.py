"""Building on a Kaldi system: what is taken from its folder, and the tables that go beside the new graph."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wordlattice.building.base_model import BaseSystem, files_in, kept_settings, observation_files
from wordlattice.building.recipe import Recipe
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.core.errors import ModelError
from wordlattice.kaldi.conf import EXTRACTOR_FOLDERS
from wordlattice.kaldi.ivector_extractor import extractor_folder
from wordlattice.kaldi.layout import Layout, find_layout
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.config import ModelConfig
from wordlattice.models.load_lexicon import kaldi_settings
from wordlattice.units.symbols import symbols_text

_BESIDE_MODEL = (
    *("tree", "final.mat", "final.alimdl", "final.oalimdl", "cmvn_opts", "splice_opts", "delta_opts"),
    *("frame_subsampling_factor", "global_cmvn.stats", "online_cmvn", "decode.config"),
)


@dataclass(frozen=True, slots=True)
class _WithPhones(Layout):
    phones: Path

    def beside_graph(self, name: str) -> Path | None:
        return self.phones if name == "phones.txt" else Layout.beside_graph(self, name)


def kaldi_base(recipe: Recipe, folder: Path, config: ModelConfig) -> BaseSystem:
    """Take the acoustic model, the tree and the phones of a Kaldi folder."""
    graphs = [folder / config.graph] if config.graph else sorted(folder.glob("graph*/HCL*.fst*"))
    model = folder / config.transition_model if config.transition_model else None
    layout = find_layout(folder, model, graphs[0] if graphs else None)  # any graph's phones will do
    if recipe.phones:
        layout = _WithPhones(layout.folder, layout.model, layout.graph, recipe.phones)
    system = KaldiSystem(layout)
    if system.tree is None:
        raise ModelError(f"{folder}: it has no `tree` beside its final.mdl, and no graph can be built without one")
    if not (layout.beside_graph("phones.txt") or layout.beside_model("phones.txt")):
        raise ModelError(f"{folder}: it has no phones.txt; name the one that it was trained with in --phones")
    settings, home = kept_settings(config), "am/" if layout.is_vosk else ""
    files: dict[str, Path | str] = {**dict(_acoustic_files(layout, home)), **dict(observation_files(folder, settings))}
    if config.observation and not config.observation.source.lower().endswith(".onnx"):
        settings["observation"]["source"] = f"{home}final.mdl"
    if config.units:
        settings["units"], files["units.txt"] = "units.txt", folder / config.units
    files["phones.txt"] = symbols_text({0: "<eps>"} | system.phones)
    if system.positions:
        files["phones/word_boundary.int"] = "".join(f"{phone} {place}\n" for phone, place in system.positions.items())
    return BaseSystem(kaldi_settings(system), system.units, settings, files, system)


def _acoustic_files(layout: Layout, home: str) -> Iterator[tuple[str, Path]]:
    folder, recipe = layout.folder, layout.recipe
    yield f"{home}final.mdl", layout.model
    yield from ((home + name, path) for name in _BESIDE_MODEL if (path := layout.beside_model(name)))
    yield from ((path.name, path) for path in folder.glob("*.conf"))
    if recipe and not any(folder.glob("*.conf")) and not (folder / "conf").is_dir():
        online = ("conf/online.conf", "conf/online_decoding.conf", "conf/model.conf")  # not read from a recipe
        yield from (entry for entry in files_in(recipe / "conf", "conf") if entry[0] not in online)
    for name in ("conf", *EXTRACTOR_FOLDERS):
        yield from files_in(folder / name, name)
    with suppress(ModelError):  # most models take no i-vectors
        if layout.beside_model("final.ie.id") and (extractor := extractor_folder(layout)).parent != folder:
            yield from files_in(extractor, "extractor")


def phone_tables(compiler: Compiler, words: Sequence[str]) -> dict[str, str]:
    """What Kaldi's tools, and the search, find word boundaries with when phones don't show them."""
    silence = compiler.topology.gap.symbols
    entries = [(0, tuple(silence))] if silence else []
    entries += [(label, phones) for label, word in enumerate(words[1:], 1) for phones, _ in compiler.readings(word)]
    return {
        "phones/align_lexicon.int": "".join(
            f"{word} {word} {' '.join(map(str, phones))}\n" for word, phones in entries
        ),
        "phones/optional_silence.int": "".join(f"{phone}\n" for phone in silence),
    }
