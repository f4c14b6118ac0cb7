"""Constant input, and a watch on committed output. Each runs on a thread of its own."""

import json
import random
import threading
import time

from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

USERS = 60
ORDERS_PER_SECOND = 200
_FIRST_TIMESTAMP = 1_700_000_000_000
# Less than the watermark's delay, so that no record may be dropped as late.
_DISORDER_MS = 400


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
    def __init__(self, app, partitions, seed):
        self._app, self._partitions, self._random = app, partitions, random.Random(seed)
        self.failures = []
        self._producer = Producer(
            {
                "bootstrap.servers": app.kafka.bootstrap_servers,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "linger.ms": 50,
                "log_level": 2,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self.failures.append(error),
            }
        )

    def _run(self):
        started, number, payments = time.monotonic(), 0, []
        while not self._done.wait(0.02):
            while number < (time.monotonic() - started) * ORDERS_PER_SECOND:
                number += 1
                now = _FIRST_TIMESTAMP + number * 1000 // ORDERS_PER_SECOND
                self._send(
                    "orders", number, {"id": number, "user": f"user-{self._random.randrange(USERS)}"}, now
                )
                if self._random.random() < 0.7:
                    payments.append((now + self._random.randrange(3000), number))
                for due, paid in [payment for payment in payments if payment[0] <= now]:
                    payments.remove((due, paid))
                    self._send("payments", paid, {"amount": paid % 97}, due)
            self._producer.poll(0)
        # A null an hour later, in every partition, closes all that is open.
        for name in ("orders", "payments"):
            for partition in range(self._partitions):
                self._producer.produce(
                    self._app.topic(name), b"null", b"end", partition, timestamp=now + 3_600_000
                )
        self._producer.flush()

    def _send(self, name, number, value, now):
        timestamp = now - self._random.randrange(_DISORDER_MS)
        self._producer.produce(
            self._app.topic(name), json.dumps(value), f"order-{number}", timestamp=timestamp
        )


class OutputWatch(_Background):
    """When each process's committed output for each slot was last, and first, seen by a reader."""

    def __init__(self, app, partitions):
        self._topic, self._partitions = app.topic("timers"), partitions
        self._servers = app.kafka.bootstrap_servers
        self.owners = {}
        """By slot: the process that wrote its latest output, and when that process's run began."""

    def _run(self):
        settings = {"isolation.level": "read_committed", "fetch.wait.max.ms": 100, "log_level": 2}
        consumer = Consumer(
            {"bootstrap.servers": self._servers, "group.id": "watch", "enable.auto.commit": False, **settings}
        )
        consumer.assign([TopicPartition(self._topic, slot, OFFSET_END) for slot in range(self._partitions)])
        while not self._done.is_set():
            for message in consumer.consume(1000, 0.05):
                pid = None if message.error() else json.loads(message.value()).get("pid")
                if pid is not None and self.owners.get(message.partition(), (None,))[0] != pid:
                    self.owners[message.partition()] = (pid, time.monotonic())
        consumer.close()
