"""The configs of an online folder. They name other files by the paths that those had where the folder was made."""

from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ConfigDict

from wordlattice.core.errors import ModelError
from wordlattice.core.text import blame, shown
from wordlattice.core.validation import check
from wordlattice.kaldi.layout import Layout, first_file
from wordlattice.kaldi.options import option_values

EXTRACTOR_FOLDERS = ("ivector", "ivector_extractor", "extractor")


class NamingConfig(BaseModel):
    """Options that aren't fields may name files."""

    model_config = ConfigDict(extra="allow", frozen=True, allow_inf_nan=False)

    path: Path | None  # None if the folder has no such config
    folder: Path

    def file(self, option: str) -> Path | None:
        """The file that an option names: the folder's own whose path ends most like it, or else that very path."""
        if not (named := (self.model_extra or {}).get(option)):
            return None
        parts = PurePosixPath(named).parts
        endings = (self.folder.joinpath(*parts[start:]) for start in range(named.startswith("/"), len(parts) - 1))
        homes = (self.folder / home / PurePosixPath(named).name for home in (*EXTRACTOR_FOLDERS, "conf", "."))
        if found := first_file(*endings, *homes, Path(named)):
            return found
        wanted = shown("/".join(parts[-2:]))
        raise ModelError(f"{self.path}: --{option.replace('_', '-')} names {wanted}, which the folder lacks")


class Online(NamingConfig):
    feature_type: str = "mfcc"
    add_pitch: bool = False
    add_deltas: bool = False
    splice_feats: bool = False


def online_config(layout: Layout) -> Path | None:
    return layout.conf("online.conf") or layout.conf("online_decoding.conf")


def read_online(layout: Layout) -> Online:
    path = online_config(layout)
    with blame(path or layout.folder):
        return check(Online, option_values(path) | {"path": path, "folder": layout.folder}, "option")
