"""The connection to SQLite or PostgreSQL, and the little in which they differ."""

import logging
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import (
    URL,
    Connection,
    Double,
    Table,
    cast,
    create_engine,
    event,
    exc,
    func,
    inspect,
    make_url,
    select,
)

from wordlattice.core.errors import InvalidInput, Unavailable
from wordlattice.db.tables import REVISION

log = logging.getLogger(__name__)
FILE_NAME = "indexes.sqlite"
_WAIT_SECONDS, _CHECKPOINT_WAIT_MS = 60, 2000
_SQLITE_SETTINGS = (
    "synchronous = FULL",  # a commit is on disk when it returns
    "fullfsync = ON",
    "mmap_size = 2147418112",
    "cache_size = -32768",
    "wal_autocheckpoint = 8192",
    "journal_size_limit = 67108864",
)
_POSTGRES_SETTINGS = {  # without these, a machine that vanishes is waited for until the system gives up, after hours
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_IDLE_SECONDS = 60
"""PostgreSQL ends a transaction whose client is silent for so long, and so frees the locks of a lost machine."""
_MIGRATING = threading.Lock()  # Alembic keeps its context in a module
_MIGRATION_LOCK = 0x776F72646C617474


class DatabaseFailed(Unavailable):
    """The database couldn't do the work, which may succeed later."""


class Database:
    """A pool of connections to SQLite or PostgreSQL, with its tables up to date."""

    def __init__(self, location: str | Path) -> None:
        """Open a PostgreSQL URL, or the SQLite file in a folder, and bring its tables up to date."""
        url = URL.create("sqlite", database=str(location / FILE_NAME)) if isinstance(location, Path) else _url(location)
        self.url, self.is_sqlite, self._thread = url, url.get_backend_name() == "sqlite", threading.local()
        self._engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",  # transactions are begun by hand, each with the lock that it needs
            pool_size=8,
            max_overflow=24,
            pool_timeout=_WAIT_SECONDS,
            pool_use_lifo=True,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
            connect_args={"timeout": _WAIT_SECONDS} if self.is_sqlite else {"client_encoding": "utf8"},
        )
        self._driver_error: type[Exception] = self._engine.dialect.loaded_dbapi.DatabaseError  # from `rows_by_id`
        # Threads queue here, since SQLite would have them poll.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            event.listen(self._engine, "connect", _configure_sqlite)
        try:
            self._migrate()
        except Unavailable as error:
            cause = str(getattr(error.__cause__, "orig", error)).strip().splitlines()[0]
            raise Unavailable(
                f"the database {url.render_as_string().partition('?')[0]} can't be opened: {cause}"
            ) from None

    def close(self) -> None:
        """Close every connection, after moving SQLite's write-ahead log into its file unless others are reading it."""
        if self.is_sqlite:
            with suppress(exc.DatabaseError), self._engine.connect() as connection:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        self._engine.dispose()

    def reading(self) -> AbstractContextManager[Connection]:
        """Begin a transaction that reads one snapshot, whatever is written meanwhile."""
        return self._transaction("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def writing(self) -> AbstractContextManager[Connection]:
        """Begin a transaction that writes.

        All or nothing, and on disk when the block has ended (or the `together` around it).
        """
        joined = getattr(self._thread, "joined", None)
        return nullcontext(joined()) if joined else self._writing()

    @contextmanager
    def together(self) -> Iterator[None]:
        """All that this thread writes inside the block is one transaction, which begins at the first write."""
        with ExitStack() as stack:
            self._thread.joined = cache(lambda: stack.enter_context(self._writing()))
            try:
                yield
            finally:
                self._thread.joined = None

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        watched = f"SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s'"
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else f"BEGIN ISOLATION LEVEL READ COMMITTED; {watched}"
        with self._turn, self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        """A connection that goes back to the pool is rolled back."""
        try:
            with self._engine.connect() as connection:
                connection.exec_driver_sql(begin)
                yield connection
                connection.exec_driver_sql("COMMIT")
        except (exc.DatabaseError, exc.InterfaceError, exc.TimeoutError, self._driver_error) as error:
            if isinstance(error, exc.IntegrityError | exc.DataError):
                raise
            log.debug("the database failed", exc_info=True)
            cause = getattr(error, "orig", error)
            reason = getattr(cause, "sqlite_errorname", type(cause).__name__)
            if reason in ("SQLITE_FULL", "DiskFull") or (reason.startswith("SQLITE_IOERR") and self._has_no_room()):
                raise DatabaseFailed("the database's disk is full; free some space and try again") from error
            raise DatabaseFailed(f"the database failed ({reason}); it may be unreachable or busy") from error

    def _has_no_room(self) -> bool:
        """SQLite reports a full disk as a plain I/O error when it can't grow its shared memory file, or sync."""
        try:
            return shutil.disk_usage(Path(str(self.url.database)).parent).free < 1 << 20
        except OSError:
            return False

    def _migrate(self) -> None:
        with self.reading() as connection:
            if _revision(connection) == REVISION:
                return
        from alembic import command, config, util  # slow to import, and seldom needed

        if self.is_sqlite:
            self._use_log()
        with _MIGRATING, self._writing() as connection:
            take_lock(connection, _MIGRATION_LOCK)  # replicas start together
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "wordlattice.db:migrations")
            try:
                command.upgrade(settings, REVISION)
            except util.CommandError:
                raise Unavailable(f"a later wordlattice wrote it (format {_revision(connection)}); upgrade") from None

    def _use_log(self) -> None:
        """This needs the file to itself, and SQLite doesn't wait for that as it does for other locks."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                with self._transaction("PRAGMA journal_mode = WAL") as connection:
                    connection.exec_driver_sql("BEGIN")
                return
            except DatabaseFailed as error:
                if "SQLITE_BUSY" not in str(error) or time.monotonic() > deadline:
                    raise
            time.sleep(0.01)


def insert_rows(connection: Connection, table: Table, rows: Sequence[Sequence[Any]], adding: str | None = None) -> None:
    """Insert many rows at once.

    Values for every column, straight to the driver. A row whose key is there already is passed over, or its value in
    the column `adding` is added to the one there.
    """
    if rows:
        values, conflict = ", ".join([_mark(connection)] * len(table.columns)), "DO NOTHING"
        if adding:
            key = ", ".join(column.name for column in table.primary_key)
            conflict = f"({key}) DO UPDATE SET {adding} = {table.name}.{adding} + excluded.{adding}"
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({values}) ON CONFLICT {conflict}", list(rows))


def rows_by_id(connection: Connection, table: Table, columns: str, ids: Sequence[int]) -> list[Any]:
    """Read rows by their `id`, in its order, straight from the driver. PostgreSQL then sends blobs as they are."""
    if not ids:
        return []
    driver: Any = connection.connection.driver_connection
    start = f"SELECT id, {columns} FROM {table.name} WHERE id"
    if connection.dialect.name == "sqlite":
        rows = driver.execute(f"{start} IN (SELECT value FROM json_each(?))", [orjson.dumps(ids).decode()])
    else:
        rows = driver.execute(f"{start} = ANY (%s::bigint[])", [_array(ids)], binary=True)
    return sorted(rows.fetchall(), key=itemgetter(0))


def _array(values: Sequence[int]) -> str:
    return f"{{{orjson.dumps(values).decode()[1:-1]}}}"


def delete_rows(connection: Connection, table: Table, keys: Sequence[Sequence[Any]]) -> None:
    """Delete many rows at once, by their primary keys."""
    if keys:
        same = " AND ".join(f'"{column.name}" = {_mark(connection)}' for column in table.primary_key)
        connection.exec_driver_sql(f"DELETE FROM {table.name} WHERE {same}", list(keys))


def rows_among(connection: Connection, statement: str, index: int, values: Sequence[int] | Sequence[str]) -> list[Any]:
    """Run SQL in which `$index` is an index's id, and `$among` after it tests for one of any number of values."""
    if not values:
        return []
    if connection.dialect.name == "sqlite":
        among, listed = "IN (SELECT value FROM json_each(?))", orjson.dumps(values).decode()
    elif isinstance(values[0], int):
        among, listed = "= ANY (%s::bigint[])", _array(values)  # type: ignore[arg-type]
    else:
        among, listed = "= ANY (%s::text[])", list(values)  # type: ignore[assignment]
    statement = statement.replace("$index", str(index)).replace("$among", among)
    return list(connection.exec_driver_sql(statement, (listed,) * statement.count(among)).all())


def take_lock(connection: Connection, key: int) -> None:
    """Wait for a lock that has any number as its name, and hold it until a writing transaction ends."""
    if connection.dialect.name != "sqlite":  # where the transaction has the whole database
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(%s)", (key,))


def _mark(connection: Connection) -> str:
    return "?" if connection.dialect.name == "sqlite" else "%s"


def _url(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InvalidInput("the database URL must look like postgresql://user:password@host/name")
    return url.set(drivername="postgresql+psycopg", query=_POSTGRES_SETTINGS | dict(url.query))


def _configure_sqlite(connection: Any, _: object) -> None:
    for setting in _SQLITE_SETTINGS:
        connection.execute(f"PRAGMA {setting}")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def clock(connection: Connection) -> float:
    """Seconds since 1970, by the one clock that all machines share."""
    if connection.dialect.name == "sqlite":
        return round(time.time(), 3)
    return round(
        connection.execute(select(cast(func.extract("epoch", func.clock_timestamp()), Double))).scalar_one(), 3
    )
