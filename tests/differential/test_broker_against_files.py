"""A replay on Kafka equals the run on files. `make differential` tries more seeds."""

import contextlib

from tests.differential.brokered import Delivery, compare
from tests.differential.topologies import random_case
from tests.harness.kafka import KafkaCluster
from tests.kafka.apps import App


def test_random_topologies_answer_as_on_files_though_the_app_is_killed(tmp_path):
    cases = [random_case(seed) for seed in range(5)]
    delivery = Delivery(threads=2, stop="SIGKILL", loses_state=False, preloaded_bursts=2)
    with KafkaCluster() as kafka, contextlib.closing(App(kafka, tmp_path)) as app:
        expected, found = compare(app, cases, delivery)
    assert found == {}
    assert sum(answer.total() for answer in expected.values()) > 30
