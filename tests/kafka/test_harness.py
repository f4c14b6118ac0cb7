import sys

import pytest
from confluent_kafka import KafkaException, Producer

from tests.harness.kafka import KafkaCluster
from tests.harness.lifetime import ENDINGS, assert_nothing_outlives_its_owner
from tests.harness.waiting import wait_for


def values(messages):
    return [message.value() for message in messages]


def test_records_come_back_from_the_partitions_that_java_would_choose(kafka):
    kafka.create_topic("harness-records", 7)
    kafka.produce("harness-records", [(b"foobar", b"text", 1000), (b"abc", None, 2000)])

    # The hashes are those of Kafka's own UtilsTest.testMurmur2.
    assert {(m.key(), m.value(), m.timestamp()[1], m.partition()) for m in kafka.read("harness-records")} == {
        (b"foobar", b"text", 1000, (-790332482 & 0x7FFFFFFF) % 7),
        (b"abc", None, 2000, 479470107 % 7),
    }


def test_committed_reads_leave_out_aborted_and_open_transactions(kafka):
    topic = "harness-transactions"
    kafka.create_topic(topic, 1)
    producer = Producer({"bootstrap.servers": kafka.bootstrap_servers, "transactional.id": topic})
    producer.init_transactions(60)
    for value, finish in [
        (b"committed", producer.commit_transaction),
        (b"aborted", producer.abort_transaction),
        (b"open", producer.flush),
    ]:
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(60)
        finish(60)

    assert values(kafka.read(topic)) == [b"committed"]
    assert values(kafka.read(topic, "read_uncommitted")) == [b"committed", b"aborted", b"open"]
    producer.abort_transaction(60)


def test_a_missing_topic_is_an_error_and_is_not_created(kafka):
    with pytest.raises(KafkaException, match="UNKNOWN_TOPIC"):
        kafka.produce("harness-missing", [(None, b"lost")])
    with pytest.raises(KafkaException, match="UNKNOWN_TOPIC"):
        kafka.read("harness-missing")


@pytest.mark.long
def test_three_brokers_survive_the_loss_of_one():
    with KafkaCluster(brokers=3) as kafka:
        kafka.create_topic("replicated", 3)
        before = [(b"%d" % number, b"before") for number in range(20)]
        kafka.produce("replicated", before)

        coordinator = kafka.describe_group("readers").coordinator.id
        kafka.kill_broker(coordinator)
        kafka.produce("replicated", [(key, b"after") for key, _ in before])
        assert sorted(values(kafka.read("replicated"))) == [b"after"] * 20 + [b"before"] * 20

        def all_in_sync():
            partitions = kafka.admin.list_topics("replicated", timeout=5).topics["replicated"].partitions
            return [len(partition.isrs) for partition in partitions.values()] == [3, 3, 3]

        assert not all_in_sync()
        wait_for("the broker to be unlisted", lambda: len(kafka.admin.list_topics(timeout=5).brokers) == 2)
        assert kafka.describe_group("readers").coordinator.id != coordinator
        kafka.start_broker(coordinator)
        wait_for("the restarted broker to catch up", all_in_sync)


@pytest.mark.skipif(sys.platform != "linux", reason="lists processes through /proc")
@pytest.mark.parametrize("ending", ENDINGS)
def test_no_broker_outlives_the_process_that_started_it(ending):
    assert_nothing_outlives_its_owner(KafkaCluster, ending, {"java"})
