"""Fails if either system stops doing what docs/differences.md says."""

import pytest

from tests.parity.kafka_streams.differences import DIFFERENCES
from tests.parity.kafka_streams.subject import run_headrace


def by_record(output):
    return {number: list(map(tuple, results)) for number, results in enumerate(output) if results}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_difference_from_kafka_streams(kafka_streams, name):
    pinned = DIFFERENCES[name]

    assert by_record(kafka_streams[name]["output"]) == pinned.kafka_streams
    assert by_record(run_headrace(pinned.steps, pinned.records)) == pinned.headrace
