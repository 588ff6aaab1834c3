"""`Prefer: respond-async`: a request is stored as it came, and later read again by the code that reads any other."""

import re
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import IO, Any

from starlette.requests import Request

from wordlattice.core.progress import STOPWATCH, Stopwatch, begin_stage
from wordlattice.jobs.store import Job, JobStore
from wordlattice.server.request_body import parse_body, spool
from wordlattice.server.responses import speaks_openai, status_of
from wordlattice.service.jobs.manager import Jobs
from wordlattice.service.jobs.rehearsal import rehearse
from wordlattice.service.logs import REQUEST_ID
from wordlattice.service.metrics import Metrics
from wordlattice.service.operations.align import ALIGN
from wordlattice.service.operations.base import Operation, Rendered
from wordlattice.service.operations.decode import DECODE
from wordlattice.service.operations.evaluate import EVALUATE
from wordlattice.service.operations.index import PUT
from wordlattice.service.operations.segment import SEGMENT
from wordlattice.service.service import Service

_OPERATIONS: dict[str, Operation[Any]] = {each.name: each for each in (DECODE, ALIGN, SEGMENT, EVALUATE, PUT)}
_PREFERENCE = re.compile(r"(^|,)\s*respond-async\s*($|[,;=])", re.IGNORECASE)


def create_jobs(service: Service, metrics: Metrics) -> Jobs:
    jobs = Jobs(service, partial(_perform, service, metrics))
    metrics.count_jobs(lambda: jobs.waiting)
    return jobs


def prefers_job(request: Request) -> bool:
    return not speaks_openai(request) and any(map(_PREFERENCE.search, request.headers.getlist("prefer")))


def submit(operation: Operation[Any], service: Service, request: Request, body: IO[bytes], files: ExitStack) -> Job:
    task = operation.task(*parse_body(request, body, service.settings, files), request.path_params)
    rehearse(service, operation, task)
    stored = {
        "content_type": request.headers.get("content-type", ""),
        "query": request.scope["query_string"].decode("latin-1"),
        "target": request.path_params,
        "request_id": REQUEST_ID.get(),
    }
    return request.app.state.jobs.submit(operation.name, stored, body)


def _perform(service: Service, metrics: Metrics, store: JobStore, job: Job) -> Rendered:
    operation, stored, began, stopwatch = _OPERATIONS[job.operation], job.request, time.perf_counter(), Stopwatch()
    headers = [(b"content-type", stored["content_type"].encode("latin-1"))]
    query = stored["query"].encode("latin-1")
    request = Request({"type": "http", "path": "/", "headers": headers, "query_string": query})
    REQUEST_ID.set(stored["request_id"])
    STOPWATCH.set(stopwatch)
    status = 200
    try:
        with ExitStack() as files:
            begin_stage("read")
            store.read(job.id, body := spool(service.settings, files))
            task = operation.task(*parse_body(request, body, service.settings, files), stored["target"])
            return operation.run(service, replace(task, asked_at=job.created_at))
    except Exception as error:
        status = status_of(error)
        raise
    finally:
        begin_stage(None)
        metrics.record(f"{operation.name}_job", status, time.perf_counter() - began, stopwatch)
