"""`/v1/jobs`. The routes are plain functions, so they run off the event loop, and never wait behind a decoding."""

import re

import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from wordlattice.core.validation import check
from wordlattice.jobs.store import Job, Status
from wordlattice.server.openapi import query_parameters
from wordlattice.server.responses import documented, respond, speaks_openai
from wordlattice.service.jobs.manager import Jobs
from wordlattice.service.jobs.records import JOBS_PATH, JobInfo, JobList, job_info
from wordlattice.service.operations.index import ListOptions

_PREFERENCE = re.compile(r"(^|,)\s*respond-async\s*($|[,;=])", re.IGNORECASE)
_JSON, _FRESH = "application/json", {"Cache-Control": "no-store"}
_PROBLEMS: dict[int | str, str] = {
    "4XX": "There is no such job, or it has expired (404); or an option is wrong (422).",
    503: "The service is starting, or the database failed.",
}
router = APIRouter(prefix=JOBS_PATH, responses=documented(_PROBLEMS))


class JobListOptions(ListOptions):
    """The options of a listing of jobs."""

    status: list[Status] = Field([], description="Only jobs with this status; repeat it for any of several.")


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
    headers = {"Location": f"{JOBS_PATH}/{job.id}", "Preference-Applied": "respond-async"}
    return Response(orjson.dumps(job_info(job)), 202, headers, _JSON)


@router.get("", response_model=JobList, openapi_extra={"parameters": query_parameters(JobListOptions)})
def list_jobs(request: Request) -> Response:
    """List jobs, the newest first, a page at a time. A read-only key sees only those that it submitted."""
    given = {name: value for name, value in request.query_params.items() if value}
    statuses = [status for value in request.query_params.getlist("status") for status in value.split(",") if status]
    options = check(JobListOptions, given | {"status": statuses}, "option")
    jobs: Jobs = request.app.state.jobs
    page, cursor = jobs.page(options.status, options.limit, options.cursor, request.state.owner)
    return Response(orjson.dumps({"jobs": list(map(job_info, page)), "next": cursor}), headers=_FRESH, media_type=_JSON)


@router.get("/{id}", response_model=JobInfo)
def get_job(id: str, request: Request) -> Response:
    """A job's state, with its result once it is done."""
    jobs: Jobs = request.app.state.jobs
    return _reply(jobs, jobs.get(id))


@router.delete("/{id}", response_model=JobInfo)
def cancel_job(id: str, request: Request) -> Response:
    """Cancel a job. One that has ended stays as it is, and the reply's `status` tells which happened."""
    jobs: Jobs = request.app.state.jobs
    return _reply(jobs, jobs.cancel(id, request.state.owner))


@router.get(
    "/{id}/result",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}, **documented({409: "The job isn't done."})},
)
def get_job_result(id: str, request: Request) -> Response:
    """The reply that the request would have had, byte for byte."""
    jobs: Jobs = request.app.state.jobs
    if (job := jobs.get(id)).status != "done":
        raise HTTPException(409, f"the job's status is `{job.status}`, so it has no result; see {JOBS_PATH}/{id}")
    return respond(jobs.result(job))


def _reply(jobs: Jobs, job: Job) -> Response:
    info = job_info(job)
    if job.outcome.get("media_type") == _JSON:
        info["result"] = orjson.Fragment(jobs.result(job).body)
    return Response(orjson.dumps(info), headers=_FRESH, media_type=_JSON)
