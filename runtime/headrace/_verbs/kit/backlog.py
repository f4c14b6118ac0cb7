"""Jobs that a step has put off, in its store, so that they are committed with the record that caused them."""

from collections.abc import Callable
from typing import Any

from headrace._serdes.records import Origin, RawRecord
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_number, encode_number
from headrace._state.store import Store
from headrace._verbs.kit.context import Context

JOBS = AFTER_ALL_KEYS + b"job"
_PROGRESS = AFTER_ALL_KEYS + b"progress"


class Backlog:
    """First in, first out. A job is any plain data."""

    def __init__(self, store: Store, put: Callable[[bytes, Any], None], context: Context) -> None:
        self._store = store
        self._context = context
        self._records: dict[int, RawRecord | Origin | None] = {}
        self._put = put
        rows = (JOBS, JOBS + AFTER_ALL_KEYS)
        first, last = next(store.scan(*rows), None), next(store.scan(*rows, reverse=True), None)
        self._start = decode_number(first[0], len(JOBS)) if first else 0
        self._end = decode_number(last[0], len(JOBS)) + 1 if last else 0

    def __bool__(self) -> bool:
        return self._start < self._end

    def add(self, job: Any, progress: Any = None) -> None:
        """Only a job that has none before it can have been begun."""
        row_key = JOBS + encode_number(self._end)
        # Known to be new, a job that is done before the commit is never logged.
        self._store.get(row_key, may_be_on_disk=False)
        self._put(row_key, job)
        if progress is not None:
            self.progress = progress
        if self._store.journal is not None:
            self._store.journal.append((setattr, (self, "_end", self._end)))
        self._records[self._end] = self._context.record
        self._end += 1
        self._context.unfinished = True

    @property
    def first(self) -> Any:
        return self._store.get(JOBS + encode_number(self._start))

    @property
    def progress(self) -> Any:
        """How far the first job has got. None if it has not been begun."""
        return self._store.get(_PROGRESS)

    @progress.setter
    def progress(self, progress: Any) -> None:
        if progress != self.progress:
            self._store.put(_PROGRESS, progress)

    def guarded(self, work: Callable[..., object], *arguments: Any) -> None:
        """Do a piece of the first job. A failure names its record, or after a restart the first argument."""
        self._context.guarded_rest(self._records.get(self._start), work, *arguments)

    def finish_first(self) -> None:
        self._store.put(JOBS + encode_number(self._start), None)
        self.progress = None
        self._records.pop(self._start, None)
        self._start += 1
