"""Changing `repartition.partitions` moves the stores behind it, while the app runs."""

import contextlib
import json
import shutil
import time
from collections import Counter

import pytest
from confluent_kafka import Producer

from tests.harness.processes import run
from tests.harness.waiting import wait_for
from tests.kafka import test_every_verb as every_verb
from tests.kafka.counting import COUNT_STEPS, Counting
from tests.kafka.json_records import eventually, pairs, send, windows
from tests.kafka.mishaps import leave, replace_topic, reset
from tests.kafka.resizing import (
    CRASHES,
    NEVER_SWITCHES,
    counting_in,
    internal_topics,
    replace,
    reported,
    stages,
    wait_for_resizes,
    wait_for_stage,
)
from tests.kafka.steady_input import steady_input
from tests.kafka.test_keys import send_by_crc32
from tests.kafka.test_queries import Queried
from tests.samples import HEADRACE

STAGES = ["copying", "following", "stopping", "draining", "vetting", "switched", "tidied"]


@pytest.mark.long
def test_a_rollout_moves_a_store_once_every_pod_asks_for_it(app):
    counting = Counting(app, partitions=2, steps=counting_in(2), standbys=1)
    pods = [app.start("pod-0"), app.start("pod-1")]
    with steady_input(counting, keys=60):
        app.wait_until_settled(pods, tasks=4)
        app.define(counting_in(6), standbys=1)
        pods[0] = replace(app, pods[0]).wait_until_ready()
        wait_for_stage(pods[0], "waiting")
        assert reported(pods[0])[0]["changes"] == [
            {"kind": "repartition", "name": "to-counts", "before": 2, "after": 6},
            {"kind": "store", "name": "counts", "before": 2, "after": 6},
        ]
        assert stages(app) == []

        pods[1] = replace(app, pods[1])
        wait_for_resizes(app, 1)
        app.wait_until_settled(pods, tasks=8)
    assert stages(app) == STAGES
    assert internal_topics(app) == {"counts-changelog-1": 6, "to-counts-repartition-1": 6}
    assert reported(pods[0]) == [None]
    assert sum(pod.metric("headrace_resize_copied_rows_total") for pod in pods) >= 60


@pytest.mark.parametrize(("before", "after"), [(3, 2), (2, 8)])
@pytest.mark.long
def test_a_thread_that_dies_at_each_stage_loses_nothing(app, tmp_path, before, after):
    counting = Counting(app, partitions=2, steps=counting_in(before))
    counting.feed(keys=300)
    instance = app.start()
    counting.check()
    (marks := tmp_path / "marks").mkdir()
    with steady_input(counting):
        app.define(counting_in(after), code=CRASHES)
        instance = replace(app, instance, env={"MARKS": str(marks)})
        wait_for_resizes(app, 1, timeout=180)
    assert {each.name for each in marks.iterdir()} == {"page", *STAGES} - {"tidied"}
    assert stages(app) == STAGES

    instance.stop()
    shutil.rmtree(instance.state_dir)
    app.start(env={"MARKS": str(marks)})
    counting.feed(keys=300)
    counting.check()


def every_verb_in(partitions):
    """Each stream first goes through a repartition. The tables that it meets follow by themselves."""
    topology = []
    for step in every_verb.SPEC["topology"]:
        if step.get("name") in ("clicks", "orders"):
            repartition = {"partitions": partitions}
            topology += [{"stream": step["stream"]}, {"name": step["name"], "repartition": repartition}]
        else:
            topology.append(step)
    return every_verb.SPEC | {"topology": topology}


@pytest.mark.parametrize("counts", [(2, 3), pytest.param((3, 6, 2), marks=pytest.mark.long)], ids=str)
def test_every_verb_gives_the_same_results_through_resizes_under_input(app, counts):
    records = every_verb.inputs()
    app.define(**every_verb_in(counts[0])).create_topics(clicks=3, orders=3, users=3, teams=2, items=2)
    expected = every_verb.embedded_results(app, records)
    producer = Producer({"bootstrap.servers": app.kafka.bootstrap_servers, "partitioner": "murmur2_random"})
    unsent = iter(records)

    def send_next(count):
        # One at a time, so that they arrive in the order in which the embedded log had them.
        for _, (topic, key, value, timestamp) in zip(range(count), unsent, strict=False):
            content = None if value is None else json.dumps(value)
            producer.produce(app.topic(topic), content, key, timestamp=timestamp)
            assert producer.flush(30) == 0

    send_next(150)
    instance = app.start(threads=2).wait_until_ready()
    for number, count in enumerate(counts[1:], 1):
        app.define(**every_verb_in(count))
        instance = replace(app, instance, threads=2)
        instance.wait_until("the copy", lambda pod=instance: "following" in pod.log(), 180)
        for _ in range(400 // len(counts)):
            send_next(1)
            time.sleep(0.03)
        wait_for_resizes(app, number, 180)
    send_next(len(records))

    for name in every_verb.OUTPUTS:
        eventually(
            lambda name=name: {name: every_verb.result(name, pairs(app, name))}, {name: expected[name]}
        )
    moved = {
        name.rpartition("-changelog")[0]
        for name, count in internal_topics(app).items()
        if count == counts[-1]
    }
    assert {"users", "members", "near", "session", "sliding", "seen", "visits", "last"} <= moved


@pytest.mark.long
def test_a_source_that_is_behind_is_not_passed_by_the_others_at_the_switch(app):
    steps = """
        - stream: {topic: $input}
        - peek: time.sleep(0.01 * value)
        - repartition: {partitions: %d}
        - groupBy: key
        - window: {type: tumbling, size: 10ms, grace: 0s}
        - count: {store: counts, outputMode: append}
        - to: {topic: $output}
        - stream: {topic: $other}
        - to: {topic: $echo}
    """
    app.define(steps % 1, code="import time").create_topics(input=3, output=1, other=1)
    instance = app.start(threads=3).wait_until_ready()
    instance.stop()
    # Records of k2 are slow, so those of k3 are far ahead when the sources stop.
    times = range(1000, 3000)
    send(app, "input", [(key, int(key == "k2"), at) for at in times for key in ("k2", "k3")])
    instance = app.define(steps % 2, code="import time").start(threads=3)
    instance.wait_until("the drain", lambda: "draining" in stages(app))
    # A branch that has nothing to do with the store runs on.
    send(app, "other", [("k", 1)])
    eventually(lambda: pairs(app, "echo"), [("k", 1)])
    assert len(windows(app, "output")) < 390
    wait_for_resizes(app, 1)
    send(app, "input", [(key, 0, 9000) for key in ("k2", "k3")])
    eventually(lambda: windows(app, "output"), [(key, at, 10) for key in ("k2", "k3") for at in times[::10]])
    assert instance.metric("headrace_late_records_total") == 0


@pytest.mark.long
def test_a_revert_calls_a_resize_off_before_its_switch_and_moves_back_after_it(app):
    counting = Counting(app, partitions=2, steps=counting_in(2))
    instance = app.start()
    with steady_input(counting, keys=60):
        instance.wait_until_ready()
        app.define(counting_in(5), code=NEVER_SWITCHES)
        wait_for_stage(instance := replace(app, instance), "following")
        assert instance.status()["ready"]
        app.define(counting_in(2))
        instance = replace(app, instance)
        wait_for_resizes(app, 1)
        assert stages(app) == ["copying", "following", "calledOff", "tidied"]
        assert internal_topics(app) == {"counts-changelog": 2, "to-counts-repartition": 2}

        for number, count in enumerate((5, 2), 2):
            app.define(counting_in(count))
            instance = replace(app, instance)
            wait_for_resizes(app, number)
    assert internal_topics(app) == {"counts-changelog-3": 2, "to-counts-repartition-3": 2}

    leave(instance)
    assert reset(app, "--yes", "--delete-topics").exit_code == 0
    assert internal_topics(app) == {}


@pytest.mark.long
def test_a_new_changelog_that_is_deleted_before_the_switch_is_filled_again(app):
    counting = Counting(app, partitions=2, steps=counting_in(2))
    counting.feed(keys=100)
    instance = app.start()
    counting.check()
    app.define(counting_in(3), code=NEVER_SWITCHES)
    wait_for_stage(instance := replace(app, instance), "following")
    instance.stop()
    replace_topic(app, "counts-changelog-1", 3, cleanup_policy="compact")
    app.define(counting_in(3)).start()
    wait_for_resizes(app, 1)
    counting.feed(keys=100)
    counting.check()


@pytest.mark.long
def test_a_task_that_cannot_drain_does_not_hold_the_sources_for_long(app, tmp_path):
    code = f"""
import headrace, os
from headrace._kafka.resizing import rules
from headrace._kafka.resizing.resizer import Resizer

rules._PATIENCE_S, answer = 1, Resizer._answer

def stuck(self, task):
    is_stuck = self._watch.resizes.stage == "draining" and not os.path.exists("{tmp_path}/mended")
    return False if is_stuck and task.stores else answer(self, task)

Resizer._answer = stuck
"""
    counting = Counting(app, partitions=2, steps=counting_in(2))
    instance = app.start().wait_until_ready()
    app.define(counting_in(3), code=code)
    instance = replace(app, instance)
    with steady_input(counting):
        instance.wait_until(
            "the cause", lambda: "did not finish its records" in reported(instance)[0]["blocked"]
        )
    assert "switched" not in stages(app)
    with steady_input(counting):
        (tmp_path / "mended").touch()
        wait_for_resizes(app, 1)


def test_a_store_of_the_last_release_moves_once_a_repartition_is_put_before_it(app):
    app.define(COUNT_STEPS).create_topics(input=4, output=1)
    records = [(f"key-{number}", 1) for number in range(100)]
    send_by_crc32(app, "input", records)
    instance = app.start(released=True)
    app.wait_for_table(dict(records))
    leave(instance)

    send_by_crc32(app, "input", records)
    app.define(counting_in(6)).start()
    wait_for_resizes(app, 1)
    send_by_crc32(app, "input", records)
    app.wait_for_table({key: 3 for key, _ in records})
    assert internal_topics(app) == {"counts-changelog-1": 6, "to-counts-repartition-1": 6}


@pytest.mark.long
def test_a_store_of_the_last_release_whose_rows_lie_anywhere_is_refused(app):
    app.define(COUNT_STEPS).create_topics(input=4, output=1)
    producer = Producer({"bootstrap.servers": app.kafka.bootstrap_servers})
    for number in range(100):
        producer.produce(app.topic("input"), "1", f"key-{number}", number % 4)
    assert producer.flush(30) == 0
    instance = app.start(released=True)
    wait_for("the counts", lambda: len(app.table()) == 100, 60)
    leave(instance)

    message = app.define(counting_in(6)).start().wait_for_problem("TopicMismatch")
    assert "the store 'counts' is from an earlier release, and its rows are not in the partitions" in message
    assert internal_topics(app) == {"counts-changelog": 4}


@pytest.mark.long
@pytest.mark.parametrize("group_by", ["key", "key + ''"])
def test_a_pod_without_the_new_step_strands_none_of_its_records(app, group_by):
    old, new = (
        steps.replace("groupBy: key", f"groupBy: {group_by}") for steps in (COUNT_STEPS, counting_in(5))
    )
    counting = Counting(app, partitions=2, steps=old)
    pods = [app.start("pod-0"), app.start("pod-1")]
    with steady_input(counting, keys=60):
        for pod in pods:
            pod.wait_until_ready()
        app.define(new)
        pods[1] = replace(app, pods[1]).wait_until_ready()
        pods[0].wait_until("the step", lambda: "go on through the repartition 'to-counts'" in pods[0].log())
        app.define(old)
        pods[1] = replace(app, pods[1])
    assert stages(app) == []

    with steady_input(counting, keys=60):
        app.define(new)
        pods = [replace(app, pod).wait_until_ready() for pod in pods]
        wait_for_resizes(app, 1)
        app.define(old)
        pods = [replace(app, pod).wait_until_ready() for pod in pods]
    assert internal_topics(app)["counts-changelog-1"] == 5


@pytest.mark.long
def test_a_repartition_with_no_store_changes_its_count_and_keeps_each_key_in_order(app):
    steps = "[stream: {topic: $input}, {repartition: {partitions: %d}, name: wide}, to: {topic: $output}]"
    app.define(steps % 2, processingGuarantee="at_least_once").create_topics(input=2, output=1)
    instance = app.start().wait_until_ready()
    app.define(steps % 5, processingGuarantee="at_least_once")
    instance, sent = replace(app, instance), []
    while "tidied" not in stages(app):
        send(app, "input", batch := [(f"k{key}", len(sent)) for key in range(10)])
        sent += batch
    eventually(lambda: sorted(pairs(app, "output"), key=lambda pair: pair[0]), sorted(sent))
    assert internal_topics(app) == {"wide-repartition-1": 5}


@pytest.mark.long
def test_queries_and_earlier_dead_letters_find_the_new_partitions(kafka, tmp_path):
    steps = """
        - stream: {topic: $input}
        - repartition: {partitions: %d}
        - mapValues: checked(value)
        - groupBy: key
        - reduce: {store: sums, add: acc + value}
    """
    code = f"import os\ndef checked(value): return value if value < 9 or os.stat('{tmp_path}/fixed') else 0"
    keys = [f"key-{number:02}" for number in range(20)]
    with contextlib.closing(Queried(kafka, tmp_path)) as app:
        spec = {"queries": {"token": {"file": str(app.token_file)}}, "onError": {"deadLetterTopic": "$dead"}}
        app.define(steps % 5, code=code, **spec).create_topics(input=2)
        send(app, "input", [(key, value) for key in keys for value in (1, 10)])
        instance = app.start()
        eventually(lambda: len(app.read("dead")), len(keys))
        app.define(steps % 3, code=code, **spec)
        instance = replace(app, instance)
        wait_for_resizes(app, 1)
        (tmp_path / "fixed").touch()
        run(HEADRACE, "dead-letters", "replay", app.path)
        eventually(lambda: app.rows(instance, "sums"), [(key, 11) for key in keys])


@pytest.mark.long
def test_an_app_that_has_moved_stops_if_its_lineage_is_deleted(app):
    counting = Counting(app, partitions=1, steps=counting_in(1))
    counting.feed()
    instance = app.start()
    counting.check()
    app.define(counting_in(2))
    instance = replace(app, instance)
    wait_for_resizes(app, 1)
    app.kafka.delete_topic(app.topic("slots"))
    counting.feed()
    assert "only it said which topics hold the app's stores" in instance.wait_for_problem("StateLost")
    assert Counter(map(tuple, counting.updates().values())).keys() <= {(1,), (1, 2)}
    leave(instance)
    assert reset(app, "--yes").exit_code == 0
    assert internal_topics(app) == {}
