"""Errors as RFC 9457 problem documents, for replies, failed jobs and the webhook."""

from http import HTTPStatus

from pydantic import BaseModel, Field

from wordlattice.core.errors import (
    InvalidInput,
    NotFound,
    PreconditionFailed,
    TooLarge,
    Unavailable,
    UnsupportedAudio,
    WordlatticeError,
)


class Forbidden(WordlatticeError):
    """The caller may not do this."""


_STATUSES: dict[type[Exception], int] = {
    TooLarge: 413,
    UnsupportedAudio: 415,
    InvalidInput: 422,
    Forbidden: 403,
    NotFound: 404,
    PreconditionFailed: 412,
    Unavailable: 503,
}


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and the remedy.")

    @staticmethod
    def with_status(status: int, detail: str) -> "Problem":
        """Make a problem whose title is its status's phrase."""
        return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail.encode(errors="replace").decode())

    @staticmethod
    def of(error: Exception) -> "Problem":
        """Describe an error. An unexpected one's cause stays in the log."""
        detail = str(error) if isinstance(error, WordlatticeError) else "the service failed; its log has the cause"
        return Problem.with_status(status_of(error), detail)


def status_of(error: Exception) -> int:
    """The HTTP status for an error; 500 for one that is no fault of the request's."""
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
