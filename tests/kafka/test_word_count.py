import os
import shutil
import signal

import pytest

from tests.kafka.apps import WORDCOUNT_STEPS
from tests.samples import book_lines, count_words

LINES = book_lines()


@pytest.mark.parametrize("guarantee", ["exactly_once_v2", "at_least_once"])
def test_two_instances_of_two_threads_count_a_book(app, guarantee):
    app.define(WORDCOUNT_STEPS, processingGuarantee=guarantee).create_topics(input=4, output=2)
    instances = [app.start(name, threads=2) for name in ("pod-0", "pod-1")]

    def tasks_by_thread():
        threads = [thread for each in instances for thread in each.status()["threads"]]
        return sorted([task["id"] for task in t["tasks"] if task["state"] == "running"] for t in threads)

    one_slot_each = [[f"0_{slot}", f"1_{slot}"] for slot in range(4)]
    instances[0].wait_until("one slot a thread", lambda: tasks_by_thread() == one_slot_each)
    app.produce_lines(LINES)

    app.wait_for_table(count_words(LINES))
    for instance in instances:
        instance.wait_until_drained()
    consumed = sum(
        each.metric("headrace_records_consumed_total", topic=app.topic("input")) for each in instances
    )
    assert consumed == len(LINES)


def test_a_restart_reads_no_changelog_and_a_wiped_disk_reads_it_all(app):
    app.define(WORDCOUNT_STEPS).create_topics(input=2, output=1)
    app.produce_lines(LINES)
    first = app.start()
    app.wait_for_table(count_words(LINES))
    first.stop()

    second = app.start().wait_until_ready()
    assert second.metric("headrace_records_restored_total") == 0
    second.stop()

    shutil.rmtree(second.state_dir)
    third = app.start().wait_until_ready()
    assert third.metric("headrace_records_restored_total") == len(app.read("word-counts-changelog"))
    app.produce_lines(LINES)
    app.wait_for_table(count_words(LINES * 2))


def test_counts_are_exact_when_threads_are_killed_mid_stream(app):
    app.define(WORDCOUNT_STEPS).create_topics(input=4, output=1)
    instance = app.start(threads=2).wait_until_ready()
    for kills in range(1, 4):
        consumed = instance.metric("headrace_records_consumed_total")
        app.produce_lines(LINES)
        instance.wait_until("work", lambda n=consumed: instance.metric("headrace_records_consumed_total") > n)
        os.kill(instance.thread_pid(kills % 2), signal.SIGKILL)
        instance.wait_until(
            "a restart", lambda n=kills: instance.metric("headrace_thread_restarts_total") == n
        )
        instance.wait_until_ready()

    app.wait_for_table(count_words(LINES * 3))


def test_threads_come_and_go_without_waiting_for_a_timeout(app):
    app.define(WORDCOUNT_STEPS, failoverTimeout="10m").create_topics(input=4, output=1)
    instance = app.start(threads=1)
    for threads in (1, 3, 2):
        instance.set_threads(threads)
        app.produce_lines(LINES)
        instance.wait_until(
            f"{threads} working threads",
            lambda n=threads: (
                [bool(t["tasks"]) for t in instance.status()["threads"]] == [True] * n
                and len(instance.running_tasks()) == 8
            ),
        )
    app.wait_for_table(count_words(LINES * 3))

    instance.set_threads(0)
    instance.wait_until("no threads", lambda: instance.status()["threads"] == [])
    assert app.kafka.describe_group(app.id).members == []
