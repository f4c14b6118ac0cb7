import struct

from confluent_kafka import TopicCollection
from confluent_kafka.admin import ConfigResource, NewPartitions

from tests.kafka.apps import WORDCOUNT_STEPS
from tests.kafka.json_records import send


def describe(app, name):
    topic, admin = app.topic(name), app.kafka.admin
    partitions = admin.describe_topics(TopicCollection([topic]))[topic].result().partitions
    (config,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    return len(partitions), len(partitions[0].replicas), config.result()["cleanup.policy"].value


def test_a_missing_input_is_named_and_waited_for(app):
    instance = app.define(WORDCOUNT_STEPS).start()
    assert app.topic("input") in instance.wait_for_problem("MissingTopics")
    assert (instance.get("/healthz")[0], instance.get("/readyz")[0]) == (200, 503)

    app.create_topics(input=3)
    instance.wait_until_ready()
    assert instance.get("/readyz")[0] == 200
    assert instance.metric("headrace_thread_restarts_total") == 0
    assert describe(app, "slots")[0] == 3
    assert describe(app, "output") == (3, 1, "delete")
    assert describe(app, "word-counts-repartition") == (3, 1, "delete")
    assert describe(app, "word-counts-changelog") == (3, 1, "compact")


def test_more_replicas_than_brokers_is_a_problem_that_says_so(app):
    kafka = {"bootstrapServers": app.kafka.bootstrap_servers, "replicationFactor": 3}
    app.define(WORDCOUNT_STEPS, kafka=kafka).create_topics(input=1)
    assert "replication factor" in app.start().wait_for_problem("KafkaRefused").lower()


def test_new_input_partitions_are_picked_up_and_leave_the_store_alone(app):
    app.define(WORDCOUNT_STEPS).create_topics(input=1, output=1)
    app.produce_lines(["a b"] * 20)
    instance = app.start()
    app.wait_for_table({"a": 20, "b": 20})

    app.kafka.admin.create_partitions([NewPartitions(app.topic("input"), 3)])[app.topic("input")].result()
    instance.wait_until("the new tasks", lambda: instance.running_tasks() == {"0_0", "0_1", "0_2", "1_0"})
    app.produce_lines(["a c"] * 20)
    app.wait_for_table({"a": 40, "b": 20, "c": 20})


def test_keys_values_and_timestamps_cross_a_repartition(app):
    app.define("""
        - stream: {topic: $input, key: int, value: double}
        - map: {key: key + 1, value: value * 2}
        - repartition: {partitions: 5}
        - to: {topic: $output, key: long, value: double}
    """).create_topics(input=2, output=1)
    app.produce("input", [(struct.pack(">i", -2), struct.pack(">d", 1.25), 1234)])
    instance = app.start()
    (message,) = instance.wait_until("output", app.read)
    assert message.key() == b"\xff" * 8
    assert message.value() == struct.pack(">d", 2.5)
    assert message.timestamp()[1] == 1234
    assert describe(app, "slots")[0] == 5


def test_a_store_may_have_fewer_partitions_than_another_input_of_its_tasks(app):
    app.define("""
    - {name: wide, stream: {topic: $wide}}
    - {name: narrow, stream: {topic: $narrow}}
    - groupBy: key
    - count: {store: counts}
    - to: {topic: $counts}
    - {from: narrow, merge: [wide]}
    - groupBy: value
    - count: {store: totals}
    - to: {topic: $output}
    """).create_topics(wide=4, narrow=2, counts=1, output=1)
    keys = [f"key{number}" for number in range(20)]
    for runs in (1, 2):
        for name in ("wide", "narrow"):
            send(app, name, [(key, name) for key in keys])
        instance = app.start(state=f"empty-{runs}").wait_until_ready()
        app.wait_for_table(dict.fromkeys(keys, runs), "counts")
        app.wait_for_table({"wide": 20 * runs, "narrow": 20 * runs})
        instance.stop()
