"""A move of stores to another number of partitions, as the operator shows it and scales around it."""

import pytest
from msgspec.structs import replace

from benchmarks.simulation.model import Model
from benchmarks.simulation.scaled import Scaled
from headrace.model.report import PartitionChange, ResizeReport
from headrace_operator.autoscale.readings import take_reading
from headrace_operator.autoscale.review import Review
from headrace_operator.plan.conditions import event_for, status_for
from headrace_operator.progress import Progress
from headrace_operator.size import Size
from tests.unit.operator.builders import NOW, planned, pod, revision, running_app, steered, with_pods

APP = running_app()
CHANGES = [PartitionChange("repartition", "spread", 4, 16), PartitionChange("store", "counts", 4, 16)]


def moving(*resizes):
    return with_pods(APP, *(pod(n, revision(APP), resize=resize) for n, resize in enumerate(resizes)))


def status(observed):
    return status_for(observed, steered(observed), planned(observed), Review(), NOW)


def copying(copied, total=1000):
    return ResizeReport("copying", CHANGES, copied, total)


def test_the_app_is_healthy_during_the_copy_and_says_how_far_it_is():
    result = status(moving(copying(100), copying(700)))
    ready, resizing = result.condition("Ready"), result.condition("Resizing")

    assert (result.phase, ready.status, ready.reason) == ("Healthy", "True", "Resizing")
    assert ready.message == "Moving counts from 4 to 16 partitions: about 40% of the rows are copied"
    assert (resizing.reason, result.condition("Reconciling")) == ("Copying", None)
    assert result.as_json()["resize"] == {
        "stage": "Copying",
        "percent": 40,
        "changes": [
            {"kind": "store", "name": "counts", "before": 4, "after": 16},
            {"kind": "repartition", "name": "spread", "before": 4, "after": 16},
        ],
    }


def test_its_start_and_its_end_get_an_event_and_nothing_is_left_of_it():
    before, early, late = (status(moving(each, each)) for each in (None, copying(1), copying(900)))

    events = [event_for(*pair) for pair in ((before, early), (early, late), (late, before))]
    assert [each and (each.reason, each.warning) for each in events] == [
        ("Resizing", False),
        None,
        ("Running", False),
    ]
    assert (before.resize, before.condition("Resizing")) == (None, None)


def test_an_estimate_that_is_too_low_never_says_that_the_copy_is_done():
    assert status(moving(copying(2000), None)).resize.percent == 99


def test_the_thread_that_is_furthest_gives_the_stage():
    result = status(moving(copying(1000), ResizeReport("following", CHANGES, behind=7)))
    assert (result.resize.stage, result.resize.behind, result.resize.percent) == ("Following", 7, None)
    later = status(moving(copying(1000), ResizeReport("following", CHANGES, behind=9)))
    assert later.without_gauges() == result.without_gauges()


def test_tasks_that_start_again_for_the_switch_are_put_down_to_it():
    switching = ResizeReport("switching", CHANGES)
    pods = (pod(n, revision(APP), resize=switching, task_state="restoring") for n in range(2))
    result = status(with_pods(APP, *pods))
    assert (result.phase, result.condition("Ready").reason) == ("Progressing", "Switching")


def test_a_move_that_is_blocked_stalls_the_app_while_its_tasks_run_on():
    result = status(moving(copying(1000), ResizeReport("following", CHANGES, blocked="its keys differ")))
    ready = result.condition("Ready")

    assert (result.phase, ready.status, ready.reason) == ("Failed", "False", "ResizeBlocked")
    assert ready.message == "The app runs on its old partitions, since its keys differ"
    assert result.condition("Available").status == "True"


def test_a_move_that_advances_keeps_a_rollout_within_its_deadline():
    looks = [
        copying(10),
        copying(20),
        copying(20),
        *(ResizeReport("following", behind=n) for n in (9, 12, 5)),
    ]
    progress = Progress()
    moments = [progress.note([pod(0, "new", resize=each)], n, rollout=2) for n, each in enumerate(looks)]
    assert moments == [0, 1, 1, 3, 3, 5]
    switching = [pod(0, "new", resize=ResizeReport("switching"))]
    assert [progress.note(switching, n, rollout=2) for n in (6, 7)] == [6, 7]


@pytest.mark.parametrize(("stage", "holds"), [("copying", False), ("switching", True)])
def test_the_size_holds_only_for_the_switch(stage, holds):
    reading = take_reading(moving(ResizeReport(stage, CHANGES), None), Size(2, 1))
    assert (getattr(reading, "reason", None) == "Resizing") == holds


class Reporting(Model):
    """Its threads also say what is given here."""

    def __init__(self, partitions, threads, **told):
        super().__init__([1] * partitions, threads)
        self.told = told

    def reading(self):
        reading = super().reading()
        return reading and {key: replace(thread, **self.told) for key, thread in reading.items()}


def test_at_the_limit_it_names_the_edit_and_then_uses_the_new_partitions():
    app = Scaled(Reporting(4, 1, widenings={"input": "Set `partitions: <N>` in step 2"}))
    app.run([5000] * 300)
    assert (app.decision.size.total, app.autoscaler.limit.reason) == (4, "PartitionLimit")
    # A thread handles 500 a second, and should be 75% busy.
    assert app.autoscaler.limit.message.endswith("the 4 partitions of input. Set `partitions: 16` in step 2")

    app.model.told = {"resize": copying(1)}
    app.run([5000] * 30)
    assert app.autoscaler.limit.message.endswith("A move to other partitions is under way")

    app.model = Reporting(16, 4)
    app.run([5000] * 300)
    assert (app.decision.size.total, app.autoscaler.limit) == (16, None)
    assert app.model.seconds_behind < 1


@pytest.mark.parametrize(("blocked", "reasons"), [(None, []), ("why", ["ScaledDown", "FellAsleep"])])
def test_an_idle_app_neither_shrinks_nor_sleeps_while_a_move_can_go_on(blocked, reasons):
    model = Reporting(4, 4, resize=ResizeReport("following", CHANGES, blocked=blocked))
    app = Scaled(model, instances={"min": 0}, scaleDownDelay="10s", sleepAfter="60s")
    decisions = app.run([100] * 10)
    while app.decision.instances and model.now < 200:
        decisions += app.run([0])

    assert [each.reason for each in decisions] == reasons
