"""`Jobs`: takes jobs in, answers for them, and keeps this process's share of them running."""

import logging
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING, Any

from wordlattice.core.errors import NotFound, Unavailable
from wordlattice.core.text import quoted
from wordlattice.db.database import DatabaseFailed
from wordlattice.jobs.store import Job, JobStore
from wordlattice.service.jobs.runner import Recorder, Runner, to_result
from wordlattice.service.jobs.stored import stored_input, stored_request
from wordlattice.service.operations.base import Operation, Rendered, Task
from wordlattice.service.service import Service

if TYPE_CHECKING:
    from wordlattice.jobs.queue import Queue
log = logging.getLogger(__name__)
_REPORT_SECONDS, _RENEWALS_PER_LEASE, _REMOVED_AT_ONCE = 0.25, 5, 200


class Jobs:
    """The jobs of one process: those that it takes in, and those that it runs."""

    def __init__(self, service: Service, record: Recorder = lambda *_: None) -> None:
        self.waiting = 0  # as of the last sweep
        self._service, self._settings = service, service.settings
        self._runner, self._worker = Runner(service, record), uuid.uuid4().hex
        self._queue: Queue | None = None
        self._opening, self._closing, self._closed = threading.Lock(), False, threading.Event()
        self._judging_from = 0.0

    @property
    def store(self) -> JobStore:
        """The tables of jobs."""
        return self._service.job_store

    def start(self) -> None:
        """Begin to report progress, renew the lease and sweep.

        Once the service has loaded. Quick, since the queue is opened only once there is a job.
        """
        seconds = self._settings.job_lease_seconds / _RENEWALS_PER_LEASE
        for chore in ((self._runner.report, _REPORT_SECONDS), (self._renew, seconds), (self._sweep, seconds)):
            threading.Thread(target=self._repeat, args=chore, name="jobs", daemon=True).start()

    def stop(self) -> None:
        """Stop taking jobs, and drain.

        Running jobs have `drain_seconds` to finish. Those that don't are free for other workers at once.
        """
        with self._opening:
            self._closing = True
        self._runner.drain(self._settings.drain_seconds)
        if self._queue:
            self._queue.close(self._settings.drain_seconds)
        self._closed.set()
        if self._queue:
            with suppress(DatabaseFailed):  # then the lease runs out
                self._runner.stop()
                self.store.renew_lease(self._worker, 0)

    def open(self) -> "Queue":
        """Join the queue, if this process hasn't yet."""
        with self._opening:
            if self._queue is None:
                if self._closing:
                    raise Unavailable("the service is stopping; try again")
                from wordlattice.jobs.queue import Queue

                self.store.renew_lease(self._worker, self._settings.job_lease_seconds)
                self._queue = Queue(self.store.database, self._worker, self._runner.run, self._settings.jobs_at_once)
            return self._queue

    def submit(self, operation: Operation[Any], fields: Iterable[tuple[str, Any]], task: Task[Any]) -> Job:
        """Check a task and store it, with the fields that it was made of. Raises `Unavailable` if the queue is full."""
        request = stored_request(fields, task, operation.validate(self._service, task))
        queue = self.open()
        job = self.get(self.store.add(operation.name, request, stored_input(task.input), queue.enqueue))
        queue.wake()
        return job

    def get(self, id: str) -> Job:
        """Find a job. Raises `NotFound`."""
        if not re.fullmatch("[0-9a-f]{32}", id) or (job := self.store.get(id)) is None:
            seconds = self._settings.keep_jobs_seconds
            raise NotFound(f"there is no job {quoted(id)}; a job is kept for {seconds:.0f} seconds after it ends")
        return job

    def result(self, job: Job) -> Rendered:
        """Read the result of a job that is done."""
        self.store.read(job.id, body := BytesIO())
        self.get(job.id)  # refuses if it has expired meanwhile
        return to_result(job.outcome, body.getvalue())

    def cancel(self, id: str) -> Job:
        """Cancel a job, and return its state. One that has ended stays as it is."""
        self.store.end(self.get(id).id, "cancelled")
        return self.get(id)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while True:
            try:
                chore()
            except DatabaseFailed:  # no worker can have renewed its lease, so give them all the time to
                self._judging_from = time.monotonic() + self._settings.job_lease_seconds
            except Exception:
                if not self._closing:
                    log.exception("the upkeep of jobs failed")
            if self._closed.wait(seconds):
                return

    def _renew(self) -> None:
        if self._queue and self._settings.jobs_at_once:
            self.store.renew_lease(self._worker, self._settings.job_lease_seconds)

    def _sweep(self) -> None:
        """Take jobs from workers that are gone, and remove those that have expired."""
        self.waiting = self.store.waiting()
        if self.waiting and self._settings.jobs_at_once:
            queue = self.open()
            if time.monotonic() > self._judging_from and (count := queue.recover(self.store.live_workers)):
                log.warning("%d jobs of a worker that is gone are queued again", count)
                queue.wake()
        while ids := self.store.expired(_REMOVED_AT_ONCE):
            self.open().forget(ids)
            self.store.remove(ids)
