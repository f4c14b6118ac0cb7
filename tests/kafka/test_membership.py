import os
import signal
from contextlib import closing

import pytest
from confluent_kafka import Consumer

from tests.harness.processes import freeze
from tests.kafka.counting import COUNT_STEPS, Counting


def test_a_restart_within_the_failover_timeout_causes_no_rebalance(app):
    counting = Counting(app, 4)
    stays, restarts = app.start("pod-0"), app.start("pod-1")
    app.wait_until_settled([stays, restarts], tasks=4)
    before = app.slots(), stays.metric("headrace_rebalances_total")
    for end in (lambda instance: instance.stop(), lambda instance: instance.kill()):
        counting.feed()
        end(restarts)
        restarts = app.start("pod-1")
        counting.check()
        app.wait_until_settled([stays, restarts], tasks=4)
    assert (app.slots(), stays.metric("headrace_rebalances_total")) == before


def test_only_a_dead_pods_tasks_move_and_they_come_back_with_no_stale_rows(app):
    counting = Counting(app, 6, failoverTimeout="2s")
    instances = [app.start(f"pod-{number}") for number in range(3)]
    app.wait_until_settled(instances, tasks=6)
    counting.feed(keys=60)
    counting.check()
    before = [instance.running_tasks() for instance in instances[:2]]

    instances.pop().kill()
    counting.feed(keys=60)
    counting.check()
    app.wait_until_settled(instances, tasks=6)
    assert all(tasks < instance.running_tasks() for tasks, instance in zip(before, instances, strict=True))

    # The survivors give those tasks back, and later take them again, after others have changed them.
    instances.append(app.start("pod-2"))
    app.wait_until_settled(instances, tasks=6)
    counting.feed(keys=60)
    counting.check()
    instances.pop().stop(signal.SIGINT)
    counting.feed(keys=60)
    counting.check()


def test_a_task_that_moves_within_a_pod_keeps_its_files(app):
    counting = Counting(app, 4)
    instance = app.start()
    counting.feed()
    counting.check()
    instance.set_threads(2)
    instance.wait_until("a second thread", lambda: len(instance.status()["threads"]) == 2)
    app.wait_until_settled([instance], tasks=4)
    counting.feed()
    counting.check()
    assert instance.metric("headrace_records_restored_total") == 0


def test_the_files_of_tasks_that_have_left_are_deleted_after_the_delay(app):
    Counting(app, 4, stateCleanupDelay="1s")
    first = app.start("pod-0").wait_until_ready()

    def partitions_on_disk():
        return {f"0_{path.name}" for path in first.state_dir.glob("*/counts/*") if path.is_dir()}

    assert len(partitions_on_disk()) == 4
    app.wait_until_settled([first, app.start("pod-1")], tasks=4)
    first.wait_until("only its own tasks' files", lambda: partitions_on_disk() == first.running_tasks())


def test_of_two_processes_with_one_name_the_older_exits_and_does_not_fight_back(app):
    counting = Counting(app, 2)
    older = app.start("pod-0").wait_until_ready()
    counting.feed()
    newer = app.start("pod-0", state="elsewhere").wait_until_ready()
    counting.feed()
    newer.wait_until("the older to exit", lambda: not older.server.running)
    counting.feed()
    counting.check()
    assert "error: another process runs with this instance's name" in older.log()
    assert newer.metric("headrace_aborts_total") == newer.metric("headrace_thread_restarts_total") == 0


def test_a_thread_that_is_fenced_before_its_first_assignment_joins_again(app):
    """A new coordinator does that too, in favour of the thread's dead predecessor."""
    counting = Counting(app, 2, failoverTimeout="60s")
    frozen = app.start("pod-1").wait_until_ready()
    freeze(frozen.thread_pid())
    joining = app.start("pod-0")
    joining.wait_until("a rebalance that cannot end", lambda: "pod-0-0" in app.members())
    settings = {"group.id": app.id, "group.instance.id": "pod-0-0", "group.protocol": "classic"}
    settings |= {"bootstrap.servers": app.kafka.bootstrap_servers}
    with closing(Consumer(settings | {"partition.assignment.strategy": "cooperative-sticky"})) as ghost:
        ghost.subscribe([app.topic("input")])
        joining.wait_until("its thread's restart", lambda: joining.metric("headrace_thread_restarts_total"))
        joining.wait_until("its place back", lambda: (heard := ghost.poll(0)) is not None and heard.error())
        os.kill(frozen.thread_pid(), signal.SIGCONT)
    app.wait_until_settled([frozen, joining], tasks=2)
    counting.feed()
    counting.check()


# The main loop stalls with work in hand while the file that STALL names exists. Heartbeats go on.
STALLS = """
import os, time
def stall():
    if os.path.exists(os.environ["STALL"]):
        print("Stalling", flush=True)
    while os.path.exists(os.environ["STALL"]):
        time.sleep(0.05)
"""


@pytest.mark.core
def test_a_thread_that_was_dropped_while_frozen_commits_no_old_work(app, tmp_path):
    """It has no rival to fence its producer, so only the group's generation refuses the commit."""
    steps = COUNT_STEPS.replace("- groupBy", "- peek: stall()\n    - groupBy")
    counting = Counting(app, 1, steps, code=STALLS, failoverTimeout="3s")
    instance = app.start(env={"STALL": str(stall := tmp_path / "stall")}).wait_until_ready()
    stall.touch()
    counting.feed()
    instance.wait_until("the stall", lambda: "Stalling" in instance.log())
    os.kill(instance.thread_pid(), signal.SIGSTOP)
    instance.wait_until("the group to drop it", lambda: not app.members())
    stall.unlink()
    os.kill(instance.thread_pid(), signal.SIGCONT)
    counting.check()
    assert "Going back to the last commit" in instance.log()
    assert instance.metric("headrace_thread_restarts_total") == 0


# librdkafka does this only if a rebalance begins in the microseconds in which `consume` returns.
REPEATS_EACH_BATCH = """
from headrace._kafka.ownership.clients import group

class Consumer(group.Consumer):
    last = []
    def consume(self, *arguments):
        messages = super().consume(*arguments)
        again, self.last = self.last, [each for each in messages if not each.error()]
        return again + messages
group.Consumer = Consumer
"""


def test_records_that_a_rebalance_has_fetched_again_count_once(app):
    counting = Counting(app, 2, code=REPEATS_EACH_BATCH)
    counting.feed(times=5)
    instance = app.start()
    instance.wait_until("a repeat", lambda: "that came again" in instance.log())
    counting.feed()
    instance.wait_until_drained()
    counting.check()
