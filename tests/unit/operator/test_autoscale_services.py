"""The autoscaler on threads that wait: each is all but idle, and gets 500 answers a second."""

import pytest
from msgspec.structs import replace

from benchmarks.simulation import scaled
from benchmarks.simulation.model import Model
from headrace.model.report import OutsideReport

STEP = "step 2 (mapAsync)"
OWN_SHARE = 0.02


class Waiting(Model):
    def __init__(self, threads):
        super().__init__([1] * 8, threads)
        self.retries_a_record = 0
        self.hangs = False
        self.takes_lists = False
        """Whether the step is never idle, however few records come."""
        self._calls = {}

    def _work(self, waiting, seconds, cost):
        done = 0 if self.hangs else super()._work(waiting, seconds, cost)
        number = next((n for n, held in enumerate(self._held) if waiting and waiting[0][1] in held), None)
        records, retries, busy = self._calls.get(number, (0, 0, 0))
        took = seconds if self.takes_lists else done * cost
        self._calls[number] = (records + done, retries + done * self.retries_a_record, busy + took)
        return done

    def _thread(self, number):
        report = super()._thread(number)
        records, retries, seconds = self._calls.get(number, (0, 0, 0))
        tasks = [
            replace(task, busy_seconds=OWN_SHARE * task.busy_seconds, outside_seconds=task.busy_seconds)
            for task in report.tasks
        ]
        outside = {STEP: OutsideReport(round(records), round(retries), seconds)}
        return replace(report, tasks=tasks, busy_seconds=OWN_SHARE * report.busy_seconds, outside=outside)


class App(scaled.Scaled):
    def __init__(self, threads=1):
        super().__init__(Waiting(threads))
        self.decisions = []

    def feed(self, rate, seconds):
        """Returns the reason and the threads of each decision in that time."""
        self.decisions += (made := self.run([rate] * seconds))
        return [(each.reason, each.size.total) for each in made]


def test_it_grows_against_a_service_that_scales_by_no_more_than_doubling():
    app = App()
    assert app.feed(300, 60) == []
    assert app.feed(2500, 500) == [("ScaledUp", 2), ("ScaledUp", 4), ("ScaledUp", 8)]
    assert f"as {STEP} allows" in app.decisions[0].message
    assert (app.model.seconds_behind, app.autoscaler.limit) == (0, None)


def test_growth_against_a_service_that_is_the_limit_is_undone():
    app = App()
    app.model.shared_limit = 500
    assert app.feed(400, 60) + app.feed(1500, 600) == [("ScaledUp", 2), ("GrowthUndone", 1)]
    assert f"What {STEP} waits for is the limit" in app.decisions[1].message
    assert app.autoscaler.limit.reason == "ServiceLimit" and STEP in app.autoscaler.limit.message


def test_growth_is_kept_as_far_as_the_service_followed_it():
    app = App()
    app.model.shared_limit = 1000
    app.feed(400, 60)
    assert app.feed(3000, 600) == [("ScaledUp", 2), ("ScaledUp", 4), ("GrowthUndone", 2)]
    assert app.autoscaler.limit.reason == "ServiceLimit"


def test_a_service_that_refuses_calls_gets_no_more_threads_until_it_stops():
    app = App()
    app.model.retries_a_record = 0.3
    assert app.feed(700, 300) == []
    assert app.autoscaler.limit.reason == "ServiceLimit" and "calls again" in app.autoscaler.limit.message
    app.model.retries_a_record = 0
    assert app.feed(700, 60)[0] == ("ScaledUp", 2)


@pytest.mark.parametrize("healthy_seconds", [60, 0], ids=["later", "from the start"])
def test_the_size_holds_while_a_service_hangs(healthy_seconds):
    app = App(4)
    app.feed(1300, healthy_seconds)
    app.model.hangs = True
    assert app.feed(1300, 900) == []
    if healthy_seconds:
        assert app.autoscaler.limit.reason == "ServiceLimit" and "no answer" in app.autoscaler.limit.message


def test_a_thread_that_waits_is_not_taken_for_idle():
    app = App(4)
    assert app.feed(1300, 900) == []
    assert app.feed(200, 700) == [("ScaledDown", 1)]


def test_a_sink_that_is_never_idle_makes_no_app_grow_that_keeps_up():
    app = App()
    app.model.takes_lists = True
    assert app.feed(100, 900) == []


def test_an_app_with_such_a_sink_shrinks_again_after_a_peak():
    app = App()
    app.model.takes_lists = True
    assert app.feed(100, 30) + app.feed(1300, 300) == [("ScaledUp", 2), ("ScaledUp", 4)]
    assert app.feed(100, 900) == [("ScaledDown", 1)]
