"""Files of command-line options, such as `mfcc.conf` and `cmvn_opts`."""

import re
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import blame, decode_text, shown, split_lines
from wordlattice.core.validation import check

_OPTION = re.compile(r"""\s*(?:--([\w.-]+)(?:=((?:\S++|\s++(?!--))*+))?(?=\s+--|\s*$))""")
_WITHOUT_EFFECT = {"allow_downsample", "allow_upsample", "max_feature_vectors", "min_duration", "channel"}
_WITHOUT_EFFECT |= {"vtln_low", "vtln_high", "debug_mel", "print_args", "verbose"}
_SWITCHED_OFF = {("subtract_mean", "false"), ("vtln_warp", "1"), ("vtln_warp", "1.0"), ("skip_dims", "")}


class Options(BaseModel):
    """The options of one Kaldi program or class, with its defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Parsed = TypeVar("Parsed", bound=BaseModel)


def option_values(path: Path | None) -> dict[str, str]:
    """By name, with underscores for hyphens. No file is as good as an empty one."""
    values: dict[str, str] = {}
    if path is None:
        return values
    with blame(path):
        for number, line in enumerate(split_lines(decode_text(path.read_bytes())), 1):
            line, at = line.partition("#")[0].rstrip(), 0
            while match := _OPTION.match(line, at):
                values[match[1].lower().replace("-", "_")] = "true" if match[2] is None else match[2].strip(" \t\"'")
                at = match.end()
            if line[at:]:
                raise InvalidInput(f"line {number}: expected --name=value, got {shown(line)}")
    return values


def read_options(path: Path | None, kind: type[Parsed]) -> Parsed:
    stated = option_values(path).items() - _SWITCHED_OFF
    values = {name: value for name, value in sorted(stated) if name not in _WITHOUT_EFFECT}
    with blame(path or ""):
        return check(kind, values, "option")
