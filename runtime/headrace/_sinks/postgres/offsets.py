"""The table that says how far a database has each sink's records. A stored format: see docs/formats.md."""

import time
import zlib
from typing import Any

import psycopg

from headrace._api.sinks import SinkBatch
from headrace._errors import ServiceUnavailable

_LOCK_CLASS = 0x48525345
_PATIENCE_S, _LOOK_EVERY_S = 5, 0.05
_END_HOLDER = """
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_database d ON d.oid = database
WHERE locktype = 'advisory' AND granted AND classid = $1::int4::oid AND objid = $2::int4::oid AND objsubid = 2
    AND datname = current_database() AND pid <> pg_backend_pid()
"""


class Offsets:
    def __init__(self, connection: psycopg.Connection[Any], schema: str, target: str) -> None:
        self._connection = connection
        self._table = f"{schema}.headrace_offsets"
        self._target = target
        # Even IF NOT EXISTS needs the right to create tables, and fails if it meets its like.
        if self._one("SELECT to_regclass($1)", self._table) is None:
            with connection.transaction():
                self._one("SELECT pg_advisory_xact_lock($1, 0)", _LOCK_CLASS)
                connection.execute(
                    f"CREATE TABLE IF NOT EXISTS {self._table} "
                    "(source text, target text, next_offset bigint NOT NULL, PRIMARY KEY (source, target))"
                )

    def advance(self, batch: SinkBatch) -> int:
        """Within the batch's transaction. Returns the first offset that the table does not have yet."""
        self._lock(zlib.crc32(batch.source.encode()) >> 1)
        row = "source = $1 AND target = $2"
        stored = self._one(f"SELECT next_offset FROM {self._table} WHERE {row}", batch.source, self._target)
        if stored is not None and stored < batch.start:
            raise ServiceUnavailable(
                f"{self._target} has the records up to offset {stored}, and was given those up to "
                f"{batch.start}. If the database has gone back to an earlier state, `headrace reset` writes "
                "everything again. To go on without them: "
                f"DELETE FROM {self._table} WHERE source = '{batch.source}'",
                "SinkBehind",
            )
        self._connection.execute(
            f"INSERT INTO {self._table} VALUES ($1, $2, $3) "
            "ON CONFLICT (source, target) DO UPDATE SET next_offset = excluded.next_offset",
            [batch.source, self._target, max(stored or 0, batch.end)],
        )
        return int(stored or 0)

    def _lock(self, number: int) -> None:
        """A former owner that is frozen in its transaction would hold its rows for ever, so end it."""
        end_at = time.monotonic() + _PATIENCE_S
        while not self._one("SELECT pg_try_advisory_xact_lock($1, $2)", _LOCK_CLASS, number):
            if time.monotonic() > end_at:
                self._connection.execute(_END_HOLDER, [_LOCK_CLASS, number])
            time.sleep(_LOOK_EVERY_S)

    def _one(self, query: str, *parameters: Any) -> Any:
        return next(iter(self._connection.execute(query, parameters).fetchone() or ()), None)
