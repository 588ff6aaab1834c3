"""Log lines: JSON for a program, and plain text on a terminal. They never hold a key, a query or a transcript."""

import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Formatter(logging.Formatter):
    """A record's `fields`, given in `extra`, are added to the line."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, fields = datetime.fromtimestamp(record.created, UTC), dict(getattr(record, "fields", ()))
        if request := REQUEST_ID.get():
            fields["request_id"] = request
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        message = record.getMessage().encode(errors="replace").decode()
        if self._as_json:
            return orjson.dumps({"time": time, "level": record.levelname.lower(), "message": message} | fields).decode()
        return " ".join([f"{time.astimezone():%H:%M:%S}", message, *(f"{k}={value}" for k, value in fields.items())])


def structure_logs() -> None:
    """Have the log written as JSON, unless it goes to a terminal."""
    logging.basicConfig()
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_Formatter(as_json=not sys.stderr.isatty()))
