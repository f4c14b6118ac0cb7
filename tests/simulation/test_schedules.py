"""To see what happened in a schedule that fails: python -m tests.simulation.run --replay SEED"""

import pytest

from tests.simulation.run import run_seeds
from tests.simulation.sabotage import SABOTAGES
from tests.simulation.schedules import run_schedule


@pytest.mark.parametrize("first", range(0, 2000, 500))
def test_no_two_owners_commit_counts_are_exact_and_every_slot_is_owned_again(first):
    _, failures, _, _ = run_seeds(range(first, first + 500))
    assert failures == {}


def test_a_seed_replays_its_schedule():
    traces = [[], [], []]
    for seed, trace in zip((2, 2, 3), traces, strict=True):
        run_schedule(seed, trace.append)
    assert traces[0] == traces[1] != traces[2]


@pytest.mark.long
@pytest.mark.parametrize("sabotage", SABOTAGES, ids=lambda each: each.__name__.strip("_"))
def test_the_schedules_catch_a_fence_that_is_taken_out(sabotage):
    def has_two_owners(seed):
        return "two owners" in run_seeds([seed])[1].get(seed, "")

    with sabotage():
        seed = next(filter(has_two_owners, range(20_000)))
    run_schedule(seed)
