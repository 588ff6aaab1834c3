"""A worker's side of the queue: which job it may take next, and the lease under which it holds those that it took."""

import uuid
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, exists, select, update

from wordlattice.db.database import Database, clock, insert_rows
from wordlattice.db.job_tables import job_workers, jobs
from wordlattice.jobs.store import JOB_STATES, UNFINISHED, Job, change


class Queue:
    """One process's place in the queue. `models` has the digest of each model that it has loaded, by name."""

    def __init__(self, database: Database, models: Mapping[str, str], lease_seconds: float) -> None:
        self._database, self._models, self._lease_seconds = database, models, lease_seconds
        self._worker = uuid.uuid4().hex

    def first(self, passing_over: Collection[str] = ()) -> Job | None:
        """Find the oldest queued job that needs no model, or one that this process has.

        A model of the right name with other files will do only once no live worker has had the right one for a lease.
        That is how jobs outlast an update of their model.
        """
        with self._database.reading() as connection:
            now = clock(connection)
            has_it_elsewhere = exists().where(
                job_workers.c.model_digests.contains(jobs.c.model_digest),
                job_workers.c.alive_until > now - self._lease_seconds,
            )
            was_updated = (jobs.c.created_at < now - self._lease_seconds) & ~has_it_elsewhere
            is_the_same = jobs.c.model_digest.is_(None) | jobs.c.model_digest.in_(self._models.values())
            mine = jobs.c.model.is_(None) | (jobs.c.model.in_(self._models) & (is_the_same | was_updated))
            queued = JOB_STATES.where(jobs.c.status == "queued", mine, jobs.c.id.not_in(passing_over))
            row = connection.execute(queued.order_by(jobs.c.created_at, jobs.c.id).limit(1)).first()
        return Job.of(row) if row else None

    def take(self, job: Job) -> bool:
        """Begin an attempt at a job that `first` found. False if another worker was quicker, or it was cancelled."""
        unchanged = (jobs.c.id == job.id) & (jobs.c.status == "queued") & (jobs.c.attempts == job.attempts)
        with self._database.writing() as connection:
            attempt = {"attempts": job.attempts + 1, "progress": 0.0, "started_at": clock(connection)}
            if not change(connection, unchanged, status="running", worker=self._worker, **attempt):
                return False
            self._hold_lease(connection, self._lease_seconds)
        return True

    def report(self, progress: Mapping[str, float]) -> set[str]:
        """Store the progress of running jobs, and return those that have ended meanwhile."""
        with self._database.writing() as connection:
            return {
                id
                for id, share in sorted(progress.items())
                if not change(connection, (jobs.c.id == id) & UNFINISHED, progress=share)
            }

    def hand_back(self, ids: Collection[str], *, counts: bool = False) -> None:
        """Queue again jobs that this process took. Unless the attempt `counts`, it is as if it had never been made."""
        held = jobs.c.id.in_(ids) & (jobs.c.status == "running") & (jobs.c.worker == self._worker)
        undone = {} if counts else {"attempts": jobs.c.attempts - 1, "started_at": None}
        with self._database.writing() as connection:
            change(connection, held, status="queued", progress=0.0, **undone)

    def renew_lease(self) -> None:
        """Count this process as alive for one more lease."""
        with self._database.writing() as connection:
            self._hold_lease(connection, self._lease_seconds)

    def leave(self) -> None:
        """End this process's lease."""
        with self._database.writing() as connection:
            self._hold_lease(connection, 0)

    def recover(self) -> int:
        """Queue again the jobs of workers whose leases have run out, and return how many."""
        with self._database.writing() as connection:
            now = clock(connection)
            connection.execute(delete(job_workers).where(job_workers.c.alive_until < now - self._lease_seconds))
            alive = select(job_workers.c.id).where(job_workers.c.alive_until > now)
            lost = (jobs.c.status == "running") & jobs.c.worker.not_in(alive) & (jobs.c.worker != self._worker)
            return change(connection, lost, status="queued", progress=0.0)

    def _hold_lease(self, connection: Connection, seconds: float) -> None:
        lease = {"alive_until": clock(connection) + seconds, "model_digests": " ".join(self._models.values())}
        if not connection.execute(update(job_workers).where(job_workers.c.id == self._worker), lease).rowcount:
            insert_rows(connection, job_workers, [(self._worker, *lease.values())])
