"""The real meter and decisions, on a model of an app whose threads each handle 500 records a second."""

import re

import pytest

from benchmarks.simulation import scaled
from benchmarks.simulation.model import TICK, Model
from benchmarks.simulation.nodes import IDEAL, NODES, Cost, Node
from headrace_operator.autoscale.autoscaler import Autoscaler
from headrace_operator.size import Size

SEEDS = range(5)


class Scaled:
    def __init__(self, weights=(1,) * 12, count=1, node=IDEAL, **autoscale):
        self.model = Model(weights, count, node)
        self.control = scaled.Scaled(self.model, **autoscale)
        self.decisions = []

    def run(self, rate, seconds):
        """Returns the reason and size of each decision in that time."""
        self.decisions += (made := self.control.run([rate] * (seconds // TICK)))
        return [(each.reason, each.instances, each.threads) for each in made]

    @property
    def limit(self):
        return self.control.autoscaler.limit


@pytest.mark.parametrize(
    ("rate", "threads"), [(900, 3), (1300, 4), (1700, 5), (2500, 7), (3500, 10), (5500, 15)]
)
def test_one_step_reaches_any_size_that_the_work_needs(rate, threads):
    app = Scaled([1] * 60, instances={"max": 20}, threads={"max": 1})
    assert app.run(300, 60) == []
    [(reason, instances, _)] = app.run(rate, 150)
    assert reason == "ScaledUp" and threads <= instances <= threads + 1
    assert app.model.seconds_behind == 0


@pytest.mark.parametrize(
    ("rate", "instances", "threads"), [(900, 1, 3), (1300, 1, 4), (1900, 2, 3), (3500, 3, 4)]
)
def test_threads_come_first_and_no_thread_is_crowded_by_slots_that_cannot_be_split(rate, instances, threads):
    app = Scaled()
    assert app.run(300, 60) + app.run(rate, 900) == [("ScaledUp", instances, threads)]
    # Offsets are whole numbers, and the model's records are not.
    figures = re.search(r"([\d,]+) records/s arrive.* handles (\d+)/s", app.decisions[0].message).groups()
    assert [int(each.replace(",", "")) for each in figures] == pytest.approx([rate, 500], abs=3)
    assert app.model.seconds_behind == 0


def test_uneven_partitions_get_a_count_that_does_not_divide_them():
    app = Scaled([8] * 4 + [1] * 8, 12, instances={"max": 12}, threads={"max": 1})
    assert app.run(1750, 900) == [("ScaledDown", 5, 1)]
    assert app.model.seconds_behind == 0


@pytest.mark.parametrize("node", ["quiet", "busy"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_step_on_a_real_node_takes_one_action_up_and_one_back(node, seed):
    low, [grown], [shrunk] = scaled.load_step(NODES[node], seed)
    assert (low, shrunk.size.total) == ([], 1)
    assert 4 <= grown.size.total <= 6 and grown.time.timestamp() <= 30 + 6


def last_sizes(**traits):
    return [scaled.load_step(NODES["overloaded"], seed, **traits)[2][-1:] for seed in SEEDS]


def test_slow_commits_keep_an_app_large_only_if_they_pass_for_work():
    assert all(each and each[0].size.total == 2 for each in last_sizes())
    assert not any(each and each[0].size.total < 6 for each in last_sizes(tells_waits_apart=False))


@pytest.mark.parametrize("high_seconds", [12, 18, 24])
def test_input_that_falls_soon_after_growth_is_no_shared_limit(high_seconds):
    runs = (scaled.load_step(NODES["overloaded"], seed, high_seconds) for seed in SEEDS)
    assert {each.reason for run in runs for phase in run for each in phase} == {"ScaledUp", "ScaledDown"}


def test_waiting_for_a_cpu_is_no_work_until_the_work_has_its_threads_and_still_falls_behind():
    app = Scaled([1] * 60, node=Node(Cost(2, 2), Cost(2, 2)), instances={"max": 20}, threads={"max": 1})
    [first, second] = app.run(100, 30) + app.run(1400, 900)
    assert first[1] <= 5 < second[1] <= 8
    assert "waiting for a CPU for 50%" in app.decisions[1].message
    assert app.model.seconds_behind == 0


def test_growth_on_a_node_with_no_more_cpu_is_undone():
    app = Scaled(instances={"max": 1})
    app.model.cores = 1
    app.run(400, 60)
    assert app.run(1500, 600) == [("ScaledUp", 1, 4), ("GrowthUndone", 1, 1)]


def test_a_burst_that_will_be_gone_in_time_changes_nothing():
    app = Scaled()
    assert app.run(250, 60) + app.run(1000, 3) + app.run(250, 300) == []


def test_it_shrinks_only_after_the_delay():
    app = Scaled(count=12)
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
