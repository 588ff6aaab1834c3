"""The scales, beams and frame rate that a folder asks for, over those that Kaldi's scripts use for its kind."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from wordlattice.core.text import decode_text, errors_name_file
from wordlattice.core.validation import check
from wordlattice.kaldi.conf import decoder_configs, option_values
from wordlattice.kaldi.layout import Layout, first_file

_GMM = {"beam": 13, "lattice_beam": 6, "acoustic_scale": 0.1}
_NETWORK = {"beam": 15, "lattice_beam": 8, "acoustic_scale": 0.1}
_CHAIN = _NETWORK | {"acoustic_scale": 1, "frame_subsampling_factor": 3}
_FLAT_VOSK = {"beam": 13, "lattice_beam": 6}
_VOSK_GRAPH_SCALE = 0.9
_SCRIPT_SCALE = 0.083333
_SCRIPT_NAMES = {"acwt": "acoustic_scale", "lat_beam": "lattice_beam", "latbeam": "lattice_beam"}
_ASSIGNMENT = re.compile(r"""(?:^|[\r\n])[ \t]*(?:export[ \t]+)?(\w+)=["']?([-+.\d][^\s"'#;]*)""")


class Decoding(BaseModel):
    """The decoding options that a folder's configs state.

    These files hold other options too, for endpointing and for Kaldi's own data structures.
    """

    model_config = ConfigDict(extra="ignore", frozen=True, allow_inf_nan=False)

    beam: float = Field(gt=0)
    lattice_beam: float = Field(ge=0)
    acoustic_scale: float = Field(ge=1e-6, le=1e3)
    graph_scale: float = Field(1, ge=0, le=1e3)
    max_active: int = Field(7000, gt=0)
    min_active: int = Field(200, ge=0)
    frame_subsampling_factor: int = Field(1, ge=1, le=100)
    frames_per_chunk: int = Field(24, ge=6, le=10_000)  # how often Vosk updates its i-vector
    # The passes that estimate fMLLR.
    first_beam: float = Field(10, gt=0)
    first_max_active: int = Field(2000, gt=0)
    fmllr_scale: float = Field(_SCRIPT_SCALE, ge=1e-6, le=1e3)

    def search(self) -> dict[str, Any]:
        """Those that steer the final search."""
        return self.model_dump(
            include={"beam", "lattice_beam", "acoustic_scale", "graph_scale", "max_active", "min_active"}
        )


def read_decoding(layout: Layout, is_gmm: bool, is_chain: bool) -> Decoding:
    """Find a folder's scale, beams and frame subsampling."""
    values: dict[str, object] = dict(_CHAIN if is_chain else _GMM if is_gmm else _NETWORK)
    if is_chain and (layout.folder / "mfcc.conf").is_file():
        values |= _FLAT_VOSK
    if layout.runs_as_vosk:
        values["graph_scale"] = _VOSK_GRAPH_SCALE

    def apply(path: Path, stated: dict[str, str]) -> None:
        values.update(stated)
        with errors_name_file(path):
            check(Decoding, values, "option")

    recipe = layout.recipe
    if is_gmm and (path := first_file(layout.conf("decode.config"), recipe and recipe / "conf/decode.config")):
        with errors_name_file(path):
            assigned = _ASSIGNMENT.findall(decode_text(path.read_bytes()))
        apply(path, {_SCRIPT_NAMES.get(name, name): value for name, value in assigned})
        values["fmllr_scale"] = dict(assigned).get("acwt", _SCRIPT_SCALE)
    if path := layout.beside_model("frame_subsampling_factor"):
        with errors_name_file(path):
            apply(path, {path.name: decode_text(path.read_bytes()).strip()})
    for path in decoder_configs(layout):
        apply(path, option_values(path))
    return Decoding.model_validate(values)
