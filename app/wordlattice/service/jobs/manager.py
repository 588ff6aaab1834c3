"""`Jobs`: takes jobs in, answers for them, and keeps this process's share of them running."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO
from typing import Any

from wordlattice.core.errors import InvalidInput, NotFound
from wordlattice.core.lazy import lazy
from wordlattice.core.text import quoted
from wordlattice.db.database import DatabaseFailed
from wordlattice.jobs.outbox import Outbox
from wordlattice.jobs.queue import Queue
from wordlattice.jobs.store import Job, JobStore, Status, Submission
from wordlattice.service.jobs.model_digest import model_digest
from wordlattice.service.jobs.records import restored_result
from wordlattice.service.jobs.runner import Recorder, Runner
from wordlattice.service.jobs.stored import stored_input, stored_request
from wordlattice.service.operations.base import Operation, Rendered, Task
from wordlattice.service.problems import Forbidden
from wordlattice.service.service import Service

log = logging.getLogger(__name__)
_POLL_SECONDS, _RENEWALS_PER_LEASE = 0.25, 5
_JOB_ID = "[0-9a-f]{32}"


class Jobs:
    """The jobs of one process: those that it takes in, and those that it runs.

    An `owner` stands for a read-only key, which may list and cancel only its own jobs. None may do all.
    """

    def __init__(self, service: Service, record: Recorder = lambda *_: None) -> None:
        self.waiting = 0  # as of the last sweep
        self._service, self._settings, self._record = service, service.settings, record
        self._running: tuple[Queue, Runner] | None = None
        self._to_start, self._to_send, self._stopped = threading.Event(), threading.Event(), threading.Event()
        self._judging_from = 0.0

    @property
    def store(self) -> JobStore:
        """The tables of jobs."""
        return self._service.job_store

    def start(self) -> None:
        """Begin to run jobs, to remove those that expire and to tell the webhook, once the service has loaded."""
        settings, database = self._settings, self.store.database
        upkeep = settings.job_lease_seconds / _RENEWALS_PER_LEASE
        self._repeat(self._sweep, upkeep)
        if settings.jobs_at_once:
            queue = Queue(database, self._model_digests, settings.job_lease_seconds)
            runner = Runner(self._service, queue, self._record, self._wake)
            self._running = queue, runner
            self._repeat(runner.start_next, _POLL_SECONDS, self._to_start)
            self._repeat(runner.report, _POLL_SECONDS)
            self._repeat(lambda: self._keep_leases(queue, runner), upkeep)
        if settings.webhook_url:
            from wordlattice.service.jobs.webhook import Webhook

            webhook = Webhook(Outbox(database), settings.webhook_url.get_secret_value(), settings.webhook_key)
            self._repeat(webhook.send_due, _POLL_SECONDS, self._to_send)

    def stop(self) -> None:
        """Take no more jobs. Running ones have `drain_seconds` to finish, and are then free for other workers."""
        with suppress(DatabaseFailed):  # then the lease runs out
            if self._running:
                queue, runner = self._running
                runner.drain(self._settings.drain_seconds)
                queue.leave()
        self._stopped.set()

    def submit(
        self, operation: Operation[Any], fields: Iterable[tuple[str, Any]], task: Task[Any], owner: str | None
    ) -> Job:
        """Check a task and store it, with the fields that it was made of. Raises `Unavailable` if the queue is full."""
        model = operation.validate(self._service, task)
        submission = Submission(
            operation.name,
            stored_request(fields, task),
            stored_input(task.input),
            model=model,
            model_digest=self._model_digests[model] if model else None,
            target=task.target,
            owner=owner,
        )
        job = self.store.add(submission)
        self._wake()
        return job

    def get(self, id: str) -> Job:
        """Find a job. Raises `NotFound`."""
        if not re.fullmatch(_JOB_ID, id) or (job := self.store.get(id)) is None:
            seconds = self._settings.keep_jobs_seconds
            raise NotFound(f"there is no job {quoted(id)}; a job is kept for {seconds:.0f} seconds after it ends")
        return job

    def page(
        self, statuses: list[Status], limit: int, cursor: str | None, owner: str | None
    ) -> tuple[list[Job], str | None]:
        """List jobs, the newest first, with the cursor of the next page if there is one."""
        place = re.fullmatch(rf"([0-9]+\.[0-9]+)-({_JOB_ID})", cursor or "")
        if cursor and not place:
            raise InvalidInput(f"the cursor {quoted(cursor)} is not the `next` of a page of jobs")
        found = self.store.newest(limit + 1, statuses, owner, (float(place[1]), place[2]) if place else None)
        if len(found) <= limit:
            return found, None
        return found[:limit], f"{found[limit - 1].created_at}-{found[limit - 1].id}"

    def result(self, job: Job) -> Rendered:
        """Read the result of a job that is done."""
        self.store.read(job.id, body := BytesIO())
        self.get(job.id)  # refuses if it has expired meanwhile
        return restored_result(job, body.getvalue())

    def cancel(self, id: str, owner: str | None) -> Job:
        """Cancel a job, and return its state. One that has ended stays as it is."""
        if owner not in (None, self.get(id).owner):
            raise Forbidden("this key is read-only, so it can cancel only the jobs that it submitted")
        self.store.end(id, "cancelled")
        self._wake()
        return self.get(id)

    @lazy
    def _model_digests(self) -> dict[str, str]:
        return {name: model_digest(name, folder) for name, folder in self._service.catalog.folders.items()}

    def _wake(self) -> None:
        self._to_start.set()
        self._to_send.set()

    def _repeat(self, chore: Callable[[], bool | None], seconds: float, early: threading.Event | None = None) -> None:
        """Do a chore on a thread of its own: every so often, when `early` is set, and at once if it returns True."""

        def loop(early: threading.Event) -> None:
            while not self._stopped.is_set():
                early.clear()
                try:
                    if chore():
                        continue
                except DatabaseFailed:  # no worker can have renewed its lease, so give them all the time to
                    self._judging_from = time.monotonic() + self._settings.job_lease_seconds
                except Exception:
                    log.exception("the upkeep of jobs failed")
                early.wait(seconds)

        threading.Thread(target=loop, args=[early or threading.Event()], name="jobs", daemon=True).start()

    def _keep_leases(self, queue: Queue, runner: Runner) -> None:
        """Renew this process's lease, and take the jobs from workers that are gone. An idle service writes nothing."""
        if self.waiting or runner.is_busy:
            queue.renew_lease()
            if time.monotonic() > self._judging_from and (count := queue.recover()):
                log.warning("%d jobs of a worker that is gone are queued again", count)
                self._wake()

    def _sweep(self) -> None:
        self.waiting = self.store.waiting()
        self.store.remove_expired()
