"""Writes orders to Kafka until Ctrl-C: python examples/checkout/feed.py HOST:PORT [ORDERS_A_SECOND]

The topic `orders` must have 4 partitions. One shop has 70% of the orders, the shops of one partition
close after their first, and about one order in 25 is bad.
"""

import contextlib
import itertools
import json
import random
import sys
import time
from collections.abc import Iterator
from typing import Any

from confluent_kafka import Producer, murmur2

TOPIC, PARTITIONS = "orders", 4
HOT_SHOP, HOT_SHARE = "megamart", 0.7
SHOPS = [
    f"{trade}-{town}" for trade in ("bakery", "books", "cycles") for town in ("bath", "lund", "lyon", "ulm")
]
QUIET_PARTITION = 2
CURRENCIES = {"DE": "EUR", "FR": "EUR", "GB": "GBP", "SE": "SEK"}
HTML_AMOUNT = "<img src=x onerror=alert(1)><b>12</b>"
FLAWS = ({"currency": "XTS"}, {"amount": HTML_AMOUNT}, {"currency": "XTS"})


def orders() -> Iterator[tuple[str, dict[str, Any]]]:
    chance = random.Random(1)
    still_open = [shop for shop in SHOPS if murmur2(shop.encode(), PARTITIONS) != QUIET_PARTITION]
    for number in itertools.count():
        if number < len(SHOPS):
            shop = SHOPS[number]
        else:
            shop = HOT_SHOP if chance.random() < HOT_SHARE else chance.choice(still_open)
        country = chance.choice(list(CURRENCIES))
        order = {
            "id": f"o{number}",
            "time": int(time.time() * 1000),
            "country": country,
            "amount": round(chance.lognormvariate(3.3, 0.8), 2),
            "currency": CURRENCIES[country],
            "card": chance.randrange(1000, 10_000),
        }
        yield shop, order | (FLAWS[number // 25 % len(FLAWS)] if number % 25 == 24 else {})


def feed(bootstrap_servers: str, rate: float) -> None:
    producer = Producer({"bootstrap.servers": bootstrap_servers, "partitioner": "murmur2", "linger.ms": 100})
    started = time.monotonic()
    for number, (shop, order) in enumerate(orders()):
        producer.produce(TOPIC, json.dumps(order), shop)
        producer.poll(0)
        time.sleep(max(0, started + number / rate - time.monotonic()))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with contextlib.suppress(KeyboardInterrupt):
        feed(sys.argv[1], float(sys.argv[2]) if len(sys.argv) == 3 else 25)
