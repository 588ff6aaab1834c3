"""Takes jobs from the queue, and runs them in this process.

A job may be run again after a crash, or even twice at once if a worker only seemed dead. Its result and whatever it
writes to an index are one transaction, which only the first run to finish can commit.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from wordlattice.core.errors import InferenceFailed, WordlatticeError
from wordlattice.core.progress import STOPWATCH, Stopwatch, begin_stage, watching_progress
from wordlattice.db.database import DatabaseFailed
from wordlattice.jobs.queue import Queue
from wordlattice.jobs.store import Job
from wordlattice.service.jobs.records import error_outcome, result_outcome
from wordlattice.service.jobs.stored import OPERATIONS, restored_task
from wordlattice.service.logs import REQUEST_ID
from wordlattice.service.operations.base import Rendered
from wordlattice.service.service import Service
from wordlattice.service.spool import DiskFull, spool

log = logging.getLogger(__name__)
Recorder = Callable[[str, Exception | None, float, Stopwatch], None]
"""Is told of each run: its operation, its error if it had one, its seconds and its stages."""
_MOST_PROGRESS = 0.99
_RESTS_PER_LEASE = 3


class _Stopped(BaseException):
    """The job was cancelled, another run of it has finished, or this process has handed it back."""


@dataclass(eq=False)
class _Run:
    job: Job  # as it was before this attempt
    progress: float = 0.0
    stopped: bool = False


class Runner:
    """Runs up to `jobs_at_once` jobs, each on a thread of its own. `on_end` is called as each place comes free."""

    def __init__(self, service: Service, queue: Queue, record: Recorder, on_end: Callable[[], None]) -> None:
        self._service, self._queue, self._record, self._on_end = service, queue, record, on_end
        self._store, self._settings = service.job_store, service.settings
        self._runs, self._changed, self._draining = set[_Run](), threading.Condition(), False
        self._resting: dict[str, float] = {}  # jobs that were handed back, and when this process may take each again

    @property
    def is_busy(self) -> bool:
        """Whether any job is running here."""
        return bool(self._runs)

    def start_next(self) -> bool:
        """Start the first job in line if there is room for it, and return whether it is worth looking again."""
        with self._changed:
            # A job that was cut short may have killed its worker. Alone, it can take no other job down with it.
            room = len(self._runs) < self._settings.jobs_at_once and not any(run.job.attempts for run in self._runs)
            if self._draining or not room:
                return False
            self._resting = {id: until for id, until in self._resting.items() if until > time.monotonic()}
            job = self._queue.first(passing_over=[*self._resting, *(run.job.id for run in self._runs)])
            if job is None or (job.attempts and self._runs):
                return False
            if job.attempts >= self._settings.max_job_attempts:
                cause = f"the job was cut short {job.attempts} times; it may need more memory than a worker has"
                self._fail(job, WordlatticeError(cause))
            elif self._queue.take(job):
                self._runs.add(run := _Run(job))
                threading.Thread(target=self._run, args=[run], name="job", daemon=True).start()
        return True

    def report(self) -> None:
        """Store the progress of the running jobs, and stop those that have been cancelled."""
        if runs := self._runs.copy():
            ended = self._queue.report({run.job.id: run.progress for run in runs})
            for run in runs:
                run.stopped |= run.job.id in ended

    def drain(self, seconds: float) -> None:
        """Start no more jobs, and wait so long for the running ones. The rest are handed back, at no cost to them."""
        with self._changed:
            self._draining = True
            self._changed.wait_for(lambda: not self._runs, seconds)
            for run in self._runs:
                run.stopped = True
            if self._runs:
                self._queue.hand_back([run.job.id for run in self._runs])

    def _run(self, run: _Run) -> None:
        try:
            with suppress(_Stopped):
                self._attempt(run)
        except (DatabaseFailed, DiskFull) as error:
            log.warning("job %s waits: %s", run.job.id, error)
            self._hand_back(run, counts=False)
        except Exception:
            log.exception("job %s failed through no fault of its own, and will be tried again", run.job.id)
            self._hand_back(run, counts=True)
        finally:
            with self._changed:
                self._runs.discard(run)
                self._changed.notify_all()
            self._on_end()

    def _attempt(self, run: _Run) -> None:
        """End the job, with its result or with an error that another attempt would meet too."""
        job = run.job
        try:
            self._work(run)
        except (DatabaseFailed, DiskFull):
            raise
        except Exception as error:
            if isinstance(error, WordlatticeError) and not isinstance(error, InferenceFailed):
                self._fail(job, error)
                return
            if job.attempts + 1 < self._settings.max_job_attempts:
                raise
            log.exception("job %s failed at its last attempt", job.id)
            self._fail(
                job, WordlatticeError(f"the job failed {job.attempts + 1} times; the worker's log has the cause")
            )

    def _work(self, run: _Run) -> None:
        def watch(done: float | None) -> None:
            if run.stopped:
                raise _Stopped
            run.progress = max(run.progress, round(min(done or 0.0, _MOST_PROGRESS), 3))

        with self._store.database.together():
            with self._service.scheduler.turn(), watching_progress(watch):
                result = self._perform(run.job)
            if not self._store.end(run.job.id, "done", result_outcome(result), result.body):
                raise _Stopped
        log.info("job %s is done", run.job.id)

    def _perform(self, job: Job) -> Rendered:
        began, failure = time.perf_counter(), None
        STOPWATCH.set(stopwatch := Stopwatch())
        try:
            with spool(self._settings.data) as content:
                begin_stage("read")
                if not (request := self._store.read(job.id, content)):
                    raise _Stopped
                REQUEST_ID.set(request["request_id"])
                content.seek(0)
                return OPERATIONS[job.operation].run(self._service, restored_task(job, request, content))
        except Exception as error:
            failure = error
            raise
        finally:
            begin_stage(None)
            self._record(job.operation, failure, time.perf_counter() - began, stopwatch)

    def _fail(self, job: Job, error: WordlatticeError) -> None:
        if self._store.end(job.id, "failed", error_outcome(error)):
            log.info("job %s failed with %s", job.id, type(error).__name__)

    def _hand_back(self, run: _Run, *, counts: bool) -> None:
        """Leave the job to other workers for a while. This one holds it for as long as the database can't be told."""
        rest = self._settings.job_lease_seconds / _RESTS_PER_LEASE
        while not run.stopped:
            with suppress(DatabaseFailed):
                self._queue.hand_back([run.job.id], counts=counts)
                break
            time.sleep(rest)
        with self._changed:
            self._resting[run.job.id] = time.monotonic() + rest
