"""What is stored of each job: its request, its state and its result. `queue.py` decides who runs it, and when."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from io import SEEK_END, BytesIO
from typing import IO, Any, Literal

import orjson
from sqlalchemy import ColumnElement, Connection, Row, case, delete, func, insert, select, tuple_, update

from wordlattice.core.errors import TooLarge, Unavailable
from wordlattice.db.database import Database, clock, insert_rows
from wordlattice.db.job_tables import job_parts, jobs

Status = Literal["queued", "running", "done", "failed", "cancelled"]
UNFINISHED = jobs.c.status.in_(["queued", "running"])
WEBHOOK_SECONDS = 3 * 86_400
"""How long after a job's end its webhook is still tried."""
_PART_BYTES, _REMOVED_AT_ONCE = 8 << 20, 200
_RECEIVING, _RECEIVING_SECONDS = "receiving", 3600
"""The status of a job whose body is being written, and how long its remains stay if that is never finished."""
_WAITING = select(func.count(), func.coalesce(func.sum(jobs.c.size), 0)).where(
    jobs.c.status.in_([_RECEIVING, "queued", "running"])
)
_ADMISSION_LOCK = 0x776C2D6A6F6273


@dataclass(frozen=True, slots=True)
class Submission:
    """A job that is about to be stored. The columns of `db/job_tables.py` say what its fields are."""

    operation: str
    request: Mapping[str, Any]
    body: IO[bytes]
    model: str | None = None
    model_digest: str | None = None
    target: Mapping[str, str] = field(default_factory=dict)
    owner: str | None = None


@dataclass(frozen=True, slots=True)
class Job:
    """The state of one job. Times are seconds since 1970, by the database's clock."""

    id: str
    operation: str
    status: Status
    model: str | None
    target: dict[str, str]
    owner: str | None
    attempts: int
    progress: float
    created_at: float
    started_at: float | None
    finished_at: float | None
    expires_at: float | None
    outcome: dict[str, Any]
    webhook_attempts: int | None

    @staticmethod
    def of(row: Row[Any]) -> "Job":
        """Make a job of a row of `JOB_STATES`."""
        return Job(**row._asdict() | {name: orjson.loads(getattr(row, name) or "{}") for name in ("target", "outcome")})


JOB_STATES = select(*(jobs.c[each.name] for each in fields(Job))).where(jobs.c.status != _RECEIVING)


@dataclass(frozen=True, slots=True)
class JobStore:
    """The tables of jobs, within limits on how many may wait and on their total size."""

    database: Database
    most_jobs: int
    most_bytes: int
    keep_seconds: float
    has_webhook: bool = False  # which is then to be told of the jobs that this store adds or ends

    def check_room(self, size: int) -> None:
        """Refuse at once a job of this size that the queue couldn't take."""
        with self.database.reading() as connection:
            self._check_room(connection, size)

    def add(self, new: Submission) -> Job:
        """Store a job at the end of the queue.

        A large body takes several transactions, so as not to hold SQLite's lock.
        """
        id, size, request = uuid.uuid4().hex, new.body.seek(0, SEEK_END), orjson.dumps(new.request)
        row = {
            "id": id,
            "operation": new.operation,
            "status": _RECEIVING,
            "request": request,
            "size": size + len(request),
            "attempts": 0,
            "progress": 0.0,
            "model": new.model,
            "model_digest": new.model_digest,
            "target": _encoded(new.target),
            "owner": new.owner,
            "webhook_attempts": 0 if self.has_webhook else None,
        }
        for number, part in enumerate(_parts(id, new.body)):
            with self.database.writing() as connection:
                if number == 0:
                    if not self.database.is_sqlite:
                        connection.execute(func.pg_advisory_xact_lock(_ADMISSION_LOCK).select())
                    self._check_room(connection, size + len(request))
                    now = clock(connection)
                    connection.execute(insert(jobs), row | {"created_at": now, "expires_at": now + _RECEIVING_SECONDS})
                insert_rows(connection, job_parts, [part])
                if (number + 1) * _PART_BYTES >= size:
                    if not change(connection, jobs.c.id == id, status="queued", expires_at=None):
                        raise Unavailable("the database took too long to store the job; try again")
                    job = Job.of(connection.execute(JOB_STATES.where(jobs.c.id == id)).one())
        return job

    def get(self, id: str) -> Job | None:
        """Find a job; None if there is none, or it has expired."""
        return next(iter(self._select(1, jobs.c.id == id)), None)

    def newest(
        self, limit: int, statuses: list[Status], owner: str | None, before: tuple[float, str] | None
    ) -> list[Job]:
        """List jobs, the newest first: of any of the statuses, of the owner, and before a time and id, where given."""
        conditions: list[ColumnElement[bool]] = []
        if statuses:
            conditions.append(jobs.c.status.in_(statuses))
        if owner:
            conditions.append(jobs.c.owner == owner)
        if before:
            conditions.append(tuple_(jobs.c.created_at, jobs.c.id) < before)
        return self._select(limit, *conditions)

    def has_waiting(self, operation: str, target: Mapping[str, str]) -> bool:
        """Whether a job of the operation on this target, such as a put of one recording, is queued or running."""
        return bool(self._select(1, jobs.c.target == _encoded(target), UNFINISHED, jobs.c.operation == operation))

    def read(self, id: str, into: IO[bytes]) -> dict[str, Any]:
        """Copy a job's input into a file, and return its request. Once it has ended, copy its result."""
        mine = select(job_parts.c.content).where(job_parts.c.job == id)
        with self.database.reading() as connection:
            for number in range(connection.scalar(mine.with_only_columns(func.count())) or 0):
                into.write(connection.execute(mine.where(job_parts.c.number == number)).scalar_one())
            return orjson.loads(connection.scalar(select(jobs.c.request).where(jobs.c.id == id)) or "{}")

    def end(self, id: str, status: Status, outcome: Mapping[str, Any] | None = None, result: bytes = b"") -> bool:
        """End a job, and put its result in the place of its input.

        Only the first call for a job has any effect, and returns True.
        """
        with self.database.writing() as connection:
            now = clock(connection)
            if not change(
                connection,
                (jobs.c.id == id) & UNFINISHED,
                status=status,
                progress=1.0 if status == "done" else jobs.c.progress,
                request=b"{}",
                outcome=orjson.dumps(outcome or {}),
                finished_at=now,
                expires_at=now + self.keep_seconds,
                webhook_due_at=now if self.has_webhook else case((jobs.c.webhook_attempts.is_not(None), now)),
            ):
                return False
            connection.execute(delete(job_parts).where(job_parts.c.job == id))
            insert_rows(connection, job_parts, list(_parts(id, BytesIO(result))) if result else [])
        return True

    def waiting(self) -> int:
        """Count the jobs that haven't ended."""
        with self.database.reading() as connection:
            return connection.execute(_WAITING).one()[0]

    def remove_expired(self) -> None:
        """Delete the jobs whose time is up, with their results. One whose webhook is still being tried stays."""
        while True:
            with self.database.reading() as connection:
                now = clock(connection)
                told = jobs.c.webhook_due_at.is_(None) | (jobs.c.finished_at < now - WEBHOOK_SECONDS)
                expired = select(jobs.c.id).where(jobs.c.expires_at <= now, told)
                if not (ids := list(connection.scalars(expired.limit(_REMOVED_AT_ONCE)))):
                    return
            with self.database.writing() as connection:
                connection.execute(delete(jobs).where(jobs.c.id.in_(ids)))
                connection.execute(delete(job_parts).where(job_parts.c.job.in_(ids)))

    def _select(self, limit: int, *conditions: ColumnElement[bool]) -> list[Job]:
        with self.database.reading() as connection:
            kept = jobs.c.expires_at.is_(None) | (jobs.c.expires_at > clock(connection))
            query = JOB_STATES.where(kept, *conditions).order_by(jobs.c.created_at.desc(), jobs.c.id.desc())
            return [Job.of(row) for row in connection.execute(query.limit(limit))]

    def _check_room(self, connection: Connection, size: int) -> None:
        if size > self.most_bytes:
            raise TooLarge(f"a job's body is limited to {self.most_bytes} bytes; compress it, or send it as no job")
        count, total = connection.execute(_WAITING).one()
        if count >= self.most_jobs or total + size > self.most_bytes:
            raise Unavailable(f"the job queue is full, with {count} jobs of {total} bytes in all; try again later")


def change(connection: Connection, which: ColumnElement[bool], **values: Any) -> int:
    """Update some jobs, and return how many."""
    return connection.execute(update(jobs).where(which).values(**values)).rowcount


def _encoded(target: Mapping[str, str]) -> str | None:
    return orjson.dumps(dict(target), option=orjson.OPT_SORT_KEYS).decode() if target else None


def _parts(id: str, body: IO[bytes]) -> Iterator[tuple[str, int, bytes]]:
    size = body.seek(0, SEEK_END)
    body.seek(0)
    for number in range(max(-(-size // _PART_BYTES), 1)):
        yield id, number, body.read(_PART_BYTES)
