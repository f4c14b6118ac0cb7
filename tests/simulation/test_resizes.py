"""To see what happened in a schedule that fails, give `run_schedule` its seed and `print`."""

from collections import Counter

import pytest

from tests.simulation.resizes.sabotage import SABOTAGES
from tests.simulation.resizes.schedules import run_schedule
from tests.simulation.world import Violation


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 5000), marks=pytest.mark.long)], ids=["few", "many"]
)
def test_counts_are_exact_and_the_app_ends_with_the_partitions_that_its_spec_asks_for(seeds):
    reached = Counter()
    for seed in seeds:
        try:
            reached += run_schedule(seed)
        except Violation as violation:
            pytest.fail(f"seed {seed}: {violation}")
    assert min(reached[each] for each in ("switched", "calledOff", "it took too long")) > len(seeds) / 10


@pytest.mark.parametrize(
    "sabotage",
    [*SABOTAGES[:3], *(pytest.param(it, marks=pytest.mark.long) for it in SABOTAGES[3:])],
    ids=lambda each: each.__name__.strip("_"),
)
def test_the_schedules_catch_a_rule_that_is_taken_out(sabotage):
    def has_a_wrong_count(seed):
        try:
            run_schedule(seed)
        except Violation as violation:
            return "a wrong count" in str(violation)
        return False

    with sabotage():
        seed = next(filter(has_a_wrong_count, range(20_000)))
    run_schedule(seed)
