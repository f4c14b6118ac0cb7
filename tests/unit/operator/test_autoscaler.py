"""The real meter and decisions, on a model of an app whose threads each handle 500 records a second."""

import pytest

from benchmarks.simulation.controllers import Headrace
from benchmarks.simulation.model import TICK, Model
from headrace_operator.autoscale.autoscaler import Autoscaler
from headrace_operator.size import Size


class Scaled:
    def __init__(self, weights=(1,) * 12, threads=1, **autoscale):
        self.model = Model(weights, threads)
        self.control = Headrace(self.model, **autoscale)
        self.decisions = []

    def run(self, rate, seconds):
        """Returns the reason and size of each decision in that time."""
        earlier = len(self.decisions)
        for _ in range(seconds // TICK):
            last = self.control.decision
            self.model.advance(rate)
            self.control(self.model)
            self.decisions += [self.control.decision] * (self.control.decision is not last)
        return [(each.reason, each.instances, each.threads) for each in self.decisions[earlier:]]

    @property
    def limit(self):
        return self.control.autoscaler.limit


@pytest.mark.parametrize(
    ("rate", "instances", "threads"), [(900, 1, 3), (1300, 1, 4), (1900, 2, 3), (3500, 3, 4)]
)
def test_one_step_reaches_a_size_that_divides_the_partitions_with_threads_first(rate, instances, threads):
    app = Scaled()
    assert app.run(300, 60) == []
    assert app.run(rate, 1800) == [("ScaledUp", instances, threads)]
    assert app.model.seconds_behind == 0
    assert f"{rate:,} records/s arrive" in app.decisions[0].message
    assert "A busy thread handles 500/s" in app.decisions[0].message


def test_uneven_partitions_get_a_count_that_does_not_divide_them():
    app = Scaled(weights=[8] * 4 + [1] * 8, threads=12)
    app.control = Headrace(app.model, instances={"max": 12}, threads={"max": 1})
    assert app.run(1750, 1800) == [("ScaledDown", 5, 1)]
    assert app.model.seconds_behind == 0


def test_a_burst_that_will_be_gone_in_time_changes_nothing():
    app = Scaled()
    assert app.run(250, 60) + app.run(1000, 3) + app.run(250, 300) == []


def test_it_shrinks_only_after_the_delay():
    app = Scaled(threads=12)
    assert app.run(300, 570) == []
    assert app.run(300, 60) == [("ScaledDown", 1, 1)]


def test_it_does_not_shrink_before_a_backlog_is_gone():
    app = Scaled(instances={"max": 1}, scaleDownDelay="10s")
    app.run(6000, 300)
    assert app.limit.reason == "AtMaximum"
    while app.model.seconds_behind > 0:
        assert app.run(100, TICK) == []
    assert app.model.now > 900
    assert app.run(100, 60) == [("ScaledDown", 1, 1)]
    assert app.limit is None


def test_it_stops_at_a_thread_for_each_partition():
    app = Scaled(weights=[1] * 3)
    assert app.run(5000, 600) == [("ScaledUp", 1, 3)]
    assert app.limit.reason == "PartitionLimit"


def test_a_hot_partition_stops_growth_and_is_named():
    app = Scaled(weights=[1] * 5 + [200] + [1] * 6)
    app.run(1500, 1800)
    assert app.model.wanted <= 2
    assert app.limit.reason == "HotPartition"
    assert "Partition 5 of input" in app.limit.message


def test_useless_growth_is_undone_and_tried_again_when_the_limit_has_gone():
    app = Scaled()
    app.model.shared_limit = 500
    app.run(400, 60)
    assert [reason for reason, *_ in app.run(1500, 600)] == ["ScaledUp", "GrowthUndone"]
    assert (app.model.wanted, app.limit.reason) == (1, "GrowthDidNotHelp")
    app.model.shared_limit = 10_000
    assert [reason for reason, *_ in app.run(1500, 600)] == ["CeilingLifted", "ScaledUp"]


@pytest.mark.parametrize(("shared_limit", "kept"), [(530, 1), (600, 2)])
def test_undoing_growth_keeps_the_threads_that_give_nine_tenths_of_the_throughput(shared_limit, kept):
    app = Scaled()
    app.model.shared_limit = shared_limit
    app.run(400, 60)
    assert app.run(1500, 600)[1:] == [("GrowthUndone", 1, kept)]


def test_a_new_operator_keeps_the_size_and_the_ceiling():
    app = Scaled()
    app.model.shared_limit = 500
    app.run(1500, 300)
    app.control.autoscaler = Autoscaler()
    assert app.run(1500, 300) == []
    assert app.limit.reason == "GrowthDidNotHelp"


def test_an_idle_app_sleeps_looks_and_stays_up_only_for_new_input():
    app = Scaled(instances={"min": 0}, sleepAfter="1m", wakeInterval="5m")
    # The model goes on reporting, as the pod that is started to look would.
    app.model.resize = lambda threads: None
    assert app.run(10, 120) + app.run(0, 57) == []
    assert app.run(0, 30) == [("FellAsleep", 0, 1)]
    assert app.run(0, 300) == [("Looking", 1, 1), ("FellAsleep", 0, 1)]
    assert app.run(10, 300) == [("Looking", 1, 1), ("Woke", 1, 1)]
    assert app.control.decision.size == Size(1, 1)
