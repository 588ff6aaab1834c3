"""Runs the migrations inside the transaction that `Database` has opened."""

from alembic import context

context.configure(context.config.attributes["connection"])
context.run_migrations()
