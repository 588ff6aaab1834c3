"""The database's time."""

import time

from sqlalchemy import Connection, Double, cast, func, select


def clock(connection: Connection) -> float:
    """Seconds since 1970, by the one clock that all machines share."""
    if connection.dialect.name == "sqlite":
        return round(time.time(), 3)
    return round(
        connection.execute(select(cast(func.extract("epoch", func.clock_timestamp()), Double))).scalar_one(), 3
    )
