"""The chaos run's checker, on what the test driver makes of the run's topology, and on damaged copies."""

import json
import random
import time as clock
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest
import yaml

from headrace import Sink, Windowed
from headrace.testing import TestDriver
from tests.chaos import checker
from tests.chaos.deck import SHARES, Deck
from tests.harness.processes import run
from tests.samples import HEADRACE, ROOT, manifest

APP = manifest(**yaml.safe_load((ROOT / "tests/chaos/streamapp.yaml").read_text().replace("$", ""))["spec"])
ORDERS, AUDITS = 100, 10


class Message(NamedTuple):
    plain_key: object
    plain_value: object
    time: int = 1

    def key(self):
        key = self.plain_key
        if isinstance(key, Windowed):
            key = json.dumps({"key": key.key, "start": key.start, "end": key.end})
        return key.encode()

    def value(self):
        return json.dumps(self.plain_value).encode()

    def timestamp(self):
        return 1, self.time


@pytest.fixture(scope="module")
def right_topics():
    topics, tallies = defaultdict(list), {}

    class Rows(Sink):
        def write(self, batch):
            topics["order-rows"] += [(each.value["id"], each.value["buyer"]) for each in batch]

    class Files(Sink):
        def write(self, batch):
            for each in batch:
                directory = clock.strftime("%H%M", clock.gmtime(each.timestamp // 1000))
                topics["order-files"].append((each.value["id"], each.value["buyer"], directory))

    class Tallies(Sink):
        def write(self, batch):
            tallies.update((int(each.key), each.value["orders"]) for each in batch)

    sinks = {"order-rows": Rows, "order-files": Files, "tally-rows": Tallies}
    with TestDriver(APP, partitions=2, sinks=sinks) as driver:

        def pipe(topic, *record):
            topics[topic].append(Message(*record))
            driver.pipe(topic, *topics[topic][-1])

        for number in range(3):
            pipe("users", f"user-{number}", {"region": number})
            pipe("stock", f"row-{number}", f"text {number}")
        for number in range(1, ORDERS + 1):
            time = 60_000 + 100 * number
            pipe("orders", f"order-{number}", {"id": number, "user": f"user-{number % 3}"}, time)
            if number % 2:
                pipe("payments", f"order-{number}", {"amount": number}, time + 50)
            if number % (ORDERS // AUDITS) == 0:
                pipe("audits", f"row-{number % 3}", {"id": number}, time)
                driver.commit()
        driver.close_windows()
        for topic in ("paid", "windows", "timers", "updates", "tallies", "audited"):
            topics[topic] = [Message(record.key, record.value) for record in driver.read(topic)]
    return topics | {"tally-rows": [*tallies.items()]}


@pytest.fixture
def topics(right_topics):
    return {name: list(messages) for name, messages in right_topics.items()}


def verdict(topics):
    result = checker.compare(checker.expected_facts(topics.get), checker.written_facts(topics.get))
    return result["lost"], result["duplicated"], result["unexpected"]


def change_last(messages, change, kind=None):
    at = max(at for at, each in enumerate(messages) if kind is None or each.plain_value["kind"] == kind)
    messages[at] = messages[at]._replace(plain_value=change(messages[at].plain_value))


def test_the_topology_combines_before_a_repartition(tmp_path):
    (tmp_path / "app.json").write_text(json.dumps(APP))
    plan = run(HEADRACE, "explain", tmp_path / "app.json").stdout
    assert "combines, and writes default.app-tallies-repartition" in plan


def test_right_output_passes_with_a_fact_for_each_order_in_each_result(topics):
    assert verdict(topics) == (0, 0, 0)
    assert Counter(fact[0] for fact in checker.written_facts(topics.get)) == {
        **dict.fromkeys(("paid", "window", "seen", "bucket", "tally", "row", "file", "tally row"), ORDERS),
        "update": 2 * ORDERS,
        "audit": AUDITS,
    }


@pytest.mark.parametrize(
    ("topic", "orders_in"),
    [
        ("paid", lambda value: 1),
        ("audited", lambda value: 1),
        ("windows", len),
        ("timers", lambda value: value["kind"] == "seen" and len(value["ids"])),
        ("timers", lambda value: value["kind"] == "bucket" and len(value["ids"])),
    ],
    ids=["paid", "audit", "window", "seen", "bucket"],
)
def test_a_result_that_is_missing_or_written_twice_is_caught(topics, topic, orders_in):
    message = next(each for each in topics[topic] if orders_in(each.plain_value))
    count = orders_in(message.plain_value)
    topics[topic].remove(message)
    assert verdict(topics) == (count, 0, 0)
    topics[topic] += [message, message]
    assert verdict(topics) == (0, count, 0)


@pytest.mark.parametrize(
    ("topic", "kind", "change", "expected"),
    [
        ("windows", None, lambda ids: ids[:-1], (1, 0, 0)),
        ("windows", None, lambda ids: ids + ids[:1], (0, 1, 0)),
        ("windows", None, lambda ids: [*ids, ORDERS + 1], (0, 0, 1)),
        ("timers", "bucket", lambda value: value | {"ids": value["ids"][1:]}, (1, 0, 0)),
        ("timers", "bucket", lambda value: value | {"ids": value["ids"] + value["ids"][:1]}, (0, 1, 0)),
        ("timers", "seen", lambda value: value | {"region": 9}, (1, 0, 1)),
        ("paid", None, lambda value: value | {"paid": -1}, (1, 0, 1)),
        ("audited", None, lambda value: value | {"crc": value["crc"] ^ 1}, (1, 0, 1)),
        ("updates", None, lambda ids: ids + ids[:1], (0, 1, 0)),
    ],
)
def test_one_wrong_order_within_a_result_is_caught(topics, topic, kind, change, expected):
    change_last(topics[topic], change, kind)
    assert verdict(topics) == expected


@pytest.mark.parametrize(
    ("sink", "change", "expected"),
    [
        ("order-rows", lambda row: [], (1, 0, 0)),
        ("order-rows", lambda row: [row, row], (0, 1, 0)),
        ("order-files", lambda row: [], (1, 0, 0)),
        ("order-files", lambda row: [row, row], (0, 1, 0)),
        ("order-files", lambda row: [(*row[:2], "2359")], (1, 0, 1)),
        ("tally-rows", lambda row: [(row[0], row[1] - 256)], (1, 0, 0)),
        ("tally-rows", lambda row: [(row[0], row[1] + 256)], (0, 1, 0)),
    ],
)
def test_a_wrong_row_of_a_sink_is_caught(topics, sink, change, expected):
    topics[sink] += change(topics[sink].pop())
    assert verdict(topics) == expected


def test_an_order_that_no_update_of_its_windows_has_is_lost(topics):
    topics["updates"] = [
        each._replace(plain_value=[number for number in each.plain_value if number != 50])
        for each in topics["updates"]
    ]
    assert verdict(topics) == (2, 0, 0)


@pytest.mark.parametrize(("times", "expected"), [(-1, (1, 0, 0)), (1, (0, 1, 0)), (3, (0, 3, 0))])
def test_an_order_that_a_sum_lacks_or_repeats_is_caught(topics, times, expected):
    one_order = 256 ** (ORDERS % checker.TALLY_SIZE)
    change_last(topics["tallies"], lambda value: {"orders": value["orders"] + times * one_order})
    assert verdict(topics) == expected


@pytest.mark.parametrize("topic", ["updates", "tallies"])
class TestUpdates:
    @pytest.fixture
    def last_two(self, topics, topic):
        """Of a key that has several."""
        ((key, _),) = Counter(each.key() for each in topics[topic]).most_common(1)
        return [each for each in topics[topic] if each.key() == key][-2:]

    def test_one_that_a_later_one_replaces_may_be_left_out(self, topics, topic, last_two):
        topics[topic].remove(last_two[0])
        assert verdict(topics) == (0, 0, 0)

    def test_the_last_may_not_be_left_out(self, topics, topic, last_two):
        topics[topic].remove(last_two[1])
        assert [count > 0 for count in verdict(topics)] == [True, False, False]

    def test_none_may_be_written_twice(self, topics, topic, last_two):
        topics[topic].insert(topics[topic].index(last_two[0]), last_two[0])
        assert [count > 0 for count in verdict(topics)] == [False, True, False]

    def test_a_replay_is_caught_though_it_ends_in_the_right_row(self, topics, topic, last_two):
        topics[topic] += last_two
        assert [count > 0 for count in verdict(topics)] == [False, False, True]


def test_each_kind_of_fault_gets_its_share_however_seldom_it_can_be_done():
    chance = random.Random(1)
    deck, played = Deck(SHARES, 2 * sum(SHARES.values()), chance), Counter()
    while deck.cards:
        if kind := deck.play(lambda kind: "cut_off" not in kind or chance.random() < 0.01):
            played[kind] += 1
    assert played == {kind: 2 * share for kind, share in SHARES.items()}
