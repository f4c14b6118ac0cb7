"""Each batch gives the same rows as in Spark, in the same order for any one key and window."""

import pytest

from tests.parity.spark.allowances import of_headrace, of_spark
from tests.parity.spark.scenarios import SCENARIOS
from tests.parity.spark.subject import run_headrace


def by_key(rows):
    # Spark's order among keys is that of a hash table. The sort is stable.
    return sorted(rows, key=lambda row: (str(row[0]), row[2:]))


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_batch_has_the_same_output(spark, name):
    scenario, peer = SCENARIOS[name], spark[name]
    ours = run_headrace(scenario, peer["batches"])

    for batch, expected, rows in zip(peer["batches"], peer["outputs"], ours["outputs"], strict=True):
        assert by_key(of_headrace(scenario, rows)) == by_key(of_spark(scenario, expected)), batch
    # Elsewhere Spark's count takes in null keys, or rows that it has already combined.
    if scenario.query == "deduplicate":
        assert ours["late"] == peer["late"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_input_reaches_what_the_scenario_is_about(spark, name):
    scenario, peer = SCENARIOS[name], spark[name]
    rows = [row for output in peer["outputs"] for row in of_spark(scenario, output)]

    assert len(rows) >= 20
    assert (peer["late"] > 0) == scenario.drops_late_records
    if scenario.query == "aggregate":
        assert any(count > 1 for _, (count, *_), *_ in rows)
    if scenario.query == "deduplicate":
        assert len(rows) + peer["late"] < sum(map(len, peer["batches"]))
    if name == "deduplicate-within-watermark":
        assert len({key for key, *_ in rows}) < len(rows), "no key came back after it was forgotten"
    if name == "group-state-timeouts":
        assert any(value.startswith("timed out") for _, value in rows)
