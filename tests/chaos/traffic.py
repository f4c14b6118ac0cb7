"""Constant input, and a watch on committed output. Each runs on a thread of its own."""

import base64
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition, murmur2
from confluent_kafka.admin import NewPartitions

from tests.harness.waiting import wait_for

PARTITIONS = 6
USERS = 60
ORDERS_PER_SECOND = 200
ROW_BYTES = 1000
INPUTS = ("users", "orders", "payments", "stock", "audits")
OUTPUTS = ("windows", "timers", "paid", "updates", "tallies", "audited")
# Requests, not records, are what brokers spend their time on. So input goes in bursts, several to a commit.
_BURST_S = 0.23
_ROWS_AT_ONCE = 50_000
_ORDERS_PER_AUDIT = 4
_ROWS_PER_IDLE_USER = 5
_FIRST_TIMESTAMP = 1_700_000_000_000
# Less than the watermark's delay, so that no record may be dropped as late.
_DISORDER_MS = 400


def create_topics(app, rows, seed):
    """The large rows are random, so that compression does not shrink them."""

    def create(name):
        policy = "compact" if name == "users" else "delete"
        app.kafka.create_topic(app.topic(name), PARTITIONS, cleanup_policy=policy)

    _for_each(INPUTS + OUTPUTS, create)
    app.produce("users", [(b"user-%d" % n, b'{"region": %d}' % (n % 7), 1) for n in range(USERS)])
    noise = random.Random(seed).randbytes

    def fill(name, count, key, value):
        for first in range(0, count, _ROWS_AT_ONCE):
            numbers = range(first, min(count, first + _ROWS_AT_ONCE))
            texts = ((n, base64.b64encode(noise(ROW_BYTES * 3 // 4))) for n in numbers)
            app.produce(name, ((key % n, value % text, 1) for n, text in texts))

    fill("users", rows // _ROWS_PER_IDLE_USER, b"idle-%d", b'{"notes": "%s"}')
    fill("stock", rows, b"row-%d", b'"%s"')


def reader(app, names):
    """Read these topics as they are now, for the checker."""
    return _for_each(names, app.read).get


def _for_each(names, function):
    with ThreadPoolExecutor(len(names)) as pool:
        return dict(zip(names, pool.map(function, names), strict=True))


class _Background:
    def __enter__(self):
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()


class Orders(_Background):
    """Orders, their payments, and audits that read a row of the stock."""

    def __init__(self, app, rows, seed):
        self._app, self._rows, self._random = app, rows, random.Random(seed)
        self.latest = 0
        """The number of the last order. An audit has the number of the order before it."""
        self._partitions = dict.fromkeys(INPUTS, PARTITIONS)
        self._failures = []
        self._producer = Producer(
            {
                "bootstrap.servers": app.kafka.bootstrap_servers,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "linger.ms": 20,
                "queue.buffering.max.messages": 0,
                "reconnect.backoff.max.ms": 500,
                "log_level": 2,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._failures.append(error),
            }
        )

    def widen(self, name):
        """Add a partition to an input, and spread its keys anew. Returns how many it has."""
        topic, count = self._app.topic(name), self._partitions[name] + 1
        self._app.kafka.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
        self._partitions[name] = count

        def is_known():
            return len(self._producer.list_topics(topic, timeout=5).topics[topic].partitions) == count

        wait_for(f"the producer to know {count} partitions of {name}", is_known)
        return count

    def finish(self):
        """Audit every row, and close all that is open with a null an hour later in every partition."""
        self.__exit__()
        for row in range(self._rows):
            self._audit(-row, b"row-%d" % row)
        for user in range(self._rows // _ROWS_PER_IDLE_USER):
            self._audit(-self._rows - user, b"idle-%d" % user)
        # A key in another partition than its own would make the app repartition the topic.
        for name in ("orders", "payments"):
            count = self._partitions[name]
            ends = {murmur2(key, count): key for key in (b"end-%d" % n for n in range(100 * count))}
            for key in ends.values():
                self._producer.produce(self._app.topic(name), b"null", key, timestamp=self._now() + 3_600_000)
        self._producer.flush()
        assert not self._failures, f"the input was not all written: {self._failures[0]}"

    def _run(self):
        started, payments = time.monotonic(), []
        while not self._done.wait(_BURST_S):
            while self.latest < (time.monotonic() - started) * ORDERS_PER_SECOND:
                self.latest += 1
                number, now = self.latest, self._now()
                self._send(
                    "orders", number, {"id": number, "user": f"user-{self._random.randrange(USERS)}"}, now
                )
                if number % _ORDERS_PER_AUDIT == 0:
                    self._audit(number, b"row-%d" % self._random.randrange(self._rows))
                if self._random.random() < 0.7:
                    payments.append((now + self._random.randrange(3000), number))
                for due, paid in [payment for payment in payments if payment[0] <= now]:
                    payments.remove((due, paid))
                    self._send("payments", paid, {"amount": paid % 97}, due)
            self._producer.poll(0)

    def _now(self):
        return _FIRST_TIMESTAMP + self.latest * 1000 // ORDERS_PER_SECOND

    def _send(self, name, number, value, now):
        timestamp = now - self._random.randrange(_DISORDER_MS)
        self._producer.produce(
            self._app.topic(name), json.dumps(value), f"order-{number}", timestamp=timestamp
        )

    def _audit(self, number, key):
        self._producer.produce(self._app.topic("audits"), b'{"id": %d}' % number, key, timestamp=self._now())


class OutputWatch(_Background):
    """For each partition, the latest order whose result a read_committed reader has seen."""

    def __init__(self, app):
        self._app = app
        self.direct = [0] * PARTITIONS
        """In an output that needs only its own slot."""
        self.repartitioned = [0] * PARTITIONS
        """In one that merges the records of all slots by time, and so stands still while any slot does."""

    def _run(self):
        direct, repartitioned = self._app.topic("audited"), self._app.topic("timers")
        consumer = Consumer(
            {
                "bootstrap.servers": self._app.kafka.bootstrap_servers,
                "group.id": "watch",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 100,
                "fetch.error.backoff.ms": 100,
                "reconnect.backoff.max.ms": 500,
                "log_level": 2,
            }
        )
        topics = (direct, repartitioned)
        consumer.assign(
            [TopicPartition(t, slot, OFFSET_BEGINNING) for t in topics for slot in range(PARTITIONS)]
        )
        while not self._done.is_set():
            for message in consumer.consume(1000, 0.05):
                if message.error():
                    continue
                result, slot = json.loads(message.value()), message.partition()
                if message.topic() == direct:
                    self.direct[slot] = max(self.direct[slot], result["id"])
                else:
                    self.repartitioned[slot] = max(self.repartitioned[slot], *result["ids"])
        consumer.close()
