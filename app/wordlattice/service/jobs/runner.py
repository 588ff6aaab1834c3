"""Runs the jobs that the queue hands to this process.

A job may be run again after a crash, or even twice at once if a worker only seemed dead. Its result and whatever it
writes to an index are one transaction, which only the first run to finish can commit.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from wordlattice.core import errors
from wordlattice.core.errors import WordlatticeError
from wordlattice.core.progress import STOPWATCH, Stopwatch, begin_stage, watching_progress
from wordlattice.db.database import DatabaseFailed
from wordlattice.jobs.store import Job, JobStore
from wordlattice.service.jobs.stored import OPERATIONS, restored_task
from wordlattice.service.logs import REQUEST_ID
from wordlattice.service.operations.base import Rendered
from wordlattice.service.service import Service
from wordlattice.service.settings import spool

log = logging.getLogger(__name__)
Recorder = Callable[[str, Exception | None, float, Stopwatch], None]
"""Is told of each run: its operation, its error if it had one, its seconds and its stages."""
_MOST_PROGRESS = 0.99


class _Ended(BaseException):
    """The job was cancelled, or another run of it has finished."""


class _HandedBack(BaseException):
    """This process is stopping. DBOS would take an `Exception` for the job's end; this leaves it to another worker."""


@dataclass(eq=False)
class _Run:
    id: str
    progress: float = 0.0
    ended: bool = False


class Runner:
    """Runs jobs in this process, and counts their attempts."""

    def __init__(self, service: Service, record: Recorder) -> None:
        self._service, self._record = service, record
        self._gate, self._runs = _Exclusion(), set[_Run]()
        self._draining, self._drained_at, self._stopped = threading.Event(), math.inf, False

    @property
    def _store(self) -> JobStore:
        return self._service.job_store

    def run(self, id: str) -> None:
        """Run a job.

        Returns only when the job has ended, so the queue can never forget one that hasn't.
        """
        while True:
            try:
                job = self._store.get(id)
                if job is None or job.finished_at:
                    return
                # A job that was cut short may have killed its worker. Alone, it can take no other job down with it.
                with self._gate.alone() if job.attempts else self._gate.shared():
                    self._attempt(job)
                if time.monotonic() > self._drained_at:  # the queue is closing; the next worker finds the job ended
                    raise _HandedBack
                return
            except DatabaseFailed as error:
                log.warning("job %s waits: %s", id, error)
            except Exception:
                log.exception("job %s can't be handled, and waits", id)
            if self._draining.wait(1):
                raise _HandedBack

    def report(self) -> None:
        """Store the progress of the running jobs, and stop those that have been cancelled."""
        if runs := self._runs.copy():
            ended = self._store.report({run.id: run.progress for run in runs})
            for run in runs:
                run.ended = run.id in ended

    def drain(self, seconds: float) -> None:
        """Begin no more jobs, and give the running ones so long to finish."""
        self._drained_at = time.monotonic() + seconds
        self._draining.set()

    def stop(self) -> None:
        """Give up the running jobs, without counting that against them."""
        ids, self._stopped = [run.id for run in self._runs.copy()], True
        self._store.release(ids)

    def _attempt(self, job: Job) -> None:
        if self._draining.is_set():
            raise _HandedBack
        if job.attempts >= self._service.settings.max_job_attempts:
            cause = f"the job was cut short {job.attempts} times; it may need more memory than a worker has"
            self._fail(job, WordlatticeError(cause))
            return
        if not self._store.start(job.id):
            return
        self._runs.add(run := _Run(job.id))
        try:
            with suppress(_Ended):
                self._work(job, run)
        except DatabaseFailed:
            raise
        except WordlatticeError as error:
            self._fail(job, error)
        except Exception:
            log.exception("job %s met a fault", job.id)
            self._fail(job, WordlatticeError("the job failed; the worker's log has the cause"))
        finally:
            self._runs.discard(run)

    def _work(self, job: Job, run: _Run) -> None:
        def watch(done: float | None) -> None:
            if self._stopped:
                raise _HandedBack
            if run.ended:
                raise _Ended
            run.progress = max(run.progress, round(min(done or 0.0, _MOST_PROGRESS), 3))

        with self._store.database.together():
            with self._service.scheduler.turn(), watching_progress(watch):
                result = self._perform(job)
            if not self._store.end(job.id, "done", of_result(result), result.body):
                raise _Ended
        log.info("job %s is done", job.id)

    def _perform(self, job: Job) -> Rendered:
        began, failure = time.perf_counter(), None
        REQUEST_ID.set(job.request["request_id"])
        STOPWATCH.set(stopwatch := Stopwatch())
        try:
            with spool(self._service.settings) as content:
                begin_stage("read")
                self._store.read(job.id, content)
                content.seek(0)
                return OPERATIONS[job.operation].run(self._service, restored_task(job, content))
        except Exception as error:
            failure = error
            raise
        finally:
            begin_stage(None)
            self._record(job.operation, failure, time.perf_counter() - began, stopwatch)

    def _fail(self, job: Job, error: WordlatticeError) -> None:
        if self._store.end(job.id, "failed", of_error(error)):
            log.info("job %s failed with %s", job.id, type(error).__name__)


class _Exclusion:
    def __init__(self) -> None:
        self._entrance, self._emptied, self._inside = threading.Lock(), threading.Condition(), 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._entrance, self._emptied:
            self._inside += 1
        try:
            yield
        finally:
            with self._emptied:
                self._inside -= 1
                self._emptied.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Waits for those inside to leave, and lets nobody in meanwhile."""
        with self._entrance:
            with self._emptied:
                self._emptied.wait_for(lambda: not self._inside)
            yield


def of_result(result: Rendered) -> dict[str, Any]:
    """What is stored of a result besides its body."""
    return {"media_type": result.media_type, "warnings": list(result.warnings)}


def to_result(outcome: dict[str, Any], body: bytes) -> Rendered:
    """The result that `of_result` stored."""
    return Rendered(body, outcome["media_type"], [errors.Notice(**notice) for notice in outcome["warnings"]])


def of_error(error: errors.WordlatticeError) -> dict[str, Any]:
    """What is stored of an error. The names of the classes in `core/errors.py` are thus part of the format."""
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {"error": kind.__name__, "message": str(error).encode(errors="replace").decode()}


def to_error(outcome: dict[str, Any]) -> errors.WordlatticeError:
    """The error that `of_error` stored."""
    return getattr(errors, outcome["error"], errors.WordlatticeError)(outcome["message"])
