"""pattern and topicFrom on a broker."""

import json
import os
from collections import Counter

from tests.harness.waiting import wait_for


def test_a_pattern_reads_each_later_topic_from_its_start_and_outlives_one_that_is_deleted(app):
    topology = """
    - stream: {pattern: '$.*'}
    - groupBy: key
    - count: {store: n}
    - to: {topic: $output}
    """
    counts = Counter()

    def write(name, records=40):
        app.produce(name, [(f"k{number % 7}".encode(), b"1") for number in range(records)])
        counts.update(f"k{number % 7}" for number in range(records))

    instance = app.define(topology, startFrom="latest").start(threads=2)
    assert "matches" in instance.wait_for_problem("MissingTopics")
    app.create_topics(m=2)
    instance.wait_until_ready()
    write("m")
    app.wait_for_table(counts)

    app.create_topics(b=5)
    write("b")
    write("m")
    app.wait_for_table(counts)

    instance.kill()
    app.create_topics(a=1)
    write("a")
    instance = app.start(threads=2)
    app.wait_for_table(counts)

    app.kafka.delete_topic(app.topic("b"))
    instance.wait_until("b to be let go", lambda: len(instance.running_tasks()) == 4)
    write("m")
    app.wait_for_table(counts)


def test_threads_and_restarts_agree_on_the_topics_within_the_limit(app):
    topology = """
    - stream: {topic: $input}
    - map: {headers: "{'n': value.n}"}
    - to: {topicFrom: "'$' + value.to", maxTopics: 3}
    """
    app.create_topics(input=4)
    app.define(topology, onError={"deadLetterTopic": "$failed"})
    names, sent = [f"t{number}" for number in range(6)], []

    def write(order):
        values = [{"to": name, "n": len(sent) + n} for n, name in enumerate(order * 10)]
        sent.extend(values)
        app.produce("input", [(str(value["n"]).encode(), json.dumps(value).encode()) for value in values])

    def made():
        return [name for name in names if app.topic(name) in app.kafka.admin.list_topics(timeout=10).topics]

    def arrived():
        return sum(len(app.read(name)) for name in [*made(), "failed"])

    instance = app.start(threads=2)
    app.wait_until_settled([instance], 4)
    write(names)
    wait_for("the first records", lambda: arrived() == len(sent))
    instance.kill()
    write(names[::-1])
    app.start(threads=2)
    wait_for("all records", lambda: arrived() == len(sent))

    assert len(made()) == 3
    for name in made():
        numbers = [int(dict(message.headers())["n"]) for message in app.read(name)]
        assert sorted(numbers) == [value["n"] for value in sent if value["to"] == name]


def test_a_chosen_topic_keeps_its_own_settings_and_is_made_again_once_deleted(app):
    app.create_topics(input=1)
    app.kafka.create_topic(app.topic("small"), 1, **{"max.message.bytes": 4000})
    topology = "- stream: {topic: $input, value: bytes}\n- to: {topicFrom: \"'$' + key\", value: bytes}"
    app.produce("input", [(b"small", os.urandom(size)) for size in [1000] * 50 + [5000]] + [(b"new", b"1")])
    instance = app.define(topology, onError={"deadLetterTopic": "$failed"}).start().wait_until_ready()
    instance.wait_until_drained()
    assert [len(app.read(name)) for name in ("small", "new", "failed")] == [50, 1, 1]

    app.kafka.delete_topic(app.topic("new"))
    instance.wait_until("the loss to be noticed", lambda: "new has changed" in instance.log())
    app.produce("input", [(b"new", b"2")])
    wait_for("the topic", lambda: app.topic("new") in app.kafka.admin.list_topics(timeout=10).topics)
    wait_for("its record", lambda: [message.value() for message in app.read("new")] == [b"2"])
