"""Keys as other producers write and partition them, for new apps and for those that have state."""

import itertools
import json
import shutil
import signal
from collections import Counter

import pytest
from confluent_kafka import Producer, consistent, murmur2

from tests.harness.processes import run
from tests.kafka.json_records import send
from tests.kafka.mishaps import delete_records
from tests.samples import HEADRACE

PRICES = {f"item{number}": number for number in range(40)}
LINES = {f'{{"order_id":1,"line_no":{number}}}': f"item{number}" for number in range(30)}
PRICED = {f'{{"line_no":{number},"order_id":1}}': number for number in range(30)}
SALES = """
    - {name: prices, table: {topic: $prices, store: prices}}
    - stream: {topic: $sales}
    - selectKey: value
    - join: {with: prices, type: left, value: "[right]"}
    - to: {topic: $output}
"""
ORDER_LINES = """
    - {name: items, table: {topic: $items, store: items}}
    - table: {topic: $lines, store: lines, key: json}
    - join: {with: items, foreignKey: value, store: priced, value: right}
    - to: {topic: $priced}
"""
VISITS = """
    - stream: {topic: $visits}
    - groupBy: key
    - count: {store: visits}
    - to: {topic: $counts}
"""


def send_by_crc32(app, name, records):
    """As confluent-kafka's producer does unless it is told otherwise."""
    producer = Producer({"bootstrap.servers": app.kafka.bootstrap_servers})
    for key, value, *time in records:
        producer.produce(app.topic(name), json.dumps(value), key, timestamp=time[0] if time else 0)
    assert producer.flush(30) == 0


def topics_named(app, part):
    names = app.kafka.admin.list_topics(timeout=10).topics
    return sorted(
        name.removeprefix(f"{app.id}-") for name in names if name.startswith(app.id) and part in name
    )


def test_topics_of_any_partitioner_spelling_and_serde_are_joined_whole(app):
    others = """
    - {name: shops, table: {topic: $shops, store: shops}}
    - stream: {topic: $calls}
    - selectKey: "{'id': value, 'shop': 'a'}"
    - join: {with: shops, value: right}
    - selectKey: str(value)
    - to: {topic: $called}
    - {name: users, table: {topic: $users, store: users, key: long}}
    - stream: {topic: $logins}
    - join: {with: users, value: right}
    - to: {topic: $named}
    - {name: staff, table: {topic: $staff, store: staff}}
    - stream: {topic: $tickets}
    - selectKey: value
    - join: {with: staff, value: "[key, right]"}
    - selectKey: value[1]
    - join: {with: staff, value: "[left[0], right]"}
    - map: {key: "value[0]", value: "value[1]"}
    - to: {topic: $chiefs}
    """
    app.define(SALES + ORDER_LINES + others)
    app.create_topics(
        prices=4, sales=2, items=3, lines=3, shops=4, calls=1, users=3, logins=3, staff=3, tickets=1
    )
    send_by_crc32(app, "prices", [(item, price, 10) for item, price in PRICES.items()])
    send(app, "sales", [("sale", item, 20) for item in PRICES])
    send(app, "items", PRICES.items())
    send(app, "lines", LINES.items())
    send(app, "shops", [(f'{{"shop":"a","id":{number}}}', number, 10) for number in range(20)])
    send(app, "calls", [("call", number, 20) for number in range(20)])
    app.produce("users", [(number.to_bytes(8), f'"user{number}"', 10) for number in range(20)])
    send(app, "logins", [(str(number), "in", 20) for number in range(20)])
    # Each has the next for a chief, until a change that comes after every ticket.
    send(app, "staff", [(str(number), number + 1, 10) for number in range(21)])
    send(app, "staff", [(str(number), 0, 30) for number in range(21)])
    send(app, "tickets", [("ticket", number, 20) for number in range(20)])
    instance = app.start()

    instance.wait_until("every output topic", lambda: instance.status()["ready"])
    app.wait_for_table({item: [price] for item, price in PRICES.items()})
    app.wait_for_table(PRICED, "priced")
    app.wait_for_table({str(number): number for number in range(20)}, "called")
    app.wait_for_table({str(number): f"user{number}" for number in range(20)}, "named")
    app.wait_for_table({str(number): number + 2 for number in range(20)}, "chiefs")
    assert len(topics_named(app, "-by-key-")) == 4

    instance.stop(signal.SIGINT)
    run(HEADRACE, "reset", app.path, "--yes")
    assert topics_named(app, "-repartition") + topics_named(app, "-changelog") == []


def test_a_source_is_repartitioned_from_its_first_stray_key_and_keeps_its_state(app):
    app.define(SALES + VISITS).create_topics(sales=1, visits=4, output=1, counts=1)
    app.kafka.create_topic(app.topic("prices"), 4, cleanup_policy="compact")
    send(app, "prices", PRICES.items())
    send(app, "visits", PRICES.items())
    instance = app.start(threads=2)
    app.wait_for_table(dict.fromkeys(PRICES, 1), "counts")
    instance.wait_until_drained()
    assert topics_named(app, "-by-key-") + topics_named(app, "prices-changelog") == []

    changed = {item: -price for item, price in PRICES.items() if price % 2}
    send_by_crc32(app, "prices", changed.items())
    send_by_crc32(app, "visits", PRICES.items())
    app.wait_for_table(dict.fromkeys(PRICES, 2), "counts")
    instance.wait_until("both moves", lambda: len(topics_named(app, "-by-key-")) == 2)
    instance.wait_until_drained()

    instance.stop()
    shutil.rmtree(instance.state_dir)
    send(app, "visits", PRICES.items())
    send(app, "sales", [("sale", item) for item in PRICES])
    app.start(threads=2)
    app.wait_for_table(dict.fromkeys(PRICES, 3), "counts")
    app.wait_for_table({item: [price] for item, price in (PRICES | changed).items()})


@pytest.mark.parametrize("is_waiting", [True, False], ids=["backlog", "live"])
def test_a_source_of_librdkafkas_partitioner_is_not_repartitioned_and_keeps_its_own_clocks(app, is_waiting):
    app.define("""
    - stream: {topic: $visits, watermark: {delay: 0s}}
    - groupBy: key
    - window: {type: tumbling, size: 1s}
    - count: {store: visits, outputMode: append}
    - selectKey: key
    - to: {topic: $counts}
    """).create_topics(visits=4, counts=1)
    # A shared watermark would wait for ever for the partition that has no record.
    keys = [key for key in PRICES if consistent(key.encode(), 4)]
    visits = [(key, 1, time) for time in (100, 200, 5000) for key in keys]
    # A commit that meets a rebalance is aborted too, so no thread may join while there are records.
    if is_waiting:
        send_by_crc32(app, "visits", visits)
        instance = app.start()
    else:
        instance = app.start(threads=2)
        app.wait_until_settled([instance], tasks=4)
        send_by_crc32(app, "visits", visits)
    app.wait_for_table(dict.fromkeys(keys, 2), "counts")
    assert topics_named(app, "-repartition") == []
    assert instance.metric("headrace_aborts_total") == 0


def test_two_threads_that_first_see_different_partitioners_agree_and_count_exactly(app):
    app.define(VISITS).create_topics(visits=2, counts=1)
    instance = app.start(threads=2)
    app.wait_until_settled([instance], tasks=2)
    # Each thread's partition gets only records that fit one partitioner, and both get theirs at once.
    disputed = [key for key in PRICES if (murmur2(key.encode(), 2), consistent(key.encode(), 2)) == (0, 1)]
    assert disputed
    producer = Producer({"bootstrap.servers": app.kafka.bootstrap_servers})
    for key, partition in itertools.product(disputed, (0, 1)):
        producer.produce(app.topic("visits"), b"1", key, partition)
    assert producer.flush(30) == 0
    app.wait_for_table(dict.fromkeys(disputed, 2), "counts")

    instance.wait_until_drained()
    instance.stop()
    send(app, "visits", [(key, 1) for key in disputed])
    app.start(threads=2, state="empty")
    app.wait_for_table(dict.fromkeys(disputed, 3), "counts")


def test_a_join_of_tables_that_unlike_partitioners_placed_is_refused_until_one_starts_afresh(app):
    tables = """
    - {name: prices, table: {topic: $prices, store: prices}}
    - table: {topic: $stock, store: stock}
    """
    joined = f"""{tables}
    - join: {{with: prices, store: both, value: "[left, right]"}}
    - to: {{topic: $output}}
    """
    app.define(tables).create_topics(prices=3, stock=3, output=1)
    send_by_crc32(app, "prices", PRICES.items())
    send(app, "stock", PRICES.items())
    apart = app.start().wait_until_ready()
    apart.wait_until_drained()
    apart.stop()

    refused = app.define(joined).start()
    assert "spec.discardStores" in refused.wait_for_problem("TopicMismatch")
    assert app.read() == []
    refused.stop()

    app.define(joined.replace("store: stock", "store: stock-2"), discardStores=["stock"]).start()
    restocked = {item: -price for item, price in PRICES.items()}
    send(app, "stock", restocked.items())
    app.wait_for_table({item: [restocked[item], price] for item, price in PRICES.items()})


def test_rows_that_crc32_placed_are_met_after_an_edit_a_new_producer_and_the_loss_of_the_lineage(app):
    prices = "\n    - {name: prices, table: {topic: $prices, store: prices}}"
    app.define(prices + VISITS).create_topics(prices=4, visits=4, counts=1, sales=1, output=1)
    instance = app.start(threads=2).wait_until_ready()
    send_by_crc32(app, "prices", [(item, price, 10) for item, price in PRICES.items()])
    send_by_crc32(app, "visits", PRICES.items())
    app.wait_for_table(dict.fromkeys(PRICES, 1), "counts")
    instance.wait_until_drained()
    instance.stop(signal.SIGINT)

    # Nothing in the topic is left to tell where its rows lie.
    app.kafka.delete_topic(f"{app.id}-slots")
    delete_records(app, "visits")
    send(app, "visits", PRICES.items())
    send(app, "sales", [("sale", item, 20) for item in PRICES])
    app.define(SALES + VISITS).start(threads=2)
    app.wait_for_table(dict.fromkeys(PRICES, 2), "counts")
    app.wait_for_table({item: [price] for item, price in PRICES.items()})
    assert len(topics_named(app, "-by-key-")) == 1


@pytest.mark.parametrize("keeps_lineage", [True, False])
def test_stores_of_the_released_headrace_keep_their_rows_where_they_are(app, keeps_lineage):
    by_id = """
    - stream: {topic: $clicks}
    - groupBy: value
    - count: {store: clicks}
    - to: {topic: $clicked}
    """
    ids = [7, 8.0, "9", {"b": 1, "a": "2"}]
    texts = ["7", "8.0", "9", '{"a":"2","b":1}']
    app.define(VISITS + ORDER_LINES + by_id)
    app.create_topics(visits=4, items=3, lines=3, clicks=4, counts=1, priced=1, clicked=1)
    send_by_crc32(app, "visits", PRICES.items())
    send(app, "items", PRICES.items())
    send(app, "lines", LINES.items())
    send(app, "clicks", [("click", each) for each in ids])
    old = app.start(released=True)
    app.wait_for_table(dict.fromkeys(PRICES, 1), "counts")
    app.wait_for_table(dict.fromkeys(texts, 1), "clicked")
    old.wait_until_drained()
    old.stop()
    assert 0 < len(app.table("priced")) < len(LINES)
    if not keeps_lineage:
        app.kafka.delete_topic(f"{app.id}-slots")

    send_by_crc32(app, "visits", PRICES.items())
    send(app, "clicks", [("click", each) for each in [*ids, "7", 9]])
    send(app, "items", [(item, -price) for item, price in PRICES.items()])
    app.start()
    app.wait_for_table(dict.fromkeys(PRICES, 2), "counts")
    app.wait_for_table(dict(Counter(texts * 2 + ["7", "9"])), "clicked")
    app.wait_for_table({line: -price for line, price in PRICED.items()}, "priced")
    assert topics_named(app, "-by-key-") == []


def test_an_old_table_whose_rows_would_be_missed_stops_the_app_until_it_is_reset(app):
    app.define(SALES).create_topics(prices=4, sales=1, output=1)
    send_by_crc32(app, "prices", [(item, price, 10) for item, price in PRICES.items()])
    old = app.start(released=True).wait_until_ready()
    old.wait_until_drained()
    old.stop(signal.SIGINT)

    send(app, "sales", [("sale", item, 20) for item in PRICES])
    stopped = app.start()
    message = stopped.wait_for_problem("TopicMismatch")
    assert f"of topic {app.topic('prices')} is in partition" in message
    assert "headrace reset" in message
    assert app.read() == []

    stopped.stop()
    run(HEADRACE, "reset", app.path, "--yes")
    app.start()
    app.wait_for_table({item: [price] for item, price in PRICES.items()})
