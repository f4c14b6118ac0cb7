import contextlib
import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace._state.directory import StateDirectory, close_stores
from headrace._state.disk import DiskError
from tests.harness.waiting import wait_for

KEYS = st.integers(0, 60).map(lambda number: bytes([number]))
WRITES = st.dictionaries(KEYS, st.none() | st.integers(), max_size=40)


@contextlib.contextmanager
def opened(root):
    store = StateDirectory(Path(root)).open(["s"], 0)["s"]
    try:
        yield store
    finally:
        store.disk.close()


def commit(store, offset=1):
    rows = store.changes()
    store.persist({0: offset})
    return rows


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(WRITES, st.booleans(), KEYS, KEYS), max_size=5))
def test_reads_and_scans_see_the_cache_over_the_disk(rounds):
    model = {}
    with tempfile.TemporaryDirectory() as root, opened(root) as store:
        for writes, commits, low, high in rounds:
            for key, value in writes.items():
                store.put(key, value)
            model = {key: value for key, value in (model | writes).items() if value is not None}
            if commits:
                commit(store)
                store.shrink(0.5)
            expected = sorted(row for row in model.items() if low <= row[0] < high)
            assert list(store.scan(low, high)) == expected
            assert list(store.scan(low, high, reverse=True)) == expected[::-1]
            assert store.get(low) == model.get(low)


def test_the_disk_holds_only_what_was_committed_and_its_offset(tmp_path):
    with opened(tmp_path) as store:
        store.put(b"a", 1)
        commit(store, offset=7)
        store.put(b"a", 2)
        store.changes()
    with opened(tmp_path) as store:
        assert (store.get(b"a"), store.disk.checkpoint.offsets) == (1, {0: 7})


def test_a_row_that_comes_and_goes_within_a_commit_is_never_logged(tmp_path):
    with opened(tmp_path) as store:
        assert store.get(b"a") is None
        store.put(b"a", 1)
        store.put(b"a", None)
        store.put(b"unread", None)
        assert commit(store) == [(b"unread", None)]


def test_unreadable_files_are_dropped_so_that_restore_rebuilds_them(tmp_path):
    with opened(tmp_path) as store:
        store.put(b"a", 1)
        commit(store)
    for file in (tmp_path / "s/0").glob("MANIFEST-*"):
        file.write_bytes(b"garbage" * 100)
    with opened(tmp_path) as store:
        assert (store.get(b"a"), store.disk.checkpoint.offsets) == (None, {})


@pytest.mark.parametrize("flushed_after", [[0], [1], [0, 1], [0, 2], [1, 2]], ids=str)
def test_files_cut_short_never_give_a_checkpoint_without_its_rows(tmp_path, flushed_after):
    keys = [b"a", b"b", b"c", b"d"]
    with opened(tmp_path / "live") as store:
        # The files are copied while they are open, so nothing may change them in the background.
        store.disk._db.set_options({"disable_auto_compactions": "true"})
        for number, key in enumerate(keys):
            store.load([(key, b"row")], {0: number + 1})
            if number in flushed_after:
                store.disk._db.flush(True)
        wait_for("the flushed logs to go", lambda: len([*tmp_path.glob("live/s/0/*.log")]) == 1)
        # A clean close would flush the rest.
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    (manifest,) = (tmp_path / "crashed/s/0").glob("MANIFEST-*")
    reached = set()
    # Each of its records is longer than this step.
    for size in range(manifest.stat().st_size, 0, -40):
        root = shutil.copytree(tmp_path / "crashed", tmp_path / str(size))
        os.truncate(root / "s/0" / manifest.name, size)
        with opened(root) as store:
            reached.add(offset := store.disk.checkpoint.offsets.get(0, 0))
            assert [key for key in keys if store.disk.get(key)] == keys[:offset]
    assert {0, len(keys)} <= reached


def test_an_open_store_is_not_opened_twice(tmp_path):
    with opened(tmp_path), pytest.raises(BlockingIOError):
        StateDirectory(tmp_path).open(["s"], 0)


@contextlib.contextmanager
def open_files_limited_to(spare):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    free = [os.open(os.devnull, os.O_RDONLY) for _ in range(spare)]
    for number in free:
        os.close(number)
    resource.setrlimit(resource.RLIMIT_NOFILE, (free[-1] + 1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_low_soft_limit_on_open_files_is_raised(tmp_path):
    with open_files_limited_to(10):
        close_stores(StateDirectory(tmp_path).open([f"s{number}" for number in range(30)], 0))


def test_running_out_of_open_files_discards_nothing(tmp_path):
    state, names = StateDirectory(tmp_path), [f"s{number}" for number in range(20)]
    stores = state.open(names, 0)
    for store in stores.values():
        store.put(b"a", 1)
        commit(store)
    close_stores(stores)
    for spare in range(10, 16):
        with open_files_limited_to(spare), pytest.raises((DiskError, OSError), match="Too many open files"):
            state.open(names, 0)
    stores = state.open(names, 0)
    assert {store.get(b"a") for store in stores.values()} == {1}
    close_stores(stores)


def test_rows_that_grow_are_weighed_as_they_are_now_and_not_as_they_were(tmp_path):
    keys, large = [b"%d" % number for number in range(2000)], "x" * 5000
    with opened(tmp_path) as store:
        for key in keys:
            store.put(key, "small")
        commit(store)
        store.shrink(0)
        for key in keys[:1000]:
            assert store.get(key) == "small"
            store.put(key, large)
        assert store.cache_bytes > 1000 * len(large)
        commit(store)
        for key in keys[1000:]:
            store.get(key)
        assert store.cache_bytes > 1000 * len(large)


def test_stores_at_rest_give_up_their_write_buffers(tmp_path):
    state = StateDirectory(tmp_path, memory=32 << 20)
    stores = state.open([f"s{number}" for number in range(16)], 0)
    try:
        for store in stores.values():
            store.load([(b"%d" % number, bytes(1000)) for number in range(2000)], {0: 1})
        buffers = state.disk_memory.buffers
        wait_for("the flushes", lambda: buffers.get_usage() <= buffers.get_buffer_size(), 10)
    finally:
        close_stores(stores)


def test_a_store_at_rest_frees_the_room_of_a_few_large_rows(tmp_path):
    state, keys = StateDirectory(tmp_path), [b"%d" % number for number in range(100)]
    with contextlib.closing(state.open(["s"], 0)["s"].disk) as disk:
        disk.write([(key, os.urandom(50_000)) for key in keys], {0: 1})
        disk.flush()
        disk.write([(key, None) for key in keys], {0: 2})
        checkpoint = disk.checkpoint
        state.disk_memory.free_deleted_rows(time.monotonic() + 60)

        files = tmp_path / "s/0"
        wait_for("room", lambda: sum(file.stat().st_size for file in files.iterdir()) < 500_000, 10)
    with opened(tmp_path) as store:
        assert store.disk.checkpoint == checkpoint
