"""A Hugging Face wav2vec2 CTC checkpoint: its files, read without PyTorch."""

import math
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson

from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import decode_text, errors_name_file, quoted

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
SETTINGS_FILES = (
    "config.json",
    "vocab.json",
    "added_tokens.json",
    "tokenizer_config.json",
    "preprocessor_config.json",
    "processor_config.json",
)
_STORAGES = {"FloatStorage": "float32", "HalfStorage": "float16", "BFloat16Storage": "bfloat16", "LongStorage": "int64"}


@dataclass(frozen=True, slots=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]
    weight_files: tuple[Path, ...]
    unit_names: tuple[str, ...]
    blank: str
    separator: str | None
    sample_rate: int
    normalize: bool

    @property
    def hop(self) -> int:
        """The samples from one frame to the next."""
        return math.prod(self.config.get("conv_stride", ()))

    @property
    def frame_shift(self) -> float:
        return self.hop / self.sample_rate

    def weights(self) -> dict[str, np.ndarray]:
        import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        weights: dict[str, np.ndarray] = {}
        for file in self.weight_files:
            try:
                weights |= load_file(file) if file.suffix == ".safetensors" else _load_torch_file(file)
            except (SafetensorError, pickle.UnpicklingError, zipfile.BadZipFile, KeyError, ValueError) as error:
                raise ModelError(f"{file}: the weights can't be read ({error}); save them as safetensors") from None
        return weights


def open_checkpoint(folder: Path) -> Checkpoint:
    config = _read_json(folder / "config.json")
    with errors_name_file(folder / "config.json"):
        if config.get("model_type") != "wav2vec2":
            raise InvalidInput(f"model type {quoted(config.get('model_type'))} can't be run; export the model to ONNX")
        if config.get("add_adapter") or config.get("adapter_attn_dim"):
            raise InvalidInput("wav2vec2 models with adapter layers can't be run; export the model to ONNX")
    vocabulary = _read_json(folder / "vocab.json") | _read_json(folder / "added_tokens.json", optional=True)
    by_column = {column: name for name, column in vocabulary.items() if isinstance(column, int)}
    names = tuple(by_column.get(column, f"<unused{column}>") for column in range(config.get("vocab_size", 0)))
    if not 0 <= config.get("pad_token_id", 0) < min(len(names), len(by_column)):
        raise ModelError(f"{folder / 'vocab.json'}: it doesn't name the model's units and its blank")
    separator = _read_json(folder / "tokenizer_config.json", optional=True).get("word_delimiter_token", "|")
    separator = separator.get("content") if isinstance(separator, dict) else separator
    extractor = _read_json(folder / "processor_config.json", optional=True).get("feature_extractor", {})
    extractor |= _read_json(folder / "preprocessor_config.json", optional=True)
    files = weight_files(folder)
    if not files:
        raise ModelError(f"{folder}: there is no {_WEIGHTS[0]} or {_WEIGHTS[2]}")
    return Checkpoint(
        folder,
        config,
        files,
        names,
        names[config.get("pad_token_id", 0)],
        separator if separator in names else None,
        extractor.get("sampling_rate", 16000),
        extractor.get("do_normalize", True),
    )


def weight_files(folder: Path) -> tuple[Path, ...]:
    for file in (folder / name for name in _WEIGHTS):
        if file.is_file():
            shards = sorted(set(_read_json(file)["weight_map"].values())) if file.suffix == ".json" else [file.name]
            return tuple(folder / Path(shard).name for shard in shards)
    return ()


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
