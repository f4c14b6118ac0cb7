"""Deletes the rows of groups that have gone, a page at a time."""

from collections import deque
from collections.abc import Callable

from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._state.store import Store
from headrace._state.timeline import PAGE
from headrace._verbs.kit.context import Context

GONE = AFTER_ALL_KEYS + b"gone"


class Sweeper:
    """A range that one page did not empty has a row, [low, high], so that it is finished after a restart."""

    def __init__(self, store: Store, context: Context, delete: Callable[[bytes], None]) -> None:
        self._store = store
        self._context = context
        self._delete = delete
        # Some may have been finished since, or taken back with a skipped record.
        self._jobs = deque(job for job, _ in store.scan(GONE, GONE + AFTER_ALL_KEYS))

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def is_sweeping(self, group: bytes) -> bool:
        return self.is_busy and self._store.get(GONE + group) is not None

    def sweep(self, group: bytes, low: bytes, high: bytes) -> None:
        if (rest := self._delete_page(low, high)) is not None:
            self._store.put(GONE + group, rest)
            self._jobs.append(GONE + group)
            self._context.unfinished = True

    def work(self) -> bool:
        if not self._jobs:
            return False
        if (rest := self._store.get(self._jobs[0])) is not None:
            rest = self._delete_page(*rest)
            self._store.put(self._jobs[0], rest)
        if rest is None:
            self._jobs.popleft()
        return True

    def _delete_page(self, low: bytes, high: bytes) -> list[bytes] | None:
        """Gives the range that is left, if it has rows."""
        if not (keys := self._store.keys(low, high, PAGE)):
            return None
        for key in keys:
            self._delete(key)
        low = keys[-1] + b"\x00"
        return [low, high] if self._store.keys(low, high, 1) else None
