"""The directory of installed tools, shared by every checkout and by concurrent test runs."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path


def cache_directory() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = Path(os.environ.get("HEADRACE_CACHE") or user_cache / "headrace").resolve()
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def fingerprint(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    with (cache_directory() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, inputs: Iterable[str], install: Callable[[Path], None]) -> Path:
    """Return a directory filled by `install`, which runs again only when `inputs` change."""
    directory = cache_directory() / f"{name}-{fingerprint(inputs)}"
    # A marker, not a rename: conda packages have their location written into them.
    complete = directory / ".complete"
    with locked(name):
        if not complete.exists():
            print(f"Installing {name} into {directory}", file=sys.stderr)
            if directory.exists():
                shutil.rmtree(directory)
            directory.mkdir()
            install(directory)
            complete.touch()
    return directory
