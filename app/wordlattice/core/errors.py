"""What can go wrong, and what is reported when a result is less than was asked for."""

from dataclasses import dataclass
from typing import Literal


class WordlatticeError(Exception):
    """Any failure whose message names the cause and is fit to show to a user."""


class InvalidInput(WordlatticeError):
    """A file or an option is malformed, or doesn't fit the model."""


class UnsupportedAudio(InvalidInput):
    """The bytes are in no audio format that can be decoded."""


class TooLarge(InvalidInput):
    """An input exceeds a stated limit."""


class NotFound(WordlatticeError):
    """Nothing has the name."""


class UnknownModel(NotFound):
    """No loaded model has the name."""


class PreconditionFailed(WordlatticeError):
    """The request was to be carried out only on a condition, which doesn't hold."""


class ModelError(WordlatticeError):
    """A model folder can't be loaded."""


class InferenceFailed(WordlatticeError):
    """A network failed on a valid input, or gave scores that can't be used. It is no fault of the request's."""


class Unavailable(WordlatticeError):
    """The request is fine, but can't be answered now."""


NoticeCode = Literal[
    "no_final_state",
    "beam_narrowed",
    "lattice_pruned",
    "short_nbest",
    "unknown_words",
    "no_match",
    "transcript_differs",
    "truncated_audio",
    "unread_audio",
    "unknown_field",
    "query_syntax",
    "not_stored",
]


@dataclass(frozen=True, slots=True)
class Notice:
    """One entry of a reply's `warnings`."""

    code: NoticeCode
    message: str
