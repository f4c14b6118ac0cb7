"""Warm moves, standbys and placement on a real broker. tests/simulation has their races."""

import json
import os
import signal

import pytest
from confluent_kafka import murmur2

from tests.harness.waiting import wait_for
from tests.kafka.counting import COUNT_STEPS, Counting
from tests.kafka.mishaps import delete_records
from tests.kafka.steady_input import steady_input


def never_went_back(app):
    return not any("Going back to the last commit" in instance.log() for instance in app.instances)


@pytest.mark.core
def test_threads_and_pods_come_and_go_under_input_with_no_abort(app):
    steps = COUNT_STEPS.replace("groupBy: key", "groupBy: key + ''")
    counting = Counting(app, 4, steps, commitInterval="100ms")
    first = app.start("pod-0").wait_until_ready()
    with steady_input(counting):
        instances = [first, app.start("pod-1")]
        app.wait_until_settled(instances, tasks=8)
        for pod, threads in [(0, 2), (1, 0), (1, 2), (0, 1)]:
            instances[pod].set_threads(threads)
            wait_for("the new count", lambda p=pod, n=threads: instances[p].status()["wantedThreads"] == n)
            app.wait_until_settled(instances, tasks=8)
        instances.pop().stop(signal.SIGINT)
        app.wait_until_settled(instances, tasks=8)
    assert never_went_back(app)
    assert app.members() == {"pod-0-0"}
    assert first.metric("headrace_slots_moved_total") >= 4


def test_a_lone_pod_that_is_evicted_works_on_until_its_successor_has_its_tasks(app):
    counting = Counting(app, 2)
    evicted = app.start("pod-0", options={"hand-over-within": "5m"}).wait_until_ready()

    def uptime_with_a_promise():
        assert evicted.get("/successor", method="POST")[0] == 204
        return evicted.status()["threads"][0]["uptimeSeconds"]

    with steady_input(counting):
        os.kill(evicted.server.pid, signal.SIGTERM)
        began = uptime_with_a_promise()
        wait_for("longer than it waits unasked", lambda: uptime_with_a_promise() > began + 4)
        assert len(evicted.running_tasks()) == 2 and not evicted.status()["ready"]
        successor = app.start("pod-1")
        wait_for("the hand-over", lambda: not (evicted.server.running and uptime_with_a_promise()))
        app.wait_until_settled([successor], tasks=2)
    assert never_went_back(app)


@pytest.mark.core
def test_standbys_take_over_on_sigterm_at_once_and_from_a_zombie_after_the_timeout(app):
    counting = Counting(app, 3, standbys=1, failoverTimeout="3s")
    zones = {"pod-0": "east", "pod-1": "east", "pod-2": "west"}
    pods = [app.start(name, options={"zone": zone}) for name, zone in zones.items()]

    def settle():
        app.wait_until_settled(pods, tasks=3)
        wait_for("a warm standby of each task", lambda: sum(c["warm"] for p in pods for c in p.copies()) == 3)

    with steady_input(counting):
        settle()
        wait_for(
            "the standbys of one zone to be in the other",
            lambda: {c["id"] for c in pods[2].copies()} == pods[0].running_tasks() | pods[1].running_tasks(),
        )
        settle()
        assert pods[2].metric("headrace_standby_tasks", state="warm") == 2
        assert pods[2].metric("headrace_standby_disk_bytes") > 0

        pods.pop(0).stop()
        assert "pod-0-0" not in app.members()
        settle()
        assert never_went_back(app)

        zombie = pods[0].thread_pid()
        os.kill(zombie, signal.SIGSTOP)
        wait_for("the failover", lambda: len(pods[1].running_tasks()) == 3)
        assert "Fencing pod-1-0" in pods[1].log()
        os.kill(zombie, signal.SIGCONT)
        settle()
    assert sum(pod.metric("headrace_thread_restarts_total") for pod in pods) == 0


SLOW_ON_ONE_PARTITION = """
import time
def work(value):
    time.sleep(value / 1000)
"""


def test_a_hot_slot_is_given_a_thread_of_its_own(app):
    steps = "[stream: {topic: $input}, peek: work(value), to: {topic: $output}]"
    app.define(steps, code=SLOW_ON_ONE_PARTITION).create_topics(input=4, output=1)
    instance = app.start(threads=2)
    app.wait_until_settled([instance], tasks=4)
    pair = sorted(app.slots()["pod-0-0"])
    assert len(pair) == 2
    keys = [b"%d" % number for number in range(12_000)]
    app.produce("input", [(key, b"20") for key in keys if murmur2(key, 4) in pair])
    wait_for("the hot slots to part", lambda: all(len(own & {*pair}) == 1 for own in app.slots().values()))
    assert never_went_back(app)


def test_the_upgrade_from_version_1_is_exact_under_input(app):
    counting = Counting(app, 4)
    old = [app.start(name, released=True) for name in ("pod-0", "pod-1")]
    app.wait_until_settled(old, tasks=4)
    with steady_input(counting):
        old[1].stop()
        new = [app.start("pod-1")]
        new[0].wait_until("warm copies", lambda: [copy["warm"] for copy in new[0].copies()] == [True] * 4)
        [thread] = new[0].wait_until_ready().status()["threads"]
        assert thread["awaitsOlderThreads"] and not thread["tasks"]
        app.wait_until_settled(old[:1], tasks=4)
        old[0].stop()
        new.append(app.start("pod-0"))
        app.wait_until_settled(new, tasks=4)
        assert "cannot read" in app.start("pod-2", released=True).wait_for_problem("StateUnreadable")


def test_threads_go_on_exactly_when_the_control_topic_loses_its_records_or_is_deleted(app):
    counting = Counting(app, 2)
    instance = app.start(threads=2)
    app.wait_until_settled([instance], tasks=2)
    with steady_input(counting):
        delete_records(app, "control")
        os.kill(instance.thread_pid(0), signal.SIGKILL)
        instance.wait_until("a new table", lambda: "tasks have gone to others" in instance.log())
        app.wait_until_settled([instance], tasks=2)
        app.kafka.delete_topic(app.topic("control"))
        instance.wait_until("new clients", lambda: instance.log().count("-control has changed") == 2)
        app.wait_until_settled([instance], tasks=2)


EARLY_SNAPSHOTS = """
from headrace._kafka.ownership import leadership
leadership.SNAPSHOT_EVERY = 4
"""


@pytest.mark.core
def test_the_control_topic_is_cut_back_and_new_threads_start_from_its_snapshot(app):
    counting = Counting(app, 4, code=EARLY_SNAPSHOTS)
    instance = app.start(threads=2)
    for threads in (2, 4, 1, 3):
        instance.set_threads(threads)
        wait_for("the new count", lambda n=threads: instance.status()["wantedThreads"] == n)
        app.wait_until_settled([instance], tasks=4, timeout=20)
        counting.feed()
    counting.check()
    first = wait_for("a cut", lambda: [m for m in app.read("control")[:1] if m.offset() > 0])[0]
    assert json.loads(first.value())["type"] == "snapshot"
    assert never_went_back(app)
