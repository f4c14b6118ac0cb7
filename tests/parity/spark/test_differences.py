"""Fails if either system stops doing what docs/differences.md says."""

import pytest

from tests.parity.spark.differences import DIFFERENCES
from tests.parity.spark.subject import run_headrace


@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_difference_from_spark(spark, name):
    pinned = DIFFERENCES[name]
    outputs = [sorted(rows, key=lambda row: (row[0], row[2:])) for rows in spark[name]["outputs"]]

    assert outputs == pinned.spark
    assert run_headrace(pinned.scenario, pinned.batches)["outputs"] == pinned.headrace
