"""Every input that the peer gets."""

from tests.parity.spark.allowances import fit_batches
from tests.parity.spark.differences import DIFFERENCES
from tests.parity.spark.inputs import random_batches
from tests.parity.spark.peer import run_spark
from tests.parity.spark.scenarios import SCENARIOS


def spark_results(directory):
    """By the name of a scenario or a difference: its `batches`, and Spark's `outputs` and `late` count."""
    cases = {name: pinned.scenario.case(pinned.batches) for name, pinned in DIFFERENCES.items()}
    for name, scenario in SCENARIOS.items():
        batches = random_batches(seed=name, count=10 if scenario.drops_late_records else 4, size=30)
        cases[name] = scenario.case(fit_batches(scenario, batches))
    results = run_spark(cases, directory)
    return {name: case | results[name] for name, case in cases.items()}
