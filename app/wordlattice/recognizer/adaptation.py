"""Carries a Kaldi model's adaptation to a speaker from one recording to the next, as text that the caller keeps."""

from copy import copy
from dataclasses import replace

from wordlattice.acoustic.hybrid.model import HybridModel
from wordlattice.core.errors import InvalidInput
from wordlattice.recognizer.recognizer import Recognizer


def resume_speaker(recognizer: Recognizer, adaptation: str | None = None) -> Recognizer:
    """A recognizer that adapts to each recording in turn, starting from an earlier `adaptation_of` if there is one."""
    speaker = copy(recognizer)
    speaker.model = replace(recognizer.model, observation=_adapting(recognizer).resumed(adaptation))
    return speaker


def adaptation_of(speaker: Recognizer) -> str:
    """What a recognizer from `resume_speaker` has learnt so far: CMVN, i-vector and fMLLR statistics."""
    return _adapting(speaker).adaptation


def _adapting(recognizer: Recognizer) -> HybridModel:
    if not isinstance(observation := recognizer.model.observation, HybridModel):
        raise InvalidInput(f"model {recognizer.model.name!r} doesn't adapt to speakers; Kaldi and Vosk models do")
    return observation
