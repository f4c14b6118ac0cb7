"""Logs go to standard error: JSON in pods, and plain lines in a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

command_log = logging.getLogger("headrace.command")
"""For what a command says to the person who typed it. As text, its lines have no time."""


class _JsonFormatter(logging.Formatter):
    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__()
        self._fields = fields

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **self._fields,
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        if record.name != command_log.name:
            return printable(super().formatMessage(record))
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return printable(level + record.message)

    def formatException(self, ei: Any) -> str:
        # An exception may quote a record, and indented text cannot pass for a log line.
        return "\n".join(f"    {printable(line)}" for line in super().formatException(ei).split("\n"))


class _StandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
        except Exception:
            self.handleError(record)


def printable(text: str) -> str:
    """Escape control characters, so that text from a record cannot forge a line or drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def configure_logging(log_format: str, thread: int | None = None) -> None:
    handler = _StandardError()
    if log_format == "json":
        handler.setFormatter(_JsonFormatter({} if thread is None else {"thread": thread}))
    else:
        who = "" if thread is None else f"thread {thread}: "
        handler.setFormatter(_TextFormatter(f"%(asctime)s %(levelname)s {who}%(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)


def log_crashes() -> None:
    """Write an uncaught exception as a log entry too, so that a pod's log stays JSON to its end."""
    sys.excepthook = lambda *crash: logging.getLogger("headrace").critical("Crashed", exc_info=crash)
