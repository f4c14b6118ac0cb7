"""Keeps two processes out of one directory."""

import fcntl
from pathlib import Path


class DirectoryLock:
    """Held until released or until the process dies. Raises BlockingIOError if another holds it."""

    def __init__(self, directory: Path) -> None:
        directory.parent.mkdir(parents=True, exist_ok=True)
        # Beside the directory, so that the directory can be deleted while the lock is held.
        self._file = directory.with_name(f"{directory.name}.lock").open("w")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self._file.close()
            raise

    def release(self) -> None:
        self._file.close()
