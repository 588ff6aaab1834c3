"""`/v1/jobs`. The routes are plain functions, so they run off the event loop, and never wait behind a decoding."""

import re
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from wordlattice.jobs.store import Job, Status
from wordlattice.server.responses import Problem, documented, respond, speaks_openai, status_of
from wordlattice.service.jobs.manager import Jobs
from wordlattice.service.jobs.runner import to_error

_PREFERENCE = re.compile(r"(^|,)\s*respond-async\s*($|[,;=])", re.IGNORECASE)
_PATH, _JSON = "/v1/jobs", "application/json"
_PROBLEMS: dict[int | str, str] = {
    "4XX": "There is no such job, or it has expired (404).",
    503: "The service is starting, or the database failed.",
}
router = APIRouter(prefix=_PATH, responses=documented(_PROBLEMS))


class JobInfo(BaseModel):
    """Times are seconds since 1970."""

    id: str
    operation: str
    status: Status
    progress: float = Field(ge=0, le=1, description="The share of the input that has been worked through.")
    attempts: int = Field(description="How often it has been started; more than once if a worker was lost.")
    created_at: float
    started_at: float | None
    finished_at: float | None
    expires_at: float | None = Field(description="When the job and its result will be removed.")
    result: dict[str, Any] | None = Field(None, description="The route's reply, once it is done, if that is JSON.")
    result_url: str | None = Field(None, description="Where the reply is, in any format, once it is done.")
    error: Problem | None = Field(None, description="Why it failed.")


PREFER_PARAMETER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` makes the request a job.",
    "schema": {"type": "string", "examples": ["respond-async"]},
}
ACCEPTED = {
    "description": "The request has been stored as a job.",
    "headers": {"Location": {"description": "The job's path.", "schema": {"type": "string"}}},
    "content": {_JSON: {"schema": {"$ref": "#/components/schemas/JobInfo"}}},
}


def prefers_job(request: Request) -> bool:
    """Whether the request asks to be stored as a job."""
    return not speaks_openai(request) and any(map(_PREFERENCE.search, request.headers.getlist("prefer")))


def accepted(job: Job) -> Response:
    """Make the 202 response for a job that was stored."""
    headers = {"Location": f"{_PATH}/{job.id}", "Preference-Applied": "respond-async"}
    return Response(orjson.dumps(_info(job)), 202, headers, _JSON)


@router.get("/{id}", response_model=JobInfo)
def get_job(id: str, request: Request) -> Response:
    """A job's state, with its result once it is done."""
    jobs: Jobs = request.app.state.jobs
    return _reply(jobs, jobs.get(id))


@router.delete("/{id}", response_model=JobInfo)
def cancel_job(id: str, request: Request) -> Response:
    """Cancel a job. One that has ended stays as it is, and the reply's `status` tells which happened."""
    jobs: Jobs = request.app.state.jobs
    return _reply(jobs, jobs.cancel(id))


@router.get(
    "/{id}/result",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}, **documented({409: "The job isn't done."})},
)
def get_job_result(id: str, request: Request) -> Response:
    """The reply that the request would have had, byte for byte."""
    jobs: Jobs = request.app.state.jobs
    if (job := jobs.get(id)).status != "done":
        raise HTTPException(409, f"the job's status is `{job.status}`, so it has no result; see {_PATH}/{id}")
    return respond(jobs.result(job))


def _reply(jobs: Jobs, job: Job) -> Response:
    info = _info(job)
    if job.outcome.get("media_type") == _JSON:
        info["result"] = orjson.Fragment(jobs.result(job).body)
    return Response(orjson.dumps(info), headers={"Cache-Control": "no-store"}, media_type=_JSON)


def _info(job: Job) -> dict[str, Any]:
    info = {name: getattr(job, name, None) for name in JobInfo.model_fields}
    if job.status == "done":
        info["result_url"] = f"{_PATH}/{job.id}/result"
    if job.status == "failed":
        status = status_of(error := to_error(job.outcome))
        info["error"] = dict(Problem(title=HTTPStatus(status).phrase, status=status, detail=str(error)))
    return info
