"""The project's own files: inside the installed package, or at the top of a checkout."""

from pathlib import Path

from wordlattice.audio.read import read_audio
from wordlattice.core.arrays import Floats

BUNDLED = ("parakeet", "parakeet-ctc", "en", "demo")
"""The bundled models, in the order in which a request that names none tries them."""
LOADED_BY_DEFAULT = ("parakeet", "en", "demo")
MAY_BE_LEFT_OUT = ("parakeet",)  # if its download fails, and the operator didn't name it
DOWNLOAD_BYTES = {"parakeet": 2_510_000_000, "parakeet-ctc": 2_436_000_000, "en": 378_000_000}


def bundled_graphs() -> Path:
    """The folder of the bundled models."""
    package = Path(__file__).resolve().parents[1]
    return package / "graphs" if (package / "graphs").is_dir() else package.parents[1] / "graphs"


def sample_speech() -> Path:
    """The bundled recording of one sentence."""
    return bundled_graphs().with_name("examples") / "speech.wav"


def sample_samples(rate: int) -> Floats:
    """The same, decoded at a sample rate."""
    with sample_speech().open("rb") as file:
        return read_audio(file, rate, max_seconds=60).mono
