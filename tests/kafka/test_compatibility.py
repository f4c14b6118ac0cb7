"""Pods refuse a topology that would misread or strand state, with no operator to ask."""

import json

from tests.harness.waiting import wait_for
from tests.kafka.counting import COUNT_STEPS, Counting

FILTERED = COUNT_STEPS.replace("- groupBy", "- filter: key\n    - groupBy")
WINDOWED = COUNT_STEPS.replace("- count", "- window: {type: tumbling, size: 1m, grace: 0s}\n    - count")


def replace(instance, app, steps, **spec):
    instance.stop()
    return app.define(steps, **spec).start()


def topics(app):
    return {topic for topic in app.kafka.admin.list_topics(timeout=10).topics if topic.startswith(app.id)}


def test_a_filter_above_a_count_passes_and_a_window_is_refused_until_it_is_undone(app):
    counting = Counting(app, partitions=2)
    counting.feed()
    instance = app.start()
    counting.check()

    instance = replace(instance, app, WINDOWED)
    counting.feed()
    message = instance.wait_for_problem("IncompatibleChange")
    assert "the store 'counts' was written with window: none" in message
    assert "spec.discardStores" in message
    assert (instance.get("/healthz")[0], instance.get("/readyz")[0]) == (200, 503)
    assert instance.metric("headrace_thread_restarts_total") == 0

    replace(instance, app, FILTERED)
    counting.check()
    (record,) = app.read("slots")
    assert [each["name"] for each in json.loads(record.value())["signatures"]] == ["counts"]


def test_a_renamed_store_needs_discarding_and_the_old_topology_can_still_come_back(app):
    counting = Counting(app, partitions=1)
    counting.feed()
    instance = app.start()
    counting.check()

    before, renamed = topics(app), COUNT_STEPS.replace("store: counts", "store: fresh")
    instance = replace(instance, app, renamed)
    assert "add 'counts' to spec.discardStores" in instance.wait_for_problem("IncompatibleChange")
    assert topics(app) == before

    instance = replace(instance, app, renamed, discardStores=["counts"]).wait_until_ready()
    assert topics(app) == before | {app.topic("fresh-changelog")}
    replace(instance, app, COUNT_STEPS)
    counting.feed()
    counting.check()


def test_of_two_conflicting_topologies_that_start_at_once_one_runs(app):
    app.define(COUNT_STEPS).create_topics(input=4, output=1)
    first = app.start("pod-0", threads=2)
    app.path = app.path.with_suffix(".other.json")
    second = app.define(WINDOWED).start("pod-1", threads=2)

    def outcome(instance):
        threads = instance.status()["threads"]
        return [thread["problem"]["reason"] if thread["problem"] else thread["state"] for thread in threads]

    expected = [["IncompatibleChange"] * 2, ["running"] * 2]
    wait_for("one to win", lambda: sorted(map(outcome, (first, second))) == expected, 60)


def test_deleting_a_changelog_frees_its_name_without_a_restart(app):
    app.define(COUNT_STEPS).create_topics(input=1, output=1)
    instance = replace(app.start().wait_until_ready(), app, WINDOWED)
    instance.wait_for_problem("IncompatibleChange")
    changelog = app.topic("counts-changelog")
    app.kafka.admin.delete_topics([changelog])[changelog].result()
    instance.wait_until_ready()
