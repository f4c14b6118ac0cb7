"""Deletes the files of stores that no thread of the instance has held for a while."""

import logging
import shutil
import time
from pathlib import Path

from headrace._state.locks import DirectoryLock

_LOOKS_PER_DELAY = 10

log = logging.getLogger(__name__)


class Cleaner:
    """The delay lets a task that comes back soon read only its changelog's tail."""

    def __init__(self, root: Path, delay_s: float) -> None:
        self._root = root
        self._delay_s = delay_s
        self._unused_since: dict[Path, float] = {}
        self._due = 0.0

    def clean(self) -> None:
        """Call only while every thread is running, or the files of one that is starting look unused."""
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + max(0.5, self._delay_s / _LOOKS_PER_DELAY)
        earlier, self._unused_since = self._unused_since, {}
        # Only what has a lock beside it is ours.
        for directory in (lock.with_suffix("") for lock in self._root.glob("*/*.lock")):
            if not directory.is_dir():
                continue
            try:
                lock = DirectoryLock(directory)
            except OSError:
                continue
            if now - self._unused_since.setdefault(directory, earlier.get(directory, now)) >= self._delay_s:
                log.info("Deleting %s, which no task here uses any more", directory)
                shutil.rmtree(directory, ignore_errors=True)
            lock.release()
