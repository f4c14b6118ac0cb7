"""An app that counts by key, in which every lost or repeated record shows."""

import json
from collections import Counter, defaultdict

from confluent_kafka import Producer

from tests.harness.waiting import wait_for

# The filter makes it write every update, so each key's output must read 1, 2, 3 and so on.
COUNT_STEPS = """
    - stream: {topic: $input}
    - groupBy: key
    - count: {store: counts}
    - toStream: {}
    - filter: value
    - to: {topic: $output}
"""


class Counting:
    def __init__(self, app, partitions, steps=COUNT_STEPS, **spec):
        self.app = app.define(steps, **spec)
        self.expected = Counter()
        app.create_topics(input=partitions, output=1)

    def feed(self, keys=20, times=1):
        records = [(b"key-%d" % key, b"1") for _ in range(times) for key in range(keys)]
        self.app.produce("input", records)
        self.expected.update(key.decode() for key, _ in records)

    def updates(self):
        updates = defaultdict(list)
        for message in self.app.read():
            updates[message.key().decode()].append(json.loads(message.value()))
        return updates

    def check(self, timeout=60):
        def complete():
            updates = self.updates()
            return all(len(updates[key]) >= count for key, count in self.expected.items()) and updates

        updates = wait_for("an update for every record", complete, timeout)
        assert {key: sorted(counts) for key, counts in updates.items()} == {
            key: list(range(1, count + 1)) for key, count in self.expected.items()
        }


def transactional_producer(kafka, name):
    producer = Producer({"bootstrap.servers": kafka.bootstrap_servers, "transactional.id": name})
    producer.init_transactions(30)
    producer.begin_transaction()
    return producer
