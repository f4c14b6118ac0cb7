import os
import shutil
import signal
import sys
import time

from confluent_kafka import TopicPartition

from tests.harness.processes import Server, run
from tests.harness.waiting import wait_for
from tests.kafka.counting import Counting, transactional_producer
from tests.monitoring import EVERY_METRIC_STEPS, assert_documented, eventful_records
from tests.samples import HEADRACE

DEAD_LETTERS = {"deadLetterTopic": "$dead"}
# Reads one batch for each file that appears.
STEPPED_RESTORE = """
import os, time
from headrace._kafka.tasks import restore

restore._BATCH = 500
step = restore.Restorer.step

def stepped(self, timeout):
    if not any(topic.endswith("-changelog") for topic, _ in self._active):
        return step(self, timeout)
    if not os.path.exists(os.environ["PERMIT"]):
        time.sleep(timeout)
        return 0
    if restored := step(self, timeout):
        os.remove(os.environ["PERMIT"])
    return restored

if "PERMIT" in os.environ:
    restore.Restorer.step = stepped
"""


def top(instance, *options):
    url = f"http://127.0.0.1:{instance.port}"
    return [HEADRACE, "top", url, "--interval=0.2", *options]


def test_every_metric_is_documented_starts_at_zero_and_counts_what_happened(app):
    app.define(EVERY_METRIC_STEPS, onError=DEAD_LETTERS).create_topics(input=1, output=1, dead=1)
    instance = app.start().wait_until_ready()
    expected = {
        "headrace_dead_letters_total": 1,
        'headrace_record_errors_total{step="step 1 (stream)"}': 1,
        'headrace_duplicate_records_total{step="step 2 (dropDuplicates)"}': 1,
        'headrace_records_dropped_total{step="step 5 (count)"}': 1,
        'headrace_late_records_total{step="step 5 (count)"}': 1,
        f'headrace_records_consumed_total{{topic="{app.topic("input")}"}}': 14,
        f'headrace_records_produced_total{{topic="{app.topic("dead")}"}}': 1,
        'headrace_cache_misses_total{store="visits"}': None,
        'headrace_cache_hits_total{store="visits"}': None,
    }

    def exposed():
        lines = [line.rpartition(" ") for line in instance.get("/metrics")[1].splitlines()]
        return {series: float(value) for series, _, value in lines if series in expected}

    # A task reads its stores as it starts.
    assert [exposed()[name] for name, count in expected.items() if count] == [0] * 7
    records = eventful_records(0, now=int(time.time() * 1000) - 3_600_000)
    app.produce("input", records)
    instance.wait_until("the counts", lambda: all(exposed().values()))
    assert {name: value if expected[name] else None for name, value in exposed().items()} == expected

    assert instance.metric("headrace_consumed_bytes_total") > sum(len(value) for _, value, _ in records)
    assert instance.metric("headrace_produced_bytes_total") > 0
    assert instance.metric("headrace_store_size_bytes", store="visits") > 0
    assert 3600 <= instance.metric("headrace_event_time_delay_seconds", topic=app.topic("input")) < 3900
    assert instance.metric("headrace_commit_duration_seconds_bucket", le="32.0") > 0
    assert (
        0
        < instance.metric("headrace_commit_duration_seconds_sum")
        <= instance.metric("headrace_busy_seconds_total")
    )
    assert_documented(instance.get("/metrics")[1], of_operator=False)
    status, answer = instance.get("/stores/visits")
    assert (status, "QueriesOff" in answer) == (404, True)

    plain = run(*top(instance, "--count=2"), env={"no_proxy": "*"}).stdout
    rows = [line.split() for line in plain.splitlines()]
    assert plain.count("1 of 1 instances ready") == 2
    assert plain.isascii()
    assert "\x1b" not in plain
    assert ["step", "5", "(count)", "0", "1", "1", "-"] in rows
    assert [app.topic("input"), "0", "-", "0", "0", "-"] in rows


def test_counters_outlive_a_thread_that_is_killed_or_retired(app):
    counting = Counting(app, 2, failoverTimeout="10s")
    instance = app.start(threads=2)
    app.wait_until_settled([instance], tasks=2)
    counting.feed(keys=100)
    counting.check()

    def counts():
        return [instance.metric(f"headrace_{name}_total") for name in ("records_consumed", "thread_restarts")]

    instance.wait_until("all to be counted", lambda: counts() == [100, 0])
    os.kill(instance.thread_pid(1), signal.SIGKILL)
    instance.wait_until("a replacement", lambda: counts()[1])
    assert counts() == [100, 1]
    instance.set_threads(0)
    instance.wait_until("no threads", lambda: not instance.status()["threads"])
    assert counts() == [100, 1]
    assert instance.metric("headrace_busy_seconds_total", thread="1") > 0


def test_the_record_that_stops_a_thread_is_counted_and_top_shows_why(app):
    app.define("[stream: {topic: $input}, mapValues: 1 / value, to: {topic: $output}]").create_topics(input=1)
    app.produce("input", [(b"k", b"0")])
    instance = app.start()
    instance.wait_for_problem("RecordFailed")
    assert instance.metric("headrace_record_errors_total", step="step 2 (mapValues)") >= 1
    assert instance.metric("headrace_thread_problems", reason="RecordFailed") == 1
    assert instance.metric("headrace_dead_letters_total") == 0
    assert "RecordFailed: step 2 (mapValues) failed" in run(*top(instance), env={"no_proxy": "*"}).stdout


def test_lag_is_zero_on_a_drained_transactional_topic_and_on_one_whose_records_expired(app):
    app.define("[stream: {topics: [$committed, $expired]}, to: {topic: $output}]")
    app.create_topics(committed=1, expired=1, output=1)
    app.produce("expired", [(b"k", b"1")] * 50)
    for deleted in app.kafka.admin.delete_records([TopicPartition(app.topic("expired"), 0, 50)]).values():
        deleted.result()
    instance = app.start()
    producer = transactional_producer(app.kafka, app.id)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.produce(app.topic("committed"), b"1", b"k")
        producer.flush()
        end(30)
        producer.begin_transaction()

    def ends():
        return {each["topic"]: each["end"] for task in instance.tasks() for each in task["inputs"]}

    def lags():
        lines = instance.get("/metrics")[1].splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith("headrace_lag_")]

    instance.wait_until(
        "the markers", lambda: ends() == {app.topic("committed"): 4, app.topic("expired"): 50}
    )
    instance.wait_until("no lag in records or seconds", lambda: lags() == [0] * 4)
    assert len(wait_for("the committed record", app.read)) == 1


def test_a_long_restore_stays_alive_and_shows_its_progress(app, tmp_path):
    counting = Counting(app, 1, code=STEPPED_RESTORE)
    counting.feed(keys=2000)
    first = app.start()
    counting.check()
    first.stop()
    shutil.rmtree(first.state_dir)
    counting.feed(keys=7)

    permit = tmp_path / "permit"
    instance = app.start(env={"PERMIT": str(permit)})

    def remaining():
        return instance.metric("headrace_restore_remaining_records")

    left = instance.wait_until("the restore to start", remaining)
    assert left >= 2000
    for _ in range(3):
        permit.touch()
        instance.wait_until("progress", lambda before=left: remaining() < before)
        left = remaining()
        assert (instance.get("/healthz")[0], instance.get("/readyz")[0]) == (200, 503)
        assert instance.metric("headrace_tasks", state="restoring") == 1
        instance.wait_until("its lag", lambda: [task["lag"] for task in instance.tasks()] == [7])
    instance.wait_until("the end of the restore", lambda: permit.touch() or instance.status()["ready"])
    assert instance.metric("headrace_records_restored_total") == 2000
    assert instance.metric("headrace_restore_seconds_total") > 0
    assert instance.metric("headrace_thread_restarts_total") == 0


def test_top_draws_sparklines_on_a_terminal_and_outlasts_the_instance(app, tmp_path):
    counting = Counting(app, 1)
    instance = app.start().wait_until_ready()
    # It gets a session of its own, so only SIGHUP ends it, which a run under nohup would ignore.
    spawn = "import pty, signal, sys; signal.signal(signal.SIGHUP, signal.SIG_DFL); pty.spawn(sys.argv[1:])"
    on_a_terminal = [sys.executable, "-c", spawn]
    env = {"no_proxy": "*", "TERM": "xterm", "COLUMNS": "100", "LINES": "40", "PYTHONUTF8": "1"}
    screen = Server([*on_a_terminal, *top(instance)], tmp_path / "screen", env)
    try:
        wait_for("a sparkline", lambda: counting.feed() or "█" in screen.log.read_text(errors="replace"))
        instance.kill()
        wait_for("the outage to show", lambda: "no answer" in screen.log.read_text(errors="replace"))
        assert screen.running
    finally:
        screen.kill()
