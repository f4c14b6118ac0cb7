"""Topics are deleted, made again and truncated, while the app runs and while it is stopped."""

import os
import shutil
import signal

import pytest

from tests.kafka.counting import COUNT_STEPS, Counting
from tests.kafka.mishaps import (
    COPY_STEPS,
    delete_records,
    leave,
    leave_after_fault,
    replace_topic,
    reset,
    send_numbers,
    wait_for_numbers,
)

# The rows that it has sent leave the changelog's end past the files, though they are never committed.
DIES_WHILE_COPYING = """
import os, signal
from headrace._kafka.tasks.ledger import store_moves

def send_and_die(move, writer, room, send=store_moves._send_rows):
    if sent := send(move, writer, room):
        writer._state.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    return sent

store_moves._send_rows = send_and_die
"""
# Without the monitor's rebuild, only the commit's own check stands between the old offset and the new topic.
BLIND_UNTIL_REFUSED = """
from headrace._kafka.topics import monitor
from headrace._kafka import thread

monitor._CHECK_EVERY_S = 3600
roll_back = thread.StreamThread._abandon

def roll_back_and_look(self):
    if self.tasks.running():
        monitor._CHECK_EVERY_S = 0.1
    roll_back(self)

thread.StreamThread._abandon = roll_back_and_look
"""


@pytest.mark.core
def test_an_input_that_is_made_again_is_read_from_its_start(app):
    app.define(COPY_STEPS, startFrom="latest", code=BLIND_UNTIL_REFUSED).create_topics(input=1, output=1)
    instance = app.start().wait_until_ready()
    send_numbers(app, range(100))
    wait_for_numbers(app, range(100))

    os.kill(instance.thread_pid(), signal.SIGSTOP)
    replace_topic(app, "input")
    send_numbers(app, range(100, 400))
    os.kill(instance.thread_pid(), signal.SIGCONT)
    wait_for_numbers(app, range(400))

    leave(instance)
    replace_topic(app, "input", 2)
    send_numbers(app, range(400, 1100))
    app.start()
    wait_for_numbers(app, range(1100))


def test_a_changelog_is_rebuilt_from_current_files_and_from_no_others(app):
    counting = Counting(app, 1)
    changelog = app.topic("counts-changelog")

    def run(state):
        instance = app.start(state=state)
        counting.feed()
        counting.check()
        return instance

    leave(run("stale"))
    instance = run("current")
    app.kafka.delete_topic(changelog)
    instance.wait_until("the rebuild", lambda: "Copying counts" in instance.log())
    counting.feed()
    counting.check()
    leave(instance)

    app.kafka.configure_topic(changelog, cleanup_policy="delete")
    delete_records(app, "counts-changelog")
    refused = app.start(state="stale")
    assert f"{changelog} has lost records" in refused.wait_for_problem("StateLost")
    refused.kill()
    assert app.kafka.topic_config(changelog)["cleanup.policy"] == "compact"
    leave(run("current"))
    run("empty")


def test_of_the_last_releases_changelogs_an_emptied_one_is_rebuilt_and_a_deleted_one_is_named(app):
    steps = COUNT_STEPS + "    - stream: {topic: $other}\n    - groupBy: key\n    - count: {store: others}"
    counting = Counting(app, 1, steps)
    app.create_topics(other=2)
    app.kafka.create_topic(app.topic("counts-changelog"), 1, cleanup_policy="delete")
    counting.feed()
    instance = app.start(released=True)
    counting.check()
    leave(instance)
    delete_records(app, "counts-changelog")
    app.kafka.delete_topic(app.topic("others-changelog"))
    refused = app.define(steps, code=DIES_WHILE_COPYING).start()
    refused.wait_until("a crash in the copy", lambda: refused.log().count("started as process") > 1)
    refused.kill()
    refused = app.define(steps).start()
    assert "-others-changelog was deleted" in refused.wait_for_problem("StateLost")
    refused.kill()

    app.define(steps.replace("others", "fresh"), discardStores=["others"]).start()
    counting.feed()
    counting.check()


def test_the_slots_and_the_ledger_are_made_again_but_a_lost_repartition_topic_is_named(app):
    steps = COUNT_STEPS.replace("groupBy: key", "groupBy: key + ''")
    counting = Counting(app, 1, steps, failoverTimeout="2s")
    counting.feed()
    instance = app.start()
    counting.check()
    for name in ("slots", "positions"):
        app.kafka.delete_topic(app.topic(name))
    instance.wait_until("a new start", lambda: instance.log().count("Task 1_0 is running") > 1)
    counting.feed()
    counting.check()
    leave(instance)

    app.kafka.delete_topic(app.topic("counts-repartition"))
    refused = app.start()
    assert "-counts-repartition was deleted" in refused.wait_for_problem("InputReplaced")
    leave_after_fault(app, refused)
    assert "offset 0 (now none" in reset(app, "--keep-state", "--yes").output
    app.start()
    counting.feed()
    counting.check()


def test_two_tables_restore_from_one_source_which_may_not_be_replaced_unnoticed(app):
    app.define("""
        - {stream: {topic: $input}, name: rows}
        - {toTable: {store: one}, name: one}
        - {from: rows, toTable: {store: two}, name: two}
        - stream: {topic: $asks}
        - join: {with: one, value: right}
        - join: {with: two, value: left + right}
        - to: {topic: $output}
    """).create_topics(asks=1, output=1)
    app.kafka.create_topic(app.topic("input"), 1, cleanup_policy="compact")
    send_numbers(app, range(10))
    instance = app.start().wait_until_ready()
    instance.wait_until_drained()
    leave(instance)
    shutil.rmtree(instance.state_dir)
    instance = app.start()
    send_numbers(app, range(10), "asks")
    wait_for_numbers(app, range(0, 20, 2))
    instance.wait_until("both restores", lambda: instance.metric("headrace_records_restored_total") == 20)

    replace_topic(app, "input", cleanup_policy="compact")
    assert "a table's rows are gone" in instance.wait_for_problem("InputReplaced")
