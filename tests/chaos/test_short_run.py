import json
import signal

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from tests.chaos import checker
from tests.chaos.deck import OF_PARTITIONS, SHARES
from tests.chaos.fleet import EXTRA, NAMES
from tests.chaos.network import CuttableKafka
from tests.chaos.targets import running_targets
from tests.chaos.trial import Settings, Trial
from tests.harness.waiting import wait_for


@pytest.fixture(scope="module")
def kafka():
    with CuttableKafka([*NAMES, EXTRA]) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with running_targets(tmp_path_factory.mktemp("targets")) as servers:
        yield servers


def test_exactly_once_survives_every_fault_of_processes_and_networks_with_standbys(kafka, servers, tmp_path):
    kinds = {kind: 1 for kind in SHARES if kind not in OF_PARTITIONS}
    with Trial(kafka, servers, tmp_path, Settings(standbys=1, state_mb=10)) as trial:
        trial.inject(kinds, len(kinds))
        verdict = checker.compare(*trial.finish())
    assert trial.done.keys() == kinds.keys()
    assert (verdict["lost"], verdict["duplicated"], verdict["unexpected"]) == (0, 0, 0), f"see {tmp_path}"


@pytest.mark.long
def test_exactly_once_survives_a_wider_input_and_a_resize(kafka, servers, tmp_path):
    with Trial(kafka, servers, tmp_path, Settings(state_mb=1), NAMES[:1]) as trial:
        trial.inject({"widen_input": 1, "fewer_partitions": 1}, 2)
        verdict = checker.compare(*trial.finish())
    assert trial.resizes.outcomes()["resizes_switched"] == 1
    assert (verdict["lost"], verdict["duplicated"], verdict["unexpected"]) == (0, 0, 0), f"see {tmp_path}"


def test_the_checker_catches_one_skipped_order_and_the_duplicates_of_at_least_once(kafka, servers, tmp_path):
    (name,) = alone = NAMES[:1]
    with Trial(kafka, servers, tmp_path, Settings(state_mb=1, guarantee="at_least_once"), alone) as trial:
        trial.fleet.instances.pop(name).stop(signal.SIGINT)
        skipped = _skip_an_order(trial.app)
        trial.fleet.start(name)
        trial.inject({"kill_thread": 1}, 4, most_at_once=1)
        expected, written = trial.finish(skipped={skipped})
    kinds = ["bucket", "file", "paid", "row", "seen", "tally", "tally row", "update", "update", "window"]
    lost = sorted(fact[:2] for fact in expected - written)
    assert lost == [(kind, skipped) for kind in kinds], f"see {tmp_path}"
    verdict = checker.compare(expected, written)
    assert verdict["lost"] == len(kinds)
    assert verdict["duplicated"] > 0


def _skip_an_order(app):
    """Move a stopped app's offset past the next order of one partition, and return that order's number."""
    admin, topic = app.kafka.admin, app.topic("orders")
    wait_for("the group to be empty", lambda: not app.members())
    asked = ConsumerGroupTopicPartitions(app.id, [TopicPartition(topic, 0)])
    answer = admin.list_consumer_group_offsets([asked], require_stable=True)[app.id].result()
    (committed,) = answer.topic_partitions

    def next_order():
        return [m for m in app.read("orders") if m.partition() == 0 and m.offset() == committed.offset]

    (order,) = wait_for("an order that the app has not read", next_order)
    moved = TopicPartition(topic, 0, committed.offset + 1, committed.metadata)
    admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(app.id, [moved])])[app.id].result()
    return json.loads(order.value())["id"]
