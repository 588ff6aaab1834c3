"""What is known of each job: its request, its state and its result. `queue.py` decides who runs it, and when."""

import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from io import SEEK_END, BytesIO
from typing import IO, Any, Literal

import orjson
from sqlalchemy import Connection, delete, func, insert, select, update

from wordlattice.core.errors import TooLarge, Unavailable
from wordlattice.db.database import Database, clock, insert_rows
from wordlattice.db.job_tables import job_parts, job_workers, jobs

Status = Literal["queued", "running", "done", "failed", "cancelled"]
_PART_BYTES = 8 << 20
_RECEIVING, _RECEIVING_SECONDS = "receiving", 3600
"""The status of a job whose body is being written, and how long its remains stay if that is never finished."""
_UNFINISHED = jobs.c.status.in_(["queued", "running"])
_WAITING = select(func.count(), func.coalesce(func.sum(jobs.c.size), 0)).where(
    jobs.c.status.in_([_RECEIVING, "queued", "running"])
)
_ADMISSION_LOCK = 0x776C2D6A6F6273


@dataclass(frozen=True, slots=True)
class Job:
    """One job as it is stored. Times are seconds since 1970, by the database's clock."""

    id: str
    operation: str
    status: Status
    request: dict[str, Any]
    size: int
    attempts: int
    progress: float
    created_at: float
    started_at: float | None
    finished_at: float | None
    expires_at: float | None
    outcome: dict[str, Any]


class JobStore:
    """The tables of jobs, within limits on how many may wait and on their total size."""

    def __init__(self, database: Database, most_jobs: int, most_bytes: int, keep_seconds: float) -> None:
        self.database = database
        self._most_jobs, self._most_bytes, self._keep_seconds = most_jobs, most_bytes, keep_seconds

    def check_room(self, size: int) -> None:
        """Refuse at once a job of this size that the queue couldn't take."""
        with self.database.reading() as connection:
            self._check_room(connection, size)

    def add(
        self, operation: str, request: Mapping[str, Any], body: IO[bytes], enqueue: Callable[[Connection, str], None]
    ) -> str:
        """Store a job, and return its id.

        A large body takes several transactions, so as not to hold SQLite's lock. The last calls `enqueue`.
        """
        id, size = uuid.uuid4().hex, body.seek(0, SEEK_END)
        parts, stored = _parts(id, body), orjson.dumps(request)
        for at in range(0, size or 1, _PART_BYTES):
            with self.database.writing() as connection:
                if at == 0:
                    if not self.database.is_sqlite:
                        connection.execute(func.pg_advisory_xact_lock(_ADMISSION_LOCK).select())
                    self._check_room(connection, size + len(stored))
                    now = clock(connection)
                    row = {"id": id, "operation": operation, "request": stored, "size": size + len(stored)}
                    state = {"status": _RECEIVING, "attempts": 0, "progress": 0.0, "created_at": now}
                    connection.execute(insert(jobs), row | state | {"expires_at": now + _RECEIVING_SECONDS})
                insert_rows(connection, job_parts, [next(parts)])
                if at + _PART_BYTES >= size:
                    if not _change(connection, jobs.c.id == id, status="queued", expires_at=None):
                        raise Unavailable("the database took too long to store the job; try again")
                    enqueue(connection, id)
        return id

    def get(self, id: str) -> Job | None:
        """Find a job; None if there is none, or it has expired."""
        with self.database.reading() as connection:
            row = connection.execute(select(jobs).where(jobs.c.id == id, jobs.c.status != _RECEIVING)).first()
            if row is None or (row.expires_at and row.expires_at <= clock(connection)):
                return None
        parsed = {"request": orjson.loads(row.request), "outcome": orjson.loads(row.outcome or b"{}")}
        return Job(**row._asdict() | parsed)

    def read(self, id: str, into: IO[bytes]) -> None:
        """Copy a job's input into a file, or once it has ended, its result."""
        mine = select(job_parts.c.content).where(job_parts.c.job == id)
        with self.database.reading() as connection:
            for number in range(connection.scalar(mine.with_only_columns(func.count())) or 0):
                into.write(connection.execute(mine.where(job_parts.c.number == number)).scalar_one())

    def start(self, id: str) -> bool:
        """Count an attempt. False if the job has ended."""
        with self.database.writing() as connection:
            values = {"attempts": jobs.c.attempts + 1, "progress": 0.0, "started_at": clock(connection)}
            return _change(connection, (jobs.c.id == id) & _UNFINISHED, status="running", **values)

    def release(self, ids: Collection[str]) -> None:
        """Take back attempts that were stopped through no fault of the jobs."""
        with self.database.writing() as connection:
            running = jobs.c.id.in_(ids) & (jobs.c.status == "running")
            _change(connection, running, status="queued", attempts=jobs.c.attempts - 1, progress=0.0, started_at=None)

    def report(self, progress: Mapping[str, float]) -> set[str]:
        """Store the progress of running jobs, and return those that have ended meanwhile."""
        with self.database.writing() as connection:
            return {
                id
                for id, share in sorted(progress.items())
                if not _change(connection, (jobs.c.id == id) & _UNFINISHED, progress=share)
            }

    def end(self, id: str, status: Status, outcome: Mapping[str, Any] | None = None, result: bytes = b"") -> bool:
        """End a job, and put its result in the place of its input.

        Only the first call for a job has any effect, and returns True.
        """
        with self.database.writing() as connection:
            now, progress = clock(connection), 1.0 if status == "done" else jobs.c.progress
            times = {"finished_at": now, "expires_at": now + self._keep_seconds}
            state = {"status": status, "progress": progress, "request": b"{}", "outcome": orjson.dumps(outcome or {})}
            if not _change(connection, (jobs.c.id == id) & _UNFINISHED, **times, **state):
                return False
            connection.execute(delete(job_parts).where(job_parts.c.job == id))
            insert_rows(connection, job_parts, list(_parts(id, BytesIO(result))) if result else [])
        return True

    def waiting(self) -> int:
        """Count the jobs that haven't ended."""
        with self.database.reading() as connection:
            return connection.execute(_WAITING).one()[0]

    def expired(self, limit: int) -> list[str]:
        """List some of the jobs whose time is up."""
        with self.database.reading() as connection:
            return list(
                connection.scalars(select(jobs.c.id).where(jobs.c.expires_at <= clock(connection)).limit(limit))
            )

    def remove(self, ids: Collection[str]) -> None:
        """Delete jobs with their results."""
        with self.database.writing() as connection:
            connection.execute(delete(jobs).where(jobs.c.id.in_(ids)))
            connection.execute(delete(job_parts).where(job_parts.c.job.in_(ids)))

    def renew_lease(self, worker: str, seconds: float) -> None:
        """Count a worker as alive for so long from now."""
        with self.database.writing() as connection:
            now = clock(connection)
            connection.execute(delete(job_workers).where(job_workers.c.id == worker))
            connection.execute(insert(job_workers), {"id": worker, "alive_until": now + seconds})

    def live_workers(self) -> set[str]:
        """List the workers whose leases hold, and forget the others."""
        with self.database.writing() as connection:
            connection.execute(delete(job_workers).where(job_workers.c.alive_until <= clock(connection)))
            return set(connection.scalars(select(job_workers.c.id)))

    def _check_room(self, connection: Connection, size: int) -> None:
        if size > self._most_bytes:
            raise TooLarge(f"a job's body is limited to {self._most_bytes} bytes; compress it, or send it as no job")
        count, total = connection.execute(_WAITING).one()
        if count >= self._most_jobs or total + size > self._most_bytes:
            raise Unavailable(f"the job queue is full, with {count} jobs of {total} bytes in all; try again later")


def _change(connection: Connection, which: Any, **values: Any) -> bool:
    return connection.execute(update(jobs).where(which).values(**values)).rowcount > 0


def _parts(id: str, body: IO[bytes]) -> Iterator[tuple[str, int, bytes]]:
    size = body.seek(0, SEEK_END)
    body.seek(0)
    for number in range(max(-(-size // _PART_BYTES), 1)):
        yield id, number, body.read(_PART_BYTES)
