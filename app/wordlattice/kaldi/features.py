"""A folder's feature settings: which features, and how they are normalised and spliced."""

from pathlib import Path

import numpy as np
from pydantic import Field

from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.core.validation import SettingsTable
from wordlattice.features.cmvn import Cmvn
from wordlattice.features.mel import FbankOptions, MfccOptions
from wordlattice.features.splice import Splice
from wordlattice.kaldi.conf import Online, read_options
from wordlattice.kaldi.io import KaldiReader, read_object
from wordlattice.kaldi.layout import Layout, first_file

_USUAL_NAMES = ("mfcc.conf", "mfcc_hires.conf", "fbank.conf", "fbank_hires.conf", "plp.conf")
_MOST_SPLICED = 4096  # values


class _CmvnOptions(SettingsTable):
    norm_means: bool = True
    norm_vars: bool = False
    cmn_window: int = Field(600, gt=0, lt=2**31)
    speaker_frames: int = Field(600, ge=0, lt=2**31)
    global_frames: int = Field(200, ge=0, lt=2**31)


class _SpliceOptions(SettingsTable):
    left_context: int = Field(4, ge=0, le=50)
    right_context: int = Field(4, ge=0, le=50)


class _DeltaOptions(SettingsTable):
    delta_order: int = Field(2, ge=0, le=4)
    delta_window: int = Field(2, ge=1, le=10)


def feature_files(layout: Layout, online: Online) -> list[tuple[str, Path | None]]:
    """Each kind of features that the model may have been trained on, with its settings, the likeliest first.

    An online folder names one. Elsewhere only their widths can tell them apart.
    """
    if pitch := online.path if online.add_pitch else layout.is_vosk and layout.conf("pitch.conf"):
        raise ModelError(f"{pitch}: pitch features can't be computed")
    if online.path:
        return [(online.feature_type, online.file(f"{online.feature_type}_config"))]
    paths = [path for name in _USUAL_NAMES if (path := layout.conf(name))]
    if not paths and (recipe := layout.recipe):
        paths = [path for name in _USUAL_NAMES if (path := first_file(recipe / "conf" / name))]
    return [(path.stem.partition("_")[0], path) for path in paths]


def read_mel_options(kind: str, path: Path | None) -> FbankOptions:
    """Read an `mfcc.conf` or an `fbank.conf`."""
    if kind not in ("mfcc", "fbank"):
        raise InvalidInput(f"features of type {quoted(kind)} can't be computed; mfcc and fbank can")
    return read_options(path, MfccOptions if kind == "mfcc" else FbankOptions)


def read_cmvn(settings: Path | None, prior_file: Path | None, width: int) -> Cmvn | None:
    """Read a model's CMVN settings; None if it has no CMVN.

    With a file of global statistics it slides, and without one it spans the speaker.
    """
    options, prior = read_options(settings, _CmvnOptions), None
    if prior_file:
        prior = read_object(prior_file, KaldiReader.matrix).astype(np.float64)
        if prior.shape != (2, width + 1):
            raise ModelError(f"{prior_file}: it is for {prior.shape[1] - 1} features, but the settings give {width}")
        if prior[0, -1] < 1:
            raise ModelError(f"{prior_file}: it counts no frames")
    if not options.norm_means:
        return None
    return Cmvn(options.norm_vars, prior, options.cmn_window, options.speaker_frames, options.global_frames)


def read_splice(settings: Path | None, width: int) -> Splice:
    """Read `splice_opts`, for features of this width."""
    options = read_options(settings, _SpliceOptions)
    if width * (options.left_context + 1 + options.right_context) > _MOST_SPLICED:
        raise ModelError(f"{settings}: spliced frames may have {_MOST_SPLICED} values at most")
    return Splice.stacking(width, options.left_context, options.right_context)


def transformed(splice: Splice, path: Path | None) -> Splice:
    """Follow a splice with the transform in a file, such as `final.mat`, if there is one."""
    if path is None:
        return splice
    with errors_name_file(path):
        return splice.then(read_object(path, KaldiReader.matrix))


def gmm_splice(layout: Layout, online: Online, width: int) -> Splice:
    """Find what turns a GMM's features into its input.

    As Kaldi's scripts have it: splicing and LDA if there is a `final.mat`, and otherwise deltas.
    """
    if online.path:
        transform, spliced, derived = online.file("lda_matrix"), online.splice_feats, online.add_deltas
        splice_file, delta_file = online.file("splice_config"), online.file("delta_config")
    else:
        transform = layout.beside_model("final.mat")
        splice_file, delta_file = layout.beside_model("splice_opts"), layout.beside_model("delta_opts")
        spliced, derived = transform is not None, True
    if spliced:
        return transformed(read_splice(splice_file, width), transform)
    options = read_options(delta_file, _DeltaOptions)
    return transformed(Splice.deltas(width, options.delta_order if derived else 0, options.delta_window), transform)


def require_width(given: int, needed: int) -> None:
    """Refuse features of another width than the model takes."""
    if given != needed:
        raise InvalidInput(
            f"the feature settings give {given} values a frame, but the model takes {needed}; "
            "if it was trained with pitch or other added features, it can't be run from audio"
        )
