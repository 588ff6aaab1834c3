"""Kaldi's files of command-line options, such as `mfcc.conf`, `cmvn_opts` and `online.conf`."""

import re
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import decode_text, errors_name_file, quoted, split_lines
from wordlattice.core.validation import check
from wordlattice.kaldi.layout import Layout, first_file

_OPTION = re.compile(r"""\s*(?:--([\w.-]+)(?:=((?:\S++|\s++(?!--))*+))?(?=\s+--|\s*$))""")
_WITHOUT_EFFECT = {"allow_downsample", "allow_upsample", "max_feature_vectors", "min_duration", "channel"}
_WITHOUT_EFFECT |= {"vtln_low", "vtln_high", "debug_mel", "print_args", "verbose"}
_SWITCHED_OFF = {("subtract_mean", "false"), ("vtln_warp", "1"), ("vtln_warp", "1.0"), ("skip_dims", "")}
EXTRACTOR_FOLDERS = ("ivector", "ivector_extractor", "extractor")


Parsed = TypeVar("Parsed", bound=BaseModel)


def option_values(path: Path | None) -> dict[str, str]:
    """Read a file of `--name=value` options.

    By name, with underscores for hyphens. No file is as good as an empty one.
    """
    values: dict[str, str] = {}
    if path is None:
        return values
    with errors_name_file(path):
        for number, line in enumerate(split_lines(decode_text(path.read_bytes())), 1):
            line, at = line.partition("#")[0].rstrip(), 0
            while match := _OPTION.match(line, at):
                values[match[1].lower().replace("-", "_")] = "true" if match[2] is None else match[2].strip(" \t\"'")
                at = match.end()
            if line[at:]:
                raise InvalidInput(f"line {number}: expected --name=value, got {quoted(line)}")
    return values


def read_options(path: Path | None, kind: type[Parsed]) -> Parsed:
    """Read a file of options into a model of them, refusing those that would change the result and aren't known."""
    stated = option_values(path).items() - _SWITCHED_OFF
    values = {name: value for name, value in sorted(stated) if name not in _WITHOUT_EFFECT}
    with errors_name_file(path or ""):
        return check(kind, values, "option")


class NamingConfig(BaseModel):
    """A config whose further options name files, by the paths that those had where the folder was made."""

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
        wanted = quoted("/".join(parts[-2:]))
        raise ModelError(f"{self.path}: --{option.replace('_', '-')} names {wanted}, which the folder lacks")


class Online(NamingConfig):
    """The options of `online.conf` that say which features a model takes."""

    feature_type: str = "mfcc"
    add_pitch: bool = False
    add_deltas: bool = False
    splice_feats: bool = False


def online_config(layout: Layout) -> Path | None:
    """Find the config of an online folder."""
    return layout.conf("online.conf") or layout.conf("online_decoding.conf")


def decoder_configs(layout: Layout) -> list[Path]:
    """The files of options for a live decoder, each overriding the one before."""
    return list(filter(None, (online_config(layout), layout.conf("model.conf"))))


def read_online(layout: Layout) -> Online:
    """Read an online folder's config; the defaults if it has none."""
    path = online_config(layout)
    with errors_name_file(path or layout.folder):
        return check(Online, option_values(path) | {"path": path, "folder": layout.folder}, "option")
