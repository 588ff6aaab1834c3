"""The ended jobs of which the webhook has yet to be told. A job gets here in the transaction that ends it."""

from dataclasses import dataclass

from wordlattice.db.database import Database, clock
from wordlattice.db.job_tables import jobs
from wordlattice.jobs.store import JOB_STATES, WEBHOOK_SECONDS, Job, change

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1, 3600


@dataclass(frozen=True, slots=True)
class Outbox:
    """Hands each ended job to one sender at a time, until a sending succeeds."""

    database: Database

    def take(self, limit: int, seconds: float) -> list[Job]:
        """Take jobs that are due. If `settle` isn't called for one within so many seconds, it is due again."""
        with self.database.reading() as connection:
            due = jobs.c.webhook_due_at <= clock(connection)
            rows = connection.execute(JOB_STATES.where(due).order_by(jobs.c.webhook_due_at).limit(limit)).all()
        if not rows:
            return []
        with self.database.writing() as connection:
            until = clock(connection) + seconds
            return [
                Job.of(row)
                for row in sorted(rows, key=lambda row: row.id)  # one order of locks for all senders
                if change(connection, (jobs.c.id == row.id) & due, webhook_due_at=until)
            ]

    def settle(self, job: Job, delivered: bool) -> bool:
        """Record a sending, and return whether there will be another. The pause doubles with each failure."""
        earlier = job.webhook_attempts or 0
        with self.database.writing() as connection:
            due = clock(connection) + min(_FIRST_PAUSE_SECONDS << earlier, _LONGEST_PAUSE_SECONDS)
            again = not delivered and due < (job.finished_at or 0) + WEBHOOK_SECONDS
            change(connection, jobs.c.id == job.id, webhook_attempts=earlier + 1, webhook_due_at=due if again else None)
        return again
