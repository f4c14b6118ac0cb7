"""One partition of one store in RocksDB. Rows and their checkpoint are written atomically."""

import contextlib
import errno
import logging
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from rocksdict import (
    BlockBasedIndexType,
    BlockBasedOptions,
    Cache,
    Options,
    Rdict,
    WriteBatch,
    WriteBufferManager,
)

from headrace._errors import StateUnreadableError
from headrace._state.chain import BrokenChainError, Chain
from headrace._state.locks import DirectoryLock

FORMAT = 1
CHECKPOINT_KEY = b"\xffcheckpoint"
_MAX_FILE_BYTES = 16 << 20
# Every store has a filter from the start, however small it stays.
_MOST_FILTER_BYTES, _FILTERS_IN_BUDGET = 256 << 10, 1000
_DELETES_WORTH_A_FLUSH = 1000
_BYTES_WORTH_A_FLUSH = 1 << 20
_AT_REST_S = 3
# A little less than the share of the budget at which RocksDB begins to flush.
_BUFFERS_FULL = 0.75

Row = tuple[bytes, bytes | None]
"""A key and a value as the disk and the changelog hold them. None deletes."""

log = logging.getLogger(__name__)


class DiskError(BaseException):
    """RocksDB failed. Not an Exception, so that neither user code nor onError takes it for a bad record."""


class Checkpoint(msgspec.Struct, frozen=True):
    """How much of which topic the rows reflect."""

    topic_id: str = ""
    offsets: dict[int, int] = {}
    """The next offset to read, by partition."""
    written_at: float = 0
    format: int = FORMAT


class DiskMemory:
    """One block cache and one write buffer budget, for all the stores of a thread."""

    def __init__(self, size: int) -> None:
        self.cache = Cache(size)
        self.buffers = WriteBufferManager.new_write_buffer_manager_with_cache(size // 2, False, self.cache)
        self.buffered: dict[Disk, int] = {}
        """The size of each open disk's write buffer, as of its last write."""
        self.emptied: dict[Disk, float] = {}
        """The disks that have lost much of what they had, each with the time of its last deletion."""

    @property
    def used(self) -> int:
        return self.cache.get_usage()

    def resize(self, size: int) -> None:
        self.cache.set_capacity(size)
        self.buffers.set_buffer_size(size // 2)

    def free_buffers(self) -> None:
        """RocksDB flushes only the store that is written, so those at rest would each keep a full buffer."""
        while sum(self.buffered.values()) > self.buffers.get_buffer_size() * _BUFFERS_FULL:
            max(self.buffered, key=self.buffered.__getitem__).flush()

    def free_deleted_rows(self, now: float) -> None:
        """A store at rest has no further write to flush its last tombstones, or to remove the files that
        a compaction left because they were being read. `now` is monotonic."""
        for disk in [disk for disk, deleted_at in self.emptied.items() if now - deleted_at >= _AT_REST_S]:
            del self.emptied[disk]
            disk.tidy()

    def options(self) -> Options:
        table = BlockBasedOptions()
        table.set_block_cache(self.cache)
        table.set_cache_index_and_filter_blocks(True)
        table.set_bloom_filter(10, False)
        # The cache is in shards of about a megabyte. A whole file's filter may not fit in one, and would
        # then be read again for every key.
        table.set_index_type(BlockBasedIndexType.two_level_index_search())
        table.set_partition_filters(True)
        table.set_pin_top_level_index_and_filter(True)
        options = Options(raw_mode=True)
        options.create_if_missing(True)
        options.set_block_based_table_factory(table)
        options.set_write_buffer_manager(self.buffers)
        options.set_write_buffer_size(_MAX_FILE_BYTES)
        # Without a filter, looking for a new key in the write buffer takes longer than in all the files.
        filter_bytes = min(_MOST_FILTER_BYTES, self.buffers.get_buffer_size() // _FILTERS_IN_BUDGET)
        options.set_memtable_prefix_bloom_ratio(filter_bytes / _MAX_FILE_BYTES)
        options.set_memtable_whole_key_filtering(True)
        options.set_target_file_size_base(_MAX_FILE_BYTES)
        # Closed windows leave runs of tombstones, and their files should not wait for more writes to go.
        options.add_compact_on_deletion_collector_factory(2000, 1000, 0.3)
        # A thread may hold hundreds of stores, so each must be cheap while it is small.
        options.set_arena_block_size(64 << 10)
        options.set_manifest_preallocation_size(64 << 10)
        options.set_max_total_wal_size(_MAX_FILE_BYTES)
        options.set_max_open_files(256)
        options.set_keep_log_file_num(2)
        options.set_stats_dump_period_sec(0)
        return options


class Disk:
    """Raises BlockingIOError while another process has the directory open."""

    checkpoint: Checkpoint

    def __init__(self, path: Path, memory: DiskMemory) -> None:
        self._path = path
        self._memory = memory
        self._deletes = 0
        self._lock = DirectoryLock(path)
        try:
            self._open_or_rebuild()
        except BaseException:
            self._lock.release()
            raise

    def get(self, key: bytes) -> bytes | None:
        try:
            return self._db.get(key)
        except Exception as error:
            self._fail(error)

    def page(self, low: bytes, high: bytes, size: int, reverse: bool = False) -> list[Row]:
        """At most `size` rows from `low` up to but not including `high`."""
        rows: list[Row] = []
        try:
            # rocksdict's iterator bounds are unsafe, so the loop checks them.
            cursor = self._db.iter()
            (cursor.seek_for_prev if reverse else cursor.seek)(high if reverse else low)
            step = cursor.prev if reverse else cursor.next
            if reverse and cursor.valid() and cursor.key() == high:
                step()
            while len(rows) < size and cursor.valid() and low <= (key := cursor.key()) < high:
                rows.append((key, cursor.value()))
                step()
            cursor.status()
        except Exception as error:
            self._fail(error)
        return rows

    def keys(self, low: bytes, high: bytes, size: int) -> list[bytes]:
        """The keys of a page."""
        keys: list[bytes] = []
        try:
            cursor = self._db.iter()
            cursor.seek(low)
            while len(keys) < size and cursor.valid() and (key := cursor.key()) < high:
                keys.append(key)
                cursor.next()
            cursor.status()
        except Exception as error:
            self._fail(error)
        return keys

    def write(self, rows: Iterable[Row], offsets: dict[int, int]) -> None:
        batch, deletes = WriteBatch(raw_mode=True), self._deletes
        put = batch.put
        for key, value in rows:
            if value is None:
                batch.delete(key)
                self._deletes += 1
            else:
                put(key, value)
        checkpoint = Checkpoint(self.checkpoint.topic_id, self.checkpoint.offsets | offsets, time.time())
        self._write(batch, checkpoint, has_deletes=self._deletes > deletes)

    def tidy(self) -> None:
        """Flush, which lets RocksDB drop deleted rows and the files that it no longer needs."""
        # RocksDB's own figures leave out the files that it has yet to remove.
        if _bytes_in(self._path) >= _BYTES_WORTH_A_FLUSH:
            # An empty write buffer would not be flushed.
            self._write(WriteBatch(raw_mode=True), self.checkpoint, has_deletes=False)
            self.flush()
            self._deletes = 0

    def _write(self, batch: WriteBatch, checkpoint: Checkpoint, has_deletes: bool) -> None:
        self._chain.extend(batch)
        batch.put(CHECKPOINT_KEY, msgspec.msgpack.encode(checkpoint))
        try:
            self._db.write(batch)
            self._memory.buffered[self] = (
                self._db.property_int_value("rocksdb.cur-size-active-mem-table") or 0
            )
            if has_deletes:
                self._free_deleted_rows()
        except Exception as error:
            self._fail(error)
        self.checkpoint = checkpoint
        self._memory.free_buffers()

    def flush(self) -> None:
        """Begin to move the write buffer to a file."""
        self._memory.buffered.pop(self, None)
        try:
            self._db.flush(False)
        except Exception as error:
            self._fail(error)

    def reset(self, topic_id: str = "") -> None:
        """Drop every row, to follow the given topic from its start."""
        if self.checkpoint.written_at:
            self._db.close()
            shutil.rmtree(self._path)
            self._open()
        self.checkpoint = Checkpoint(topic_id)

    @property
    def size(self) -> int:
        """Bytes in table files, and on their way there."""
        properties = ("rocksdb.total-sst-files-size", "rocksdb.cur-size-all-mem-tables")
        return sum(self._db.property_int_value(name) or 0 for name in properties)

    @property
    def estimated_rows(self) -> int:
        return self._db.property_int_value("rocksdb.estimate-num-keys") or 0

    def close(self) -> None:
        self._memory.emptied.pop(self, None)
        self._memory.buffered.pop(self, None)
        # After a failed write RocksDB repeats the error here, and committed rows are safe in Kafka.
        with contextlib.suppress(Exception):
            self._db.close()
        self._lock.release()

    def _free_deleted_rows(self) -> None:
        # A tombstone frees nothing while it is in the write buffer, which small writes take long to fill.
        is_emptied = self._deletes * 3 >= self.estimated_rows
        if is_emptied or self in self._memory.emptied:
            self._memory.emptied[self] = time.monotonic()
        if is_emptied and self._deletes >= _DELETES_WORTH_A_FLUSH:
            self.flush()
            self._deletes = 0

    def _open_or_rebuild(self) -> None:
        try:
            return self._open()
        except StateUnreadableError:
            raise
        except Exception as error:
            if not _is_corruption(error):
                self._fail(error)
            log.warning("The files in %s cannot be read, and will be rebuilt: %s", self._path, str(error))
        # Only once the error is gone, since its traceback may hold a cursor, which keeps the files locked.
        shutil.rmtree(self._path, ignore_errors=True)
        try:
            return self._open()
        except Exception as error:
            self._fail(error)

    def _open(self) -> None:
        options = self._memory.options()
        # Without column_families, a reopened database gets a private cache in place of the shared one.
        db: Any = Rdict(str(self._path), options, column_families={"default": options})
        try:
            stored = db.get(CHECKPOINT_KEY)
            self.checkpoint = msgspec.msgpack.decode(stored, type=Checkpoint) if stored else Checkpoint()
            if self.checkpoint.format != FORMAT:
                raise StateUnreadableError(
                    f"{self._path} has format {self.checkpoint.format}, which needs a newer Headrace"
                )
            self._chain = Chain(db)
        except Exception:
            db.close()
            raise
        self._db: Rdict = db

    def _fail(self, error: Exception) -> NoReturn:
        if _is_corruption(error):
            # Opening does not read every block, so make sure that the next open fails and rebuilds.
            (self._path / "CURRENT").write_text("corrupt")
        advice = "; raise the limit on open files" if os.strerror(errno.EMFILE) in str(error) else ""
        raise DiskError(f"{self._path}: {error}{advice}") from error


def _bytes_in(directory: Path) -> int:
    total = 0
    for file in directory.glob("*"):
        # A compaction may remove it at any moment.
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def _is_corruption(error: Exception) -> bool:
    """Whether the files are at fault. RocksDB also says Corruption when the machine keeps it from them."""
    text = str(error)
    if os.strerror(errno.ENOENT) in text or isinstance(error, msgspec.DecodeError | BrokenChainError):
        return True
    return "Corruption" in text and "IO error" not in text
