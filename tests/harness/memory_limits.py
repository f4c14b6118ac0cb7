"""A memory cgroup for a cluster's containers. It lies below our own, whose limits still bind them all."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

_HIERARCHY = Path("/sys/fs/cgroup/memory")
_PREFIX = "headrace-test-"

CANNOT_LIMIT = "memory limits need a writable cgroup of version 1"


def _own_cgroup() -> Path | None:
    found = re.search(r"^\d+:memory:/(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    return own if found and os.access(own := _HIERARCHY / found[1], os.W_OK) else None


@contextlib.contextmanager
def memory_cgroup() -> Iterator[Path | None]:
    """None where there can be none. Leave the block once every process in it has gone."""
    if (own := _own_cgroup()) is None:
        yield None
        return
    for left in own.glob(f"{_PREFIX}*"):
        # A test run that was killed could not remove its own.
        if not Path("/proc", left.name.split("-")[2]).exists():
            _remove(left)
    cgroup = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-", dir=own))
    cgroup.chmod(0o755)
    try:
        yield cgroup
    finally:
        _remove(cgroup)


def _remove(cgroup: Path) -> None:
    for directory, _, _ in os.walk(cgroup, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(directory)
