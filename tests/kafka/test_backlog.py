"""A backlog larger than the consumer's queue, which librdkafka would read one partition after another."""

import random
from collections import defaultdict

from tests.kafka.json_records import pairs, send

PARTITIONS = 12


def test_every_partition_moves_and_a_join_waits_for_its_table(app):
    app.define(
        """
        - name: prices
          table: {topic: $prices, store: prices}
        - stream: {topic: $sales}
        - peek: time.sleep(0.001)
        - join: {with: prices, type: left, value: "[left.number, right and right.price]"}
        - to: {topic: $output}
        """,
        code="import time",
    ).create_topics(sales=PARTITIONS, prices=PARTITIONS, output=PARTITIONS)
    # Text that does not compress, so that a fetch holds few partitions. The work would take minutes.
    noise, items = random.Random(1).randbytes, 6000
    send(app, "prices", [(str(n), {"price": n, "about": noise(500).hex()}, 10) for n in range(items)])
    sales = [(str(-n % items), {"number": n, "about": noise(100).hex()}, 20) for n in range(200_000)]
    send(app, "sales", sales)
    instance = app.start()

    def every_task_has_output():
        return min(app.kafka.end_offsets(app.topic("output")).values()) > 0

    instance.wait_until("output from every task", every_task_has_output, timeout=90)
    instance.stop()

    numbers = defaultdict(list)
    for item, (number, price) in pairs(app, "output"):
        assert price == int(item)
        numbers[int(item)].append(number)
    for item, found in numbers.items():
        assert found == list(range(-item % items, found[-1] + 1, items))


def test_taking_turns_neither_skips_nor_repeats_a_record(app):
    app.define(
        """
        - stream: {topic: $input}
        - peek: value.number % 50 or time.sleep(0.001)
        - groupBy: value.number % 97
        - aggregate: {store: sums, init: 0, add: acc + value.number}
        - to: {topic: $output}
        """,
        code="import time",
        resources={"limits": {"memory": "256Mi"}},
    ).create_topics(input=4, output=1)
    noise, records = random.Random(1).randbytes, 150_000
    send(app, "input", [(str(n), {"number": n, "about": noise(50).hex()}) for n in range(records)])
    app.start()

    app.wait_for_table({str(key): sum(range(key, records, 97)) for key in range(97)}, timeout=120)
