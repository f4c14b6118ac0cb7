"""Where a thread's stores live, and how much memory they may take together."""

import contextlib
import resource
from collections.abc import Callable, Iterable
from pathlib import Path

from headrace._state.disk import Disk, DiskMemory
from headrace._state.store import Store

DEFAULT_MEMORY = 128 << 20
# The last is the most that macOS gives.
_OPEN_FILES_WANTED = (1 << 20, 10_240)


class StateDirectory:
    """Stores are in <root>/<store>/<partition>, so neither a topology's edit nor a move between the
    threads of an instance leaves them behind."""

    def __init__(self, root: Path, memory: int = DEFAULT_MEMORY) -> None:
        _allow_many_open_files()
        self.root = root
        self.cache_limit = memory // 2
        self.disk_memory = DiskMemory(memory // 2)

    def resize(self, memory: int) -> None:
        if self.cache_limit != memory // 2:
            self.cache_limit = memory // 2
            self.disk_memory.resize(memory // 2)

    def kept(self, names: Iterable[str]) -> frozenset[int]:
        """The partitions of which any of these stores has files."""
        paths = (path for name in names for path in (self.root / name).glob("*/CURRENT"))
        return frozenset(int(path.parent.name) for path in paths if path.parent.name.isdecimal())

    def open(
        self, names: list[str], partition: int | str, kept_as: Callable[[str], str] = str
    ) -> dict[str, Store]:
        """Open all the stores or none. Raises BlockingIOError while another thread has one open."""
        stores: dict[str, Store] = {}
        try:
            for name in names:
                stores[name] = Store(name, Disk(self.root / kept_as(name) / str(partition), self.disk_memory))
        except BaseException:
            close_stores(stores)
            raise
        return stores


def close_stores(stores: dict[str, Store]) -> None:
    for store in stores.values():
        store.disk.close()


def _allow_many_open_files() -> None:
    """Each store keeps several open, and the usual soft limit of 1,024 is too few for 200 stores."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES_WANTED:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= allowed:
            return
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return
