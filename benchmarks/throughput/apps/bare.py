"""The map as a plain exactly-once loop: the floor for Python. It does not survive a rebalance."""

import os
import time

import msgspec
from confluent_kafka import Consumer, Producer

common = {"bootstrap.servers": os.environ["BROKERS"]}
consumer = Consumer(
    {
        **common,
        "group.id": os.environ["APP"],
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 10,
    }
)
producer = Producer(
    {**common, "transactional.id": os.environ["APP"], "compression.type": "lz4", "linger.ms": 10}
    | {"queue.buffering.max.messages": 0}
)
decode, encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode


def transact(topic: str, until: float) -> None:
    produce = producer.produce
    producer.begin_transaction()
    while time.monotonic() < until:
        for message in consumer.consume(2000, 0.02):
            order = decode(message.value())
            if order["amount"] >= 10:
                order["amount"] *= 100
                produce(topic, encode(order), message.key(), -1, None, None, message.timestamp()[1])
        producer.poll(0)
    if offsets := [at for at in consumer.position(consumer.assignment()) if at.offset >= 0]:
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
    producer.commit_transaction()


producer.init_transactions()
consumer.subscribe([os.environ["INPUT"]])
while True:
    transact(os.environ["OUTPUT"], time.monotonic() + int(os.environ["COMMIT_MS"]) / 1000)
