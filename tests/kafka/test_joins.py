"""What only a broker can show of joins and tables. Their results are in test_every_verb.py."""

import shutil

from tests.harness.processes import freeze
from tests.kafka.json_records import eventually, pairs, send

LOOKUP = """
    - name: prices
      table: {topic: $prices, store: prices}
    - stream: {topic: $sales}
    - join: {with: prices, type: left, value: "[right]"}
    - to: {topic: $output}
"""


def test_a_global_table_is_whole_before_the_first_record_and_then_followed(app):
    app.define("""
        - name: prices
          globalTable: {topic: $prices, store: prices}
        - stream: {topic: $sales}
        - join: {with: prices, type: left, foreignKey: value, value: "[right]"}
        - to: {topic: $output}
    """).create_topics(prices=3, sales=2, output=1)
    # The sales are older than every row, and name the rows that are loaded last.
    last = range(49_980, 50_000)
    send(app, "sales", [(f"sale{number}", number, 1) for number in last])
    send(app, "prices", [(str(number), number * 2) for number in range(50_000)])
    instance = app.start(threads=2)
    app.wait_for_table({f"sale{number}": [number * 2] for number in last})

    send(app, "prices", [("1", "changed"), ("2", None)])

    def sees_the_changes():
        send(app, "sales", [("first", 1), ("second", 2)])
        return {"first": ["changed"], "second": [None]}.items() <= app.table().items()

    instance.wait_until("the changed rows", sees_the_changes)


def test_sources_with_unequal_partition_counts_are_joined(app):
    app.define(LOOKUP).create_topics(sales=2, prices=3, output=1)
    send(app, "prices", [(f"item{number}", number, 10) for number in range(20)])
    send(app, "sales", [(f"item{number}", "sold", 20) for number in range(20)])
    app.start()
    app.wait_for_table({f"item{number}": [number] for number in range(20)})


def test_a_compacted_source_is_the_changelog_until_the_optimiser_is_switched_off(app):
    app.define(LOOKUP).create_topics(sales=2, output=1)
    app.kafka.create_topic(app.topic("prices"), 2, cleanup_policy="compact")
    prices = {f"item{number}": number for number in range(1, 50)}
    send(app, "prices", [("item0", 0, 10), *((*row, 10) for row in prices.items()), ("item0", None, 11)])

    def check_every_price(instance, timestamp):
        before = len(app.read())
        send(app, "sales", [(f"item{number}", "sold", timestamp) for number in range(50)])
        expected = [(f"item{number}", [prices.get(f"item{number}")]) for number in range(50)]
        eventually(lambda: sorted(pairs(app, "output")[before:]), sorted(expected))
        restored = instance.wait_until_ready().metric("headrace_records_restored_total")
        instance.stop()
        return restored

    check_every_price(first := app.start(), 20)
    assert app.topic("prices-changelog") not in app.kafka.admin.list_topics(timeout=30).topics

    # A row that came while the app was down is for later sales, so a restore must stop short of it.
    shutil.rmtree(first.state_dir)
    send(app, "prices", [("item1", 100, 40)])
    sales = [(f"item{number}", "sold", 30) for number in range(50)]
    send(app, "sales", sales)
    second = app.start()
    eventually(lambda: [value for key, value in pairs(app, "output") if key == "item1"], [[1], [1]])
    eventually(lambda: len(app.read()), 100)
    prices["item1"] = 100
    assert check_every_price(second, 50) == 51

    third = app.define(LOOKUP, optimize=False).start()
    eventually(lambda: len({m.key() for m in app.read("prices-changelog") if m.key() < b"\xff"}), len(prices))
    third.stop()

    shutil.rmtree(first.state_dir)
    assert check_every_price(app.start(), 60) == len(app.read("prices-changelog"))


def test_a_standby_follows_a_table_in_its_source_topic_no_further_than_its_owner_has_committed(app):
    app.define(LOOKUP, standbys=1, failoverTimeout="4s").create_topics(sales=1, output=1)
    app.kafka.create_topic(app.topic("prices"), 1, cleanup_policy="compact")
    owner = app.start("pod-0").wait_until_ready()
    standby = app.start("pod-1")
    standby.wait_until("a warm copy", lambda: [copy["warm"] for copy in standby.copies()] == [True])
    send(app, "prices", [("tea", 1, 10), ("jam", 2, 10), ("jam", None, 11)])
    standby.wait_until("the rows", lambda: standby.metric("headrace_records_restored_total") == 3)

    # The owner never sees these, and the sale is older than the new price.
    freeze(owner.thread_pid())
    send(app, "sales", [("tea", "sold", 20), ("jam", "sold", 20), ("tea", "sold", 40)])
    send(app, "prices", [("tea", 3, 30)])
    uptime = standby.status()["threads"][0]["uptimeSeconds"]
    standby.wait_until("more rounds", lambda: standby.status()["threads"][0]["uptimeSeconds"] > uptime + 1)
    owner.kill()
    eventually(lambda: pairs(app, "output"), [("tea", [1]), ("jam", [None]), ("tea", [3])])
    assert standby.metric("headrace_records_restored_total") == 3
