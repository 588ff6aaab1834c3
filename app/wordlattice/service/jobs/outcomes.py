"""How a job ended, as the JSON that is kept with it."""

from typing import Any

from wordlattice.core import errors
from wordlattice.service.operation import Rendered


def of_result(result: Rendered) -> dict[str, Any]:
    return {"media_type": result.media_type, "warnings": list(result.warnings)}


def to_result(outcome: dict[str, Any], body: bytes) -> Rendered:
    return Rendered(body, outcome["media_type"], [errors.Notice(**notice) for notice in outcome["warnings"]])


def of_error(error: errors.WordlatticeError) -> dict[str, Any]:
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {"error": kind.__name__, "message": str(error).encode(errors="replace").decode()}


def to_error(outcome: dict[str, Any]) -> errors.WordlatticeError:
    return getattr(errors, outcome["error"], errors.WordlatticeError)(outcome["message"])
