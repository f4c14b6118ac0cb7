import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.harness.kafka import KafkaCluster
from tests.kafka.apps import App


@pytest.fixture(scope="session")
def kafka() -> Iterator[KafkaCluster]:
    """One broker for the whole tier: give each test its own topic and group names."""
    with KafkaCluster() as kafka:
        yield kafka


@pytest.fixture
def app(kafka: KafkaCluster, tmp_path: Path) -> Iterator[App]:
    with contextlib.closing(App(kafka, tmp_path)) as app:
        yield app


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "core: depends most on the broker, so it also runs on Kafka 3.9")
