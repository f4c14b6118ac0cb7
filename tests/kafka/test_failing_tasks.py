"""A fault costs as little as it can: one task, and then only one thread."""

import pytest

from tests.harness.waiting import wait_for
from tests.kafka.counting import COUNT_STEPS, Counting
from tests.kafka.steady_input import steady_input

CHECKED = COUNT_STEPS.replace("- groupBy", "- peek: check(key)\n    - groupBy")
FAILS_WHILE_BROKEN = """
import os
def check(key):
    if key == "key-0" and os.path.exists(os.environ.get("BROKEN", "")):
        %s
"""


@pytest.mark.parametrize("how", ["raise ValueError('broken')", "os._exit(7)"], ids=["raises", "dies"])
def test_a_failing_task_is_parked_while_its_threads_others_run_and_heals_unaided(app, tmp_path, how):
    (broken := tmp_path / "broken").touch()
    counting = Counting(app, 3, CHECKED, code=FAILS_WHILE_BROKEN % how)
    instance = app.start(env={"BROKEN": str(broken)}).wait_until_ready()
    with steady_input(counting):
        instance.wait_until("two failures", lambda: [task["failures"] for task in instance.parked()] >= [2])
        stuck = int(instance.wait_until("the parked task", instance.parked)[0]["id"][2:])
        free = {m.key().decode() for m in app.read("input") if m.partition() != stuck}
        wanted = {key: counting.expected[key] + 1 for key in free}
        wait_for("the others to go on", lambda: all(app.table().get(k, 0) >= n for k, n in wanted.items()))
        assert "key-0" not in app.table() and not instance.status()["ready"]
        broken.unlink()
        instance.wait_until_ready()
    if "raise" in how:
        assert instance.metric("headrace_thread_restarts_total") == 0
        assert instance.metric("headrace_aborts_total") <= 1


def test_a_task_that_fails_on_one_pod_goes_to_another_and_the_first_stays_unready(app, tmp_path):
    (broken := tmp_path / "broken").touch()
    counting = Counting(app, 1, CHECKED, code=FAILS_WHILE_BROKEN % "raise ValueError('broken')")
    sick = app.start("pod-0", env={"BROKEN": str(broken)}).wait_until_ready()
    counting.feed()
    sick.wait_for_problem("RecordFailed")
    healthy = app.start("pod-1")
    counting.check()
    assert healthy.running_tasks() == {"0_0"}
    assert "broken" in sick.wait_for_problem("RecordFailed")


# No record is to blame for this one.
DIES_IN_EVERY_COMMIT = """
import os
from headrace._kafka.tasks.writer import KafkaWriter
if "SICK" in os.environ:
    KafkaWriter.commit = lambda *_: os._exit(7)
"""


def test_a_thread_that_keeps_crashing_gives_its_tasks_to_a_healthy_one(app):
    counting = Counting(app, 2, code=DIES_IN_EVERY_COMMIT, failoverTimeout="5m")
    sick = app.start("pod-0", env={"SICK": "1"})
    sick.wait_for_problem("ThreadCrashed")
    healthy = app.start("pod-1")
    counting.feed()
    counting.check()
    assert healthy.running_tasks() == {"0_0", "0_1"}
    assert "exit code 7" in sick.wait_for_problem("ThreadCrashed")


def test_a_parked_task_has_a_lag_and_its_tries_harm_no_record(app, tmp_path):
    (broken := tmp_path / "broken").touch()
    counting = Counting(app, 1, CHECKED, code=FAILS_WHILE_BROKEN % "raise ValueError('broken')")
    counting.feed(keys=50)
    instance = app.start(env={"BROKEN": str(broken)})
    instance.wait_until("the lag", lambda: [task["lag"] for task in instance.parked()] == [50])
    instance.wait_until("a second try", lambda: instance.metric("headrace_record_errors_total") >= 2)
    assert not any(failed for _, failed in instance.status()["outcomes"].values())


@pytest.mark.long
def test_a_record_that_kills_the_whole_instance_is_named_and_then_keeps_only_its_task_down(app, tmp_path):
    (broken := tmp_path / "broken").touch()
    counting = Counting(app, 3, CHECKED, code=FAILS_WHILE_BROKEN % "os.killpg(0, 9)")
    counting.feed()
    env = {"BROKEN": str(broken), "HEADRACE_LAST_WORDS_FILE": str(tmp_path / "last-words")}
    for _ in range(3):
        instance = app.start(env=env)
        wait_for("the instance to die", lambda instance=instance: not instance.server.running)
    [record] = [message for message in app.read("input") if message.key() == b"key-0"]
    place = f"{record.topic()}, partition {record.partition()}, offset {record.offset()}"
    assert place in (tmp_path / "last-words").read_text()

    instance = app.start(env=env)
    assert place in instance.wait_for_problem("InstanceKilled")
    instance.wait_until("the other tasks", lambda: len(instance.running_tasks()) == 2)
    broken.unlink()
    counting.check()
