import contextlib
import os
import signal

import pytest

from tests.harness.kafka import KafkaCluster
from tests.harness.processes import producers_and_consumers
from tests.harness.waiting import wait_for
from tests.kafka.apps import App
from tests.kafka.counting import COUNT_STEPS, Counting
from tests.samples import ROOT

# Calls `interrupt` once, at the step of a commit that the file $TRIGGER names.
AT_A_STEP = """
import os, pathlib, signal
from headrace._kafka.tasks import producer, writer
from headrace._state import store

trigger = pathlib.Path(os.environ["TRIGGER"])
wrote_rows = False

def reach(step):
    if wrote_rows and trigger.exists() and trigger.read_text() == step:
        trigger.unlink()
        interrupt()

def around(owner, method, name):
    original = getattr(owner, method)
    def wrapped(self, *arguments):
        global wrote_rows
        wrote_rows |= method == "send_changes" and bool(arguments[1])
        step = name or getattr(arguments[0], "func", arguments[0]).__name__
        reach(f"before {step}")
        result = original(self, *arguments)
        reach(f"after {step}")
        return result
    setattr(owner, method, wrapped)

around(writer.KafkaWriter, "send_changes", "changelog")
around(producer.RecordProducer, "_retrying", None)
around(store.Store, "persist", "disk")
commit = writer.KafkaWriter.committed_offsets
def end_of_commit(self):
    global wrote_rows
    wrote_rows = False
    return commit(self)
writer.KafkaWriter.committed_offsets = end_of_commit
"""
KILL = "def interrupt(): os.kill(os.getpid(), signal.SIGKILL)"
STEPS_OF_A_COMMIT = [
    "before changelog",
    "after changelog",
    "before send_offsets_to_transaction",
    "after send_offsets_to_transaction",
    "after commit_transaction",
    "after disk",
]


@pytest.mark.core
def test_sigkill_at_each_step_of_a_commit(app, tmp_path):
    trigger = tmp_path / "trigger"
    counting = Counting(app, 2, code=AT_A_STEP + KILL)
    instance = app.start(env={"TRIGGER": str(trigger)})
    for kills, step in enumerate(STEPS_OF_A_COMMIT, 1):
        instance.wait_until_ready().wait_until_drained()
        trigger.write_text(step)
        counting.feed(times=3)
        instance.wait_until(
            f"death {step}", lambda n=kills: instance.metric("headrace_thread_restarts_total") == n
        )
        counting.check()
    assert len(app.kafka.read(app.topic("output"), "read_uncommitted")) > len(app.read())


def test_at_least_once_repeats_after_a_crash_but_its_state_never_swallows_output(app, tmp_path):
    trigger = tmp_path / "trigger"
    steps = COUNT_STEPS.replace("filter: value", "filter: value == 1")
    counting = Counting(app, 1, steps, code=AT_A_STEP + KILL, processingGuarantee="at_least_once")
    trigger.write_text("after send_offsets_to_transaction")
    counting.feed(keys=5)
    app.start(env={"TRIGGER": str(trigger)})
    wait_for("every key twice", lambda: counting.updates() == {key: [1, 1] for key in counting.expected})


def test_a_commit_that_never_finds_the_coordinator_ends_the_threads_process(app, tmp_path):
    trigger = tmp_path / "trigger"
    counting = Counting(app, 2, code=AT_A_STEP + "import threading\ninterrupt = threading.Event().wait")
    trigger.write_text("before send_offsets_to_transaction")
    counting.feed(times=3)
    instance = app.start(env={"TRIGGER": str(trigger)})
    counting.check()
    assert "starts again in 0.0 s: a commit cannot reach the group's coordinator" in instance.log()


@pytest.fixture(scope="module")
def own_broker():
    # A lone broker that restarts after SIGKILL may drop the markers of a transaction that it ends just then.
    with KafkaCluster(
        overrides={"transaction.abort.timed.out.transaction.cleanup.interval.ms": 600_000}
    ) as kafka:
        yield kafka


@pytest.fixture
def alone(own_broker, tmp_path):
    with contextlib.closing(App(own_broker, tmp_path)) as app:
        yield app


# librdkafka rounds a timeout down, and this makes sure that a second call would have time left.
TIMES_OUT_EARLY = """
class Producer(producer.Producer):
    def commit_transaction(self, timeout):
        try:
            super().commit_transaction(max(0, timeout - 0.1))
        except Exception:
            print("A call to commit failed", flush=True)
            raise
producer.Producer = Producer
"""


def test_a_commit_that_times_out_is_settled_by_the_committed_offsets(alone, tmp_path):
    trigger, broker = tmp_path / "trigger", alone.kafka.broker_pid(0)
    interrupt = f"from tests.harness.processes import freeze\ndef interrupt(): freeze({broker})"
    counting = Counting(alone, 2, code=AT_A_STEP + TIMES_OUT_EARLY + interrupt)
    instance = alone.start(env={"TRIGGER": str(trigger), "PYTHONPATH": str(ROOT)}).wait_until_ready()
    # A thread whose group's coordinator does not answer rightly takes one more admin client.
    pid = instance.thread_pid()
    clients = wait_for("a count of its clients", lambda: producers_and_consumers(pid))
    # The request to commit then waits in the stopped broker's socket, and is read after we gave up.
    trigger.write_text("before commit_transaction")
    counting.feed(times=3)
    try:
        instance.wait_until(
            "the commit to time out", lambda: "Going back to the last commit" in instance.log()
        )
    finally:
        os.kill(broker, signal.SIGCONT)
    wait_for("the broker", lambda: counting.updates() is not None)
    counting.feed(times=3)
    counting.check()
    assert instance.metric("headrace_thread_restarts_total") == 0
    # A second call with no time left can make librdkafka abort the process.
    assert instance.log().count("A call to commit failed") == 1
    wait_for("the old producer to go", lambda: producers_and_consumers(pid) <= clients, timeout=10)


def test_a_broker_outage_loses_nothing_and_heals_unaided(alone, tmp_path):
    trigger, broker = tmp_path / "trigger", alone.kafka.broker_pid(0)
    counting = Counting(alone, 2, code=f"{AT_A_STEP}def interrupt(): os.kill({broker}, signal.SIGKILL)")
    instance = alone.start(env={"TRIGGER": str(trigger)})
    counting.feed(times=3)
    counting.check()
    trigger.write_text("before commit_transaction")
    counting.feed(times=3)
    instance.wait_for_problem("KafkaUnreachable")
    alone.kafka.kill_broker(0)
    assert {task["lag"] for task in instance.tasks()} <= {None}
    assert instance.get("/healthz")[0] == 200

    alone.kafka.start_broker(0)
    counting.check()
    instance.wait_until_ready()
    assert instance.metric("headrace_thread_restarts_total") == 0


def test_sigterm_commits_what_has_been_processed(app):
    counting = Counting(app, 1, commitInterval="5m")
    instance = app.start().wait_until_ready()
    counting.feed()
    instance.wait_until("the records", lambda: instance.metric("headrace_records_consumed_total") == 20)
    assert app.read() == []
    instance.stop()
    counting.check(timeout=10)
