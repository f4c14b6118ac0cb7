from collections.abc import Iterator

import pytest

from tests.harness.kafka import KafkaCluster


@pytest.fixture(scope="session")
def kafka() -> Iterator[KafkaCluster]:
    """One broker for the whole tier: give each test its own topic and group names."""
    with KafkaCluster() as cluster:
        yield cluster
