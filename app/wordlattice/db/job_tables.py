"""The tables of jobs."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, Table, Text

from wordlattice.db.tables import schema

jobs = Table(
    "jobs",
    schema,
    Column("id", Text, primary_key=True),
    Column("operation", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("request", LargeBinary, nullable=False),  # JSON: all but the input; see `service/jobs/stored.py`
    Column("size", BigInteger, nullable=False),  # of the request and the input
    Column("attempts", Integer, nullable=False),
    Column("progress", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("expires_at", Double),
    Column("outcome", LargeBinary),  # JSON: the result's media type and warnings, or the error
    Column("model", Text),  # the name of the model that it needs, if any
    Column("model_digest", Text),  # tells models of one name apart
    Column("target", Text),  # JSON: the parameters in its route's path, if there are any
    Column("owner", Text),  # a digest of the key that submitted it, if that is read-only
    Column("worker", Text),  # that runs it
    Column("webhook_attempts", Integer),  # null if no webhook is to be told of its end
    Column("webhook_due_at", Double),  # from its end, until the webhook has been told
    Index("jobs_by_expiry", "expires_at"),
    Index("jobs_by_arrival", "created_at", "id"),
    Index("jobs_in_line", "status", "created_at", "id"),
    Index("jobs_by_target", "target", "status"),
    Index("jobs_by_owner", "owner", "created_at", "id"),
    Index("jobs_by_webhook", "webhook_due_at"),
    Index("jobs_by_status", "status", "size"),
)
job_parts = Table(  # a job's input, and once it has ended, its result
    "job_parts",
    schema,
    Column("job", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
job_workers = Table(
    "job_workers",
    schema,
    Column("id", Text, primary_key=True),
    Column("alive_until", Double, nullable=False),
    Column("model_digests", Text),  # of the models that it has, with spaces between
)
