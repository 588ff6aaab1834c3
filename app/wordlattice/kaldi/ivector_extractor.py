"""Finds and reads the i-vector extractor that a network was trained with."""

from pathlib import Path

from pydantic import Field

from wordlattice.acoustic.hybrid.ivector import IvectorExtractor
from wordlattice.core.errors import ModelError
from wordlattice.core.text import errors_name_file
from wordlattice.core.validation import check
from wordlattice.kaldi.conf import EXTRACTOR_FOLDERS, NamingConfig, Online, option_values
from wordlattice.kaldi.features import read_cmvn, read_splice, transformed
from wordlattice.kaldi.gmm import read_mixture, read_subspace
from wordlattice.kaldi.io import read_object
from wordlattice.kaldi.layout import Layout, first_file

_USUAL_NAMES = {
    "ivector_extractor": ("final.ie",),
    "diag_ubm": ("final.dubm",),
    "lda_matrix": ("final.mat",),
    "global_cmvn_stats": ("global_cmvn.stats",),
    "cmvn_config": ("online_cmvn.conf",),
    "splice_config": ("splice.conf", "splice_opts"),
}
_VOSK_MAX_COUNT = 100


class _Extraction(NamingConfig):
    num_gselect: int = Field(5, gt=0, le=10_000)
    min_post: float = Field(0.025, ge=0, lt=0.5)
    posterior_scale: float = Field(0.1, gt=0, le=1)
    max_count: float = Field(0, ge=0)
    max_remembered_frames: float = Field(1000, ge=0)
    online_cmvn_iextractor: bool = False


def read_extractor(layout: Layout, online: Online, width: int, size: int) -> IvectorExtractor:
    """Read the extractor for features of this `width`, and a network that takes i-vectors of this `size`."""
    path = online.file("ivector_extraction_config")
    home = None if path else extractor_folder(layout)
    values: dict[str, object] = {**option_values(path), "path": path, "folder": layout.folder}
    if home:
        values["max_count"] = _VOSK_MAX_COUNT if home.name == "ivector" else 0
        values["online_cmvn_iextractor"] = (home / "online_cmvn_iextractor").is_file()
    with errors_name_file(path or layout.folder):
        config = check(_Extraction, values, "option")

    def file(option: str) -> Path:
        names = _USUAL_NAMES[option]
        if found := first_file(*(home / name for name in names)) if home else config.file(option):
            return found
        raise ModelError(f"{home or path}: the i-vector extractor lacks its {names[0]}")

    splice = transformed(read_splice(file("splice_config"), width), file("lda_matrix"))
    background = read_object(file("diag_ubm"), read_mixture)
    subspace = read_object(file("ivector_extractor"), read_subspace)
    if background.shape[1] != 2 * splice.width + 1 or len(subspace.quadratic) != len(background):
        raise ModelError(f"{file('diag_ubm')}: it doesn't fit the final.mat and the final.ie of its extractor")
    if subspace.linear.shape != (len(background) * splice.width, size):
        raise ModelError(f"{file('ivector_extractor')}: it doesn't give the {size} values that the network takes")
    return IvectorExtractor(
        cmvn=read_cmvn(file("cmvn_config"), file("global_cmvn_stats"), width),
        splice=splice,
        background=background,
        subspace=subspace,
        gaussians_per_frame=config.num_gselect,
        min_posterior=config.min_post,
        posterior_scale=config.posterior_scale,
        max_count=config.max_count,
        remembered_frames=config.max_remembered_frames,
        sums_normalized=config.online_cmvn_iextractor,
    )


def extractor_folder(layout: Layout) -> Path:
    """Find the folder of a model's i-vector extractor.

    The model's own, or else its recipe's. Kaldi's scripts leave an id beside both, which must agree.
    """
    stamp, recipe = layout.beside_model("final.ie.id"), layout.recipe
    found = [path for name in EXTRACTOR_FOLDERS if (path := first_file(layout.folder / name / "final.ie"))][:1]
    if not found and recipe:
        found = sorted(recipe.glob("exp/*/extractor*/final.ie"))
    with errors_name_file(layout.folder):
        stamps = {path: first_file(path.with_name("final.ie.id")) for path in found}
        found = [path for path, own in stamps.items() if not (own and stamp) or own.read_bytes() == stamp.read_bytes()]
    if len(found) != 1:
        raise ModelError(
            f"{layout.folder}: its network takes i-vectors; copy the extractor that it was trained with into ivector/"
        )
    return found[0].parent
