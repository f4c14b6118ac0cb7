import shutil

import pytest

from headrace._serdes.stored.keys import encode_key
from headrace._state.row_format import encode_row
from tests.harness.waiting import wait_for
from tests.kafka.counting import COUNT_STEPS, Counting, transactional_producer

SLOW_RESTORE = """
import os, time
from headrace._kafka.tasks import restore

restore._BATCH = 100
step = restore.Restorer.step

def stalling_step(self, timeout):
    if os.path.exists(os.environ.get("STALL", "")) and getattr(self, "restored", 0):
        time.sleep(timeout)
        return 0
    self.restored = step(self, timeout)
    return self.restored

restore.Restorer.step = stalling_step
"""


def counted_once(app, **spec):
    counting = Counting(app, 1, **spec)
    counting.feed()
    instance = app.start()
    counting.check()
    instance.stop()
    shutil.rmtree(instance.state_dir)
    return counting


def write_row(app, producer, key, count):
    producer.produce(app.topic("counts-changelog"), encode_row([count, 1]), encode_key(key), partition=0)
    producer.flush()


def test_a_changelog_that_ends_in_an_aborted_batch_and_its_marker(app):
    counting = counted_once(app)
    producer = transactional_producer(app.kafka, f"{app.id}-other")
    write_row(app, producer, "key-0", 99)
    producer.abort_transaction(30)
    app.start()
    counting.feed()
    counting.check()


def test_a_changelog_with_compacted_gaps(app):
    counting = Counting(app, 1)
    instance = app.start().wait_until_ready()
    app.kafka.configure_topic(app.topic("counts-changelog"), segment_ms=100, min_cleanable_dirty_ratio=0.01)

    def compacted():
        counting.feed()
        counting.check()
        return app.read("counts-changelog")[0].offset() > 0

    wait_for("compaction", compacted)
    instance.stop()
    app.start(state="empty")
    counting.feed()
    counting.check()


@pytest.mark.core
def test_restore_waits_for_an_open_transaction_and_sees_what_committed_behind_it(app):
    counted_once(app)
    still_open, later = (transactional_producer(app.kafka, f"{app.id}-{name}") for name in ("open", "later"))
    write_row(app, still_open, "key-0", 500)
    write_row(app, later, "key-0", 41)
    later.commit_transaction(30)
    app.produce("input", [(b"key-0", b"1")])

    instance = app.start()
    instance.wait_until(
        "a read up to the transaction", lambda: instance.metric("headrace_records_restored_total")
    )
    assert [(task["state"], task["restoreRemaining"]) for task in instance.tasks()] == [("restoring", 3)]
    still_open.abort_transaction(30)
    wait_for("the count to go on from 41", lambda: app.table()["key-0"] == 42)


def test_the_owner_works_on_while_a_copy_warms_and_half_a_copy_is_whole_later(app, tmp_path):
    counting = Counting(app, 2, code=SLOW_RESTORE)
    counting.feed(keys=2000)
    first = app.start("pod-0")
    counting.check()

    stall = tmp_path / "stall"
    stall.touch()
    second = app.start("pod-1", env={"STALL": str(stall)})
    second.wait_until("half a restore", lambda: second.metric("headrace_records_restored_total"))
    [copy] = second.copies()
    assert (copy["role"], copy["warm"]) == ("incoming", False) and 0 < copy["lag"] < 1100
    counting.feed(keys=2000)
    counting.check()
    assert len(first.running_tasks()) == 2
    second.set_threads(0)
    app.wait_until_settled([first], tasks=2)
    counting.feed(keys=2000)
    counting.check()

    second.set_threads(1)
    second.wait_until("a copy", second.copies)
    stall.unlink()
    app.wait_until_settled([first, second], tasks=2)
    counting.feed(keys=2000)
    counting.check()


def test_a_threads_other_tasks_keep_processing_while_one_restores(app):
    counting = Counting(app, 2)
    counting.feed()
    first = app.start()
    counting.check()
    first.stop()
    blocker = transactional_producer(app.kafka, f"{app.id}-blocker")
    write_row(app, blocker, "key-0", 500)

    instance = app.start()
    counting.feed()
    wait_for("output of the task that runs", lambda: 2 in app.table().values())
    states = {"0_0": "restoring", "0_1": "running"}
    instance.wait_until("the report", lambda: {t["id"]: t["state"] for t in instance.tasks()} == states)
    blocker.abort_transaction(30)
    counting.check()


def test_a_threads_slow_records_do_not_starve_its_restore(app):
    rows, slow = 30_000, 3000
    app.define(
        """
        - stream: {topic: $input, value: string}
        - peek: time.sleep(0.01)
        - groupBy: key
        - count: {store: counts}
        - to: {topic: $output}
        """,
        code=SLOW_RESTORE,
    )
    app.create_topics(input=2, output=1)
    app.start().wait_until_ready().stop()
    producer = transactional_producer(app.kafka, f"{app.id}-other")
    for key in range(rows):
        producer.produce(app.topic("counts-changelog"), encode_row([1, 1]), encode_key(key), partition=0)
    for _ in range(slow):
        producer.produce(app.topic("input"), b"slow", b"busy", partition=1)
    producer.commit_transaction(30)

    instance = app.start()
    instance.wait_until("the restore", lambda: instance.metric("headrace_records_restored_total") == rows)
    # At one batch for each pass over the slow records, they would be nearly done by now.
    assert app.table().get("busy", 0) < slow / 3


def test_an_app_that_starts_from_latest_still_restores_from_the_start(app):
    counting = counted_once(app)
    app.define(COUNT_STEPS, startFrom="latest").start()
    counting.feed()
    counting.check()


def test_an_app_can_start_from_a_time(app):
    app.define("[stream: {topic: $input}, to: {topic: $output}]", startFrom="1970-01-01T00:00:02Z")
    app.create_topics(input=1, output=1)
    app.produce("input", [(b"k", b"%d" % second, second * 1000) for second in (1, 2, 3)])
    app.start()
    app.wait_for_table({"k": 3})
    assert [message.value() for message in app.read()] == [b"2", b"3"]


@pytest.mark.parametrize("damaged", ["*.sst", "*.log"])
def test_corrupt_files_are_rebuilt(app, damaged):
    counting = Counting(app, 1)
    # The second start turns the first one's write-ahead log into a table file.
    for _ in range(2):
        counting.feed(keys=3000)
        instance = app.start()
        counting.check()
        instance.stop() if damaged == "*.sst" else instance.kill()
    for file in instance.state_dir.rglob(damaged):
        with file.open("r+b") as content:
            content.seek(100)
            content.write(b"garbage" * 100)

    instance = app.start()
    counting.feed(keys=3000)
    counting.check()
    instance.wait_until("rows from the changelog", lambda: instance.metric("headrace_records_restored_total"))
