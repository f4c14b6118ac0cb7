"""Stands in for RocksDB, which takes longer to open than an example takes to run."""

from unittest import mock

from headrace._state import directory
from headrace._state.disk import Checkpoint, Disk


class MemoryDisk:
    def __init__(self, rows):
        self._rows = rows
        self.checkpoint = Checkpoint()
        self.get = rows.get

    def page(self, low, high, size, reverse=False):
        return sorted((row for row in self._rows.items() if low <= row[0] < high), reverse=reverse)[:size]

    def keys(self, low, high, size):
        return [key for key, _ in self.page(low, high, size)]

    def write(self, rows, offsets):
        for key, value in rows:
            if value is None:
                self._rows.pop(key, None)
            else:
                self._rows[key] = value

    def reset(self, topic_id=""):
        self._rows.clear()

    def close(self):
        pass


def memory_disks():
    files = {}
    return mock.patch.object(directory, "Disk", lambda path, _: MemoryDisk(files.setdefault(path, {})))


def real_disks():
    return mock.patch.object(directory, "Disk", Disk)
