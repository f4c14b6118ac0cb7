"""The autoscaler on real pods. The tests of `app` are the stages of one story, and run in order."""

import contextlib
import os
import signal

import pytest
from confluent_kafka import TopicPartition

from tests.cluster.counting import CountingApp
from tests.harness.processes import freeze
from tests.harness.waiting import wait_for

# A thread handles at most 50 records a second, and about a third fewer while other pods start.
WAIT_MS = 20
ONE_POD = {"instances": {"max": 1}, "threads": {"max": 4}, "targetLag": "10s"}
BOUNDS = {"instances": {"max": 3}, "threads": {"max": 3}, "targetLag": "20s", "targetUtilization": 90}
SHARED_LOCK = """\
import fcntl, time as real_time

class time:
    def sleep(seconds):
        with open("/tmp/dependency", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            real_time.sleep(seconds)
"""


@pytest.fixture(scope="module")
def overloaded(cluster, broker, namespace):
    """Three apps that get more input than one thread can handle, side by side to save time."""
    apps = {name: CountingApp(cluster, namespace, name, broker, 4) for name in ("advised", "hot", "capped")}
    apps["advised"].start(WAIT_MS, autoscale={**ONE_POD, "adviceOnly": True})
    apps["hot"].start(WAIT_MS, autoscale=ONE_POD)
    apps["hot"].only_partition = 2
    apps["capped"].start(WAIT_MS, autoscale=ONE_POD, code=SHARED_LOCK)
    with contextlib.ExitStack() as feeders:
        for app in apps.values():
            feeders.callback(app.delete)
            feeders.enter_context(app.fed(120))
        yield apps


@pytest.fixture(scope="module")
def app(cluster, broker, namespace):
    app = CountingApp(cluster, namespace, "elastic", broker, 6)
    broker.produce(app.input, [(b"%d" % key, b"expired") for key in range(20)])
    ends = [TopicPartition(app.input, *place) for place in broker.end_offsets(app.input).items()]
    for deletion in broker.admin.delete_records(ends).values():
        deletion.result()
    app.start(WAIT_MS, autoscale=BOUNDS)
    yield app
    app.delete()


def size(decision):
    return decision["instances"], decision["threads"]


def test_a_topic_whose_records_have_all_expired_has_no_lag(app, overloaded):
    app.wait_until_ready()
    wait_for("the lag to be 0", lambda: app.status()["lag"] == 0)
    assert size(app.decision()) == (1, 1)


def test_threads_grow_first_and_then_instances_with_no_restart(app):
    first = app.containers()
    with app.fed(65):
        assert size(app.wait_for_decision("ScaledUp")) in [(1, 2), (1, 3)]
        app.wait_until_ready()
        app.rate = 210
        wait_for("a second pod", lambda: size(app.decision()) == (2, 3))
        wait_for("six threads", lambda: app.status()["threads"] == 6)
    assert first.items() <= app.containers().items()
    assert app.get(app.resource)["spec"]["parallelism"] == {"instances": 1, "threads": 1}
    message = app.decision()["message"]
    assert "to 2 instances of 3 threads" in message and "records/s arrive" in message
    assert message in [event["message"] for event in app.events("ScaledUp")]


def test_advice_is_given_and_not_followed(overloaded):
    app = overloaded["advised"]
    wait_for("advice", lambda: app.decision()["message"].startswith("Advising 1 instance of 4 threads"))
    assert (app.status()["threads"], app.events("ThreadsChanged")) == (1, [])
    app.delete()


def test_one_hot_partition_is_named_and_gets_no_useless_threads(overloaded):
    app = overloaded["hot"]
    wait_for("the limit", lambda: app.condition("ScalingLimited")["reason"] == "HotPartition")
    assert "Partition 2 of hot-in" in app.condition("ScalingLimited")["message"]
    assert app.decision()["threads"] <= 2
    app.delete()


def test_growth_behind_a_shared_dependency_is_undone(overloaded):
    app = overloaded["capped"]
    decision = app.wait_for_decision("GrowthUndone")
    # A lone thread leaves the lock idle while it commits. Where commits are slow, a second is of use.
    assert size(decision) in [(1, 1), (1, 2)]
    assert decision["message"].startswith("Went back from 1 instance of 4 threads")
    wait_for("the limit", lambda: app.condition("ScalingLimited")["reason"] == "GrowthDidNotHelp")
    app.delete()


def test_the_size_survives_a_new_apply_new_bounds_and_a_new_operator(app, operator):
    app.wait_until_ready()
    before = app.decision(), app.containers()
    with operator.stopped():
        app.start(WAIT_MS, autoscale={**BOUNDS, "instances": {"max": 5}})
    app.wait_until_ready()
    assert (app.decision(), app.containers()) == before


def test_while_the_broker_is_away_the_lag_is_unknown_and_the_size_holds(app):
    before = app.decision(), app.containers()
    freeze(app.kafka.broker_pid(0))
    try:
        wait_for("the lag to be unknown", lambda: "lag" not in app.status())
        app.edit(autoscale={"scaleDownDelay": "1s"})
        generation = app.get(app.resource)["metadata"]["generation"]
        wait_for("the edit to be seen", lambda: app.status()["observedGeneration"] == generation)
        assert app.condition("ScalingActive")["status"] == "False"
        assert (app.decision(), app.containers()) == before
    finally:
        os.kill(app.kafka.broker_pid(0), signal.SIGCONT)


def test_a_drained_app_shrinks_and_has_no_lag_behind_its_transaction_markers(app):
    # The waits are long enough to replace clients that the frozen broker left stranded.
    wait_for("the smallest size", lambda: size(app.decision()) == (1, 1), timeout=180)
    assert app.decision()["reason"] == "ScaledDown"
    app.wait_for_exact_counts()
    wait_for("the lag to be 0", lambda: app.status()["lag"] == 0, timeout=180)


@pytest.mark.long
def test_an_idle_app_sleeps_and_wakes_for_new_input(app):
    app.edit(autoscale={"instances": {"min": 0}, "sleepAfter": "1s", "wakeInterval": "1h"})
    app.wait_for_reason("Sleeping")
    assert app.containers() == {}
    total = app.expected.total()
    with app.fed(100):
        wait_for("some input", lambda: app.expected.total() > total)
    app.edit(autoscale={"sleepAfter": "1h", "wakeInterval": "1s"})
    assert f"{app.expected.total() - total} records arrived" in app.wait_for_decision("Woke")["message"]
    app.wait_for_exact_counts()
