"""The durable queue, which is DBOS. It holds only job ids, and hands each to one worker at a time.

DBOS is one to a process, and slow to import, so this module is imported only when there is a job to handle.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from dbos import error as dbos_errors
from sqlalchemy import Connection, exc

from wordlattice.db.database import Database, DatabaseFailed

FORMAT = "1"
"""Of queue entries. DBOS gives a worker only jobs of its own version, which would otherwise be a hash of our source."""
_APPLICATION, _QUEUE, _WORKFLOW = "wordlattice", "jobs", "job"
_POLL_SECONDS = 0.25


class Queue:
    """This process's place in the durable queue."""

    def __init__(self, database: Database, worker: str, run: Callable[[str], None], at_once: int) -> None:
        """Start to call `run` with job ids, `at_once` at a time. An id is done with when `run` returns."""
        self._worker, self._listens = worker, at_once > 0
        url, serializer = database.url.render_as_string(hide_password=False), DBOSPortableJSONSerializer()

        def job(id: str) -> None:
            run(id)
            for seconds in (0.005, 0.05):  # the place is free only once DBOS has recorded the return
                threading.Timer(seconds, self.wake).start()

        logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it logs in a format of its own
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_url": url,
                "sys_db_pool_size": 4,
                "application_version": FORMAT,
                "executor_id": worker,
                "serializer": serializer,
                "enable_otlp": False,
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )
        try:
            DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)(job)  # attempts are counted with the job
            DBOS.listen_queues([_QUEUE] if self._listens else [])
            DBOS.launch()
            if self._listens:
                DBOS.register_queue(
                    _QUEUE, worker_concurrency=at_once, polling_interval_sec=_POLL_SECONDS, on_conflict="always_update"
                )
        except (dbos_errors.DBOSException, exc.SQLAlchemyError) as error:
            DBOS.destroy(destroy_registry=True)
            raise DatabaseFailed("the job queue can't be opened; the database may be unreachable or full") from error
        self._client = DBOSClient(
            system_database_url=url,
            serializer=serializer,
            application_name=_APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: Connection, id: str) -> None:
        """Add a job, as part of the connection's transaction."""
        options = EnqueueOptions(queue_name=_QUEUE, workflow_name=_WORKFLOW, workflow_id=id, app_version=FORMAT)
        self._client.enqueue_in_transaction(connection, options, id)

    def wake(self) -> None:
        """Look for jobs now, and not at the next poll."""
        if self._listens:
            with suppress(dbos_errors.DBOSException):  # it has been closed
                DBOS.wake_queue(_QUEUE)

    def recover(self, live_workers: Callable[[], set[str]]) -> int:
        """Queue again the jobs of workers that are gone, and return how many."""
        with _failures():
            held = self._client.list_workflows(status="PENDING", queue_name=_QUEUE, load_input=False, load_output=False)
        holders = {str(job.executor_id) for job in held} - {self._worker}
        gone = sorted(holders - live_workers())  # read second, so that a worker that has just started is among them
        return len(DBOS.recover_workflows(gone)) if gone else 0

    def forget(self, ids: list[str]) -> None:
        """Remove the queue's records of jobs that have expired."""
        with _failures():
            self._client.delete_workflows(ids)

    def close(self, seconds: int) -> None:
        """Take no more jobs, and wait so long for those that are running."""
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=seconds)


@contextmanager
def _failures() -> Iterator[None]:
    """DBOS lets the driver's errors through. Left to retry, it would hide an outage in which no lease was renewed."""
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise DatabaseFailed("the job queue can't be read; the database may be unreachable or busy") from error
