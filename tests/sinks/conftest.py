import contextlib
import uuid

import pytest

from tests.harness.kafka import KafkaCluster
from tests.harness.postgres import running_postgres
from tests.harness.s3 import running_s3
from tests.kafka.apps import App


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with running_postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture
def create_table(postgres):
    """Takes the columns, and gives the name of a new table."""

    def create(columns):
        postgres.sql(f"CREATE TABLE {(name := f't{uuid.uuid4().hex[:8]}')} ({columns})")
        return name

    return create


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with running_s3(tmp_path_factory.mktemp("s3")) as s3:
        yield s3


@pytest.fixture(scope="module")
def kafka():
    with KafkaCluster() as kafka:
        yield kafka


@pytest.fixture
def app(kafka, tmp_path):
    with contextlib.closing(App(kafka, tmp_path)) as app:
        yield app
