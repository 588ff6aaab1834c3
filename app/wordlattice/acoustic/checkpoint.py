"""A Hugging Face checkpoint's files, read without PyTorch."""

import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import decode_text, errors_name_file

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
SETTINGS_FILES = (
    "config.json",
    "vocab.json",
    "added_tokens.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "preprocessor_config.json",
    "processor_config.json",
)
_STORAGES = {"FloatStorage": "float32", "HalfStorage": "float16", "BFloat16Storage": "bfloat16", "LongStorage": "int64"}


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A model folder as `transformers` saves it."""

    folder: Path
    config: dict[str, Any]
    weight_files: tuple[Path, ...]

    def optional_settings(self, name: str) -> dict[str, Any]:
        """The object in one of its JSON files; an empty one if it lacks the file."""
        return _read_json(self.folder / name, optional=True)

    @property
    def feature_settings(self) -> dict[str, Any]:
        """Those of its feature extractor."""
        inner = self.optional_settings("processor_config.json").get("feature_extractor", {})
        return inner | self.optional_settings("preprocessor_config.json")

    def weights(self) -> dict[str, np.ndarray]:
        """Read every tensor, by name."""
        from safetensors.numpy import load_file

        weights: dict[str, np.ndarray] = {}
        for file in self.weight_files:
            with _reading_weights(file):
                weights |= load_file(file) if file.suffix == ".safetensors" else _load_torch_file(file)
        return weights

    def tensor(self, name: str) -> Floats:
        """Read one tensor from safetensors files, as floats. A large model need never be in memory whole."""
        from safetensors import safe_open

        for file in self.weight_files:
            with _reading_weights(file), safe_open(file, "numpy") as tensors:
                if name in tensors.keys():  # noqa: SIM118  (it is no mapping)
                    return tensors.get_tensor(name).astype(np.float32, copy=False)
        raise ModelError(f"{self.weight_files[0]}: it has no {name}")


@contextmanager
def _reading_weights(file: Path) -> Iterator[None]:
    import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
    from safetensors import SafetensorError

    try:
        yield
    except (SafetensorError, pickle.UnpicklingError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise ModelError(f"{file}: the weights can't be read ({error}); save them as safetensors") from None


class CheckpointOutputs(NamedTuple):
    """What a checkpoint's scores stand for."""

    units_file: Path
    unit_names: tuple[str, ...]
    blank: str
    separator: str | None
    frame_shift: float


def open_checkpoint(folder: Path) -> Checkpoint:
    """Read a checkpoint's `config.json`, and find its weights."""
    config = _read_json(folder / "config.json")
    if not (files := weight_files(folder)):
        raise ModelError(f"{folder}: there is no {_WEIGHTS[0]} or {_WEIGHTS[2]}")
    return Checkpoint(folder, config, files)


def weight_files(folder: Path) -> tuple[Path, ...]:
    """Find a folder's weights: one file, or the shards that an index names."""
    for file in (folder / name for name in _WEIGHTS):
        if file.is_file():
            shards = sorted(set(_read_json(file)["weight_map"].values())) if file.suffix == ".json" else [file.name]
            return tuple(folder / Path(shard).name for shard in shards)
    return ()


def is_whole(file: Path) -> bool:
    """Whether one of a checkpoint's files is there to its end, as far as its header or its syntax tells."""
    from safetensors import safe_open

    try:
        if file.suffix == ".safetensors":
            with _reading_weights(file), safe_open(file, "numpy"):
                return True
        if file.suffix == ".json":
            _read_json(file)
        return file.stat().st_size > 0
    except (OSError, ModelError):
        return False


def _read_json(path: Path, *, optional: bool = False) -> dict[str, Any]:
    if optional and not path.exists():
        return {}
    with errors_name_file(path):
        try:
            return dict(orjson.loads(decode_text(path.read_bytes())))
        except (ValueError, TypeError) as error:
            raise InvalidInput(f"it is not a JSON object ({error})") from None


class _Attributed(dict[str, Any]):
    """Stands in for the OrderedDict of a state dict, which has an attribute of its own."""


class _TensorUnpickler(pickle.Unpickler):
    """Reads what `torch.save` wrote. It builds arrays and dicts, and can run nothing that the file names."""

    def __init__(self, file: IO[bytes], archive: zipfile.ZipFile, root: str) -> None:
        super().__init__(file)
        self._archive, self._root = archive, root

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return _Attributed
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: np.ndarray(
                shape, storage.dtype, storage, offset * storage.itemsize, [s * storage.itemsize for s in strides]
            )
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not a tensor")

    def persistent_load(self, reference: Any) -> np.ndarray:
        _, dtype, key, *_ = reference
        return np.frombuffer(self._archive.read(f"{self._root}data/{key}"), dtype)


def _load_torch_file(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0] + "/"
        with archive.open(root + "data.pkl") as file:
            return dict(_TensorUnpickler(file, archive, root).load())
