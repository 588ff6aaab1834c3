"""Jobs."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision, down_revision = "2", "1"


def upgrade() -> None:
    """Create the tables of jobs."""
    needed = {"operation": Text, "status": Text, "request": LargeBinary, "size": BigInteger, "attempts": Integer}
    needed |= {"progress": Double, "created_at": Double}
    optional = {"started_at": Double, "finished_at": Double, "expires_at": Double, "outcome": LargeBinary}
    op.create_table(
        "jobs",
        Column("id", Text, primary_key=True),
        *(Column(name, kind, nullable=name in optional) for name, kind in (needed | optional).items()),
    )
    op.create_index("jobs_by_expiry", "jobs", ["expires_at"])
    op.create_index("jobs_by_status", "jobs", ["status", "size"])
    op.create_table(
        "job_parts",
        Column("job", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table("job_workers", Column("id", Text, primary_key=True), Column("alive_until", Double, nullable=False))
