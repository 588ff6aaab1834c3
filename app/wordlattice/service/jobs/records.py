"""A job's outcome as it is stored, and a job as users see it."""

from typing import Any

from pydantic import BaseModel, Field

from wordlattice.core import errors
from wordlattice.jobs.store import Job, Status
from wordlattice.service.operations.base import Rendered
from wordlattice.service.problems import Problem

JOBS_PATH = "/v1/jobs"


class JobInfo(BaseModel):
    """A job. Times are seconds since 1970."""

    id: str
    operation: str
    model: str | None = Field(description="The model that runs it, chosen when it was accepted.")
    target: dict[str, str] = Field(description="For a put, its `index` and `id`.")
    status: Status
    progress: float = Field(ge=0, le=1, description="The share of the input that has been worked through.")
    attempts: int = Field(description="How often it has been started; more than once if a worker was lost or failed.")
    created_at: float
    started_at: float | None
    finished_at: float | None
    expires_at: float | None = Field(description="When the job and its result will be removed.")
    result: dict[str, Any] | None = Field(
        None, description="The route's reply, once it is done, if that is JSON. Null in a listing."
    )
    result_url: str | None = Field(None, description="Where the reply is, in any format, once it is done.")
    error: Problem | None = Field(None, description="Why it failed.")


class JobList(BaseModel):
    """A page of jobs, the newest first."""

    jobs: list[JobInfo]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


def job_info(job: Job) -> dict[str, Any]:
    """The fields of `JobInfo`, without the result."""
    info = {name: getattr(job, name, None) for name in JobInfo.model_fields}
    if job.status == "done":
        info["result_url"] = f"{JOBS_PATH}/{job.id}/result"
    if job.status == "failed":
        error = getattr(errors, job.outcome["error"], errors.WordlatticeError)(job.outcome["message"])
        info["error"] = dict(Problem.of(error))
    return info


def result_outcome(result: Rendered) -> dict[str, Any]:
    """What is stored of a result besides its body."""
    return {"media_type": result.media_type, "warnings": list(result.warnings)}


def restored_result(job: Job, body: bytes) -> Rendered:
    """The result of a job that is done."""
    return Rendered(body, job.outcome["media_type"], [errors.Notice(**notice) for notice in job.outcome["warnings"]])


def error_outcome(error: errors.WordlatticeError) -> dict[str, Any]:
    """What is stored of an error. The names of the classes in `core/errors.py` are thus part of the format."""
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {"error": kind.__name__, "message": Problem.of(error).detail}
