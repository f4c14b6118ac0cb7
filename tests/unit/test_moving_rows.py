"""What a store's rows become in another number of partitions, in the cases that chance seldom finds."""

from dataclasses import dataclass, replace
from decimal import Decimal

import pytest
from confluent_kafka import consistent

from headrace import Processor, Topology
from headrace._compile.graph.nodes import Node, Stateful
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._state.merged_spellings import difference
from headrace._verbs.kit.rows import rows_of
from headrace._verbs.moving import obstacle, row_homes
from headrace.testing import TestDriver
from tests.memory_disk import memory_disks
from tests.properties.resizing import Blocked, resize
from tests.samples import manifest

IN, OUT = {"stream": {"topic": "in"}}, {"to": {"topic": "out"}}
COUNT = {"count": {"store": "s"}}
COUNT_BY_VALUE = [IN, {"groupBy": "value"}, COUNT, OUT]
KEYS = [f"key-{number}" for number in range(12)]
CODE = """
import headrace

class Counter(headrace.Processor):
    def process(self, record):
        store, key = self.context.store("s"), record.value or record.key
        store.put(key, store.get(key, 0) + 1)

class Resetter(Counter):
    def init(self, context):
        context.schedule("1s", self.reset, clock="wall_clock")

    def reset(self, _now):
        for key, _ in self.context.store("s").range():
            self.context.store("s").put(key, 0)

def overdue(key, values, state):
    if state.has_timed_out:
        return "fired"
    state.set_timeout_timestamp(0)
"""


@pytest.fixture(autouse=True)
def _in_memory():
    with memory_disks():
        yield


def driving(steps, partitions=4):
    return TestDriver(manifest(steps, code=CODE), partitions=partitions)


def kinds_of(kind):
    return {kind}.union(*map(kinds_of, kind.__subclasses__()))


def test_every_kind_of_node_with_a_store_says_whom_its_rows_belong_to():
    ours = {kind for kind in kinds_of(Node) if kind.__module__.startswith("headrace.")}
    with_own_rows = {
        kind for kind in ours - {Node, Stateful} if vars(kind).keys() & {"stored_as", "store_names"}
    }
    assert len(with_own_rows) >= 12
    assert with_own_rows - rows_of.registry.keys() == set()


def test_a_kind_that_has_not_said_is_refused():
    @dataclass(frozen=True, kw_only=True)
    class Novel(Stateful):
        pass

    topology = Topology()
    tip = topology.stream("in")._tip
    with tip.draft.step("novel"):
        tip.then(Novel(store="s"))

    assert "does not say which key each row belongs to" in obstacle(Plan(topology, Settings("app")), "s")


@pytest.mark.parametrize("row_key", [b"Q", b"\xffnovel"])
def test_a_row_of_an_unknown_kind_is_never_left_behind(row_key):
    with driving(COUNT_BY_VALUE) as driver, pytest.raises(ValueError, match="a row of an unknown kind"):
        row_homes(driver._plan, "s")(row_key)


def test_records_that_repeat_a_key_and_a_time_take_no_earlier_ones_place():
    join = {"join": {"with": "right", "store": "s", "before": "1s", "after": "1s", "value": "left"}}
    with driving([{"name": "right", "stream": {"topic": "right"}}, IN, join, OUT]) as driver:
        # The partitions get to different numbers of repeats.
        driver.pipe_all("in", [(key, n, 5) for size, key in enumerate(KEYS) for n in range(size + 1)])
        resize(driver, 1)
        driver.pipe_all("in", [(key, -n, 5) for key in KEYS for n in range(1, 20)])
        driver.pipe_all("right", [(key, 0, 5) for key in KEYS])

        found = sorted((KEYS.index(each.key), each.value) for each in driver.read("out"))
        assert found == [(size, n) for size in range(len(KEYS)) for n in range(-19, size + 1)]


def test_a_sliding_window_folds_its_records_in_the_order_of_their_arrival():
    window = {"window": {"type": "sliding", "size": "10ms"}}
    fold = {"aggregate": {"store": "s", "init": "[]", "add": "[*acc, value]"}}
    with driving([IN, {"groupBy": "key"}, window, fold, OUT]) as driver:
        driver.pipe_all("in", [(key, n, 100) for size, key in enumerate(KEYS) for n in range(size + 1)])
        resize(driver, 1)
        driver.pipe_all(
            "in", [(key, value, time) for key in KEYS for value, time in (("a", 100), ("b", 105))]
        )

        rows = {window.key: value for window, value in driver.store("s").items() if window.end == 105}
        assert rows == {key: [*range(size + 1), "a", "b"] for size, key in enumerate(KEYS)}


def test_windows_from_where_time_was_behind_close_with_no_further_record():
    window = {"window": {"type": "tumbling", "size": "10ms", "grace": "0ms"}}
    count = {"count": {"store": "s", "outputMode": "append"}}
    with driving([IN, {"groupBy": "key"}, window, count, OUT]) as driver:
        driver.pipe_all("in", [*((key, 1, 5) for key in KEYS), (KEYS[0], 1, 50)])
        assert 0 < len(before := driver.read("out")) < len(KEYS)
        resize(driver, 1)

        assert sorted(each.key.key for each in before + driver.read("out")) == sorted(KEYS)


def test_a_timeout_that_was_set_in_the_past_comes_along():
    source = {"stream": {"topic": "in", "watermark": {"delay": "0ms"}}}
    step = {"mapGroupsWithState": {"function": "overdue", "store": "s", "timeout": "eventTime"}}
    with driving([source, {"groupBy": "key"}, step, OUT]) as driver:
        driver.advance_event_time(100)
        driver.pipe_all("in", [(key, 1, 100) for key in KEYS])
        resize(driver, 3)
        assert driver.read("out") == []
        driver.advance_event_time(200)

        assert driver.read_table("out") == dict.fromkeys(KEYS, "fired")


def test_rows_that_librdkafkas_hash_placed_move_by_that_hash():
    with driving([IN, {"groupBy": "key"}, COUNT, OUT]) as driver:
        for count in (6, 2, 2):
            for key in KEYS:
                driver.pipe("in", key, 1, partition=consistent(key.encode(), 4))
            resize(driver, count)

        assert driver._runner.plan.placement.partitioners == {"s": "crc32"}
        assert driver.store("s") == dict.fromkeys(KEYS, 3)


def test_a_store_with_the_earlier_rule_for_keys_moves_by_that_rule():
    keys = [7, 7.5, 8.0, "text", ["a", 1], {"b": 1.0, "a": "2"}, True]
    with driving(COUNT_BY_VALUE) as driver:
        plan = driver._runner.plan
        driver._runner._replan(plan.placed(replace(plan.placement, old_stores=frozenset({"s"}))))
        for count in (16, 3, 3):
            driver.pipe_all("in", [(None, key) for key in keys])
            resize(driver, count)

        assert [count for _, count in driver._runner.contents("s")] == [3] * len(keys)


def test_partitions_that_have_met_different_kinds_of_key_merge():
    keys = ["text", 7, 2.5, [1, "a"], {"id": 3}, True, '{"as": "text"}']
    with driving(COUNT_BY_VALUE, partitions=16) as driver:
        driver.pipe_all("in", [(None, key) for key in keys])
        resize(driver, 1)
        others = ["text", "7", "2.5", ["1", "a"], '{"id": 3}', "true", {"as": "text"}]
        driver.pipe_all("in", [(None, key) for key in others])

        assert [count for _, count in driver._runner.contents("s")] == [2] * len(keys)


def test_partitions_that_spell_one_kind_in_two_ways_can_be_split_and_not_merged():
    with driving(COUNT_BY_VALUE, partitions=2) as driver:
        driver.pipe_all("in", [(None, 1), (None, "2"), (None, 3), (None, "4")])
        with pytest.raises(Blocked, match=r"spell their keys in different ways.*Choose a multiple"):
            resize(driver, 3)
        resize(driver, 8)
        driver.pipe_all("in", [(None, "1"), (None, 2), (None, "3"), (None, 4)])

        assert driver.read_table("out") == dict.fromkeys("1234", 2)


@pytest.mark.parametrize(
    ("slot", "one", "other", "is_one_way"),
    [
        (" whole", 1, 2, True),
        (" whole", 1, 1.0, False),
        (" text", "", b"", False),
        (" fraction", Decimal("1.10"), Decimal("2.25"), True),
        (" fraction", Decimal("1.10"), Decimal("1.1"), False),
        (" [", [], (), True),
        (" {a,b", {"a": None, "b": None}, {"b": None, "a": None}, False),
        (' ={"a":0}', '{"a": 1}', '{"a": "x"}', True),
        (' ={"a":0}', '{"a": 1}', '{"a":1}', False),
        ('.a "whole', "1", "22", True),
        ('.a "whole', "1", '"1"', False),
        ('.a "whole', "1", "1.0", False),
        ('.a "text+', '"é"', '"\\u00e8"', False),
        ('.a "text/', '"a/b"', '"a\\/b"', False),
    ],
)
def test_two_samples_stand_for_one_spelling_only_if_they_give_the_same_keys(slot, one, other, is_one_way):
    assert (difference({slot: one}, {slot: other}) is None) == is_one_way


def test_a_full_row_of_spellings_merges_only_with_its_like():
    full = {" whole": 1, "full": True}
    assert difference(full, {" whole": 2, "full": True}) is None
    assert "more shapes" in difference(full, {" fraction": 1.5})


def processing(name):
    return [IN, {"process": {"processor": name, "stores": ["s"]}}]


def test_a_processors_store_keeps_the_spellings_of_all_its_forebears():
    with driving(processing("Counter"), partitions=2) as driver:
        driver.pipe_all("in", [("1", 1), ("2", "2"), ("3", 3), ("4", "4")])
        resize(driver, 1)
        driver.pipe_all("in", [("1", "1"), ("2", 2), ("3", "3"), ("4", 4)])

        assert driver.store("s") == {1: 2, "2": 2, 3: 2, "4": 2}


def test_a_processor_may_change_any_row_in_a_punctuation():
    with driving(processing("Resetter")) as driver:
        driver.pipe_all("in", [(key, None) for key in KEYS])
        driver.advance_wall_clock("1s")
        resize(driver, 3)
        driver.pipe_all("in", [(key, None) for key in KEYS])

        assert driver.store("s") == dict.fromkeys(KEYS, 1)


def test_a_processors_store_with_keys_of_its_own_stays_where_it_is():
    # In one partition every key is at home, so only the store can tell.
    with driving(processing("Counter"), partitions=1) as driver:
        driver.pipe("in", "key", "total")
        driver.commit()
        driver.crash(lose_state=True)

        with pytest.raises(Blocked, match="rows under other keys than those of their records"):
            resize(driver, 2)


def test_a_processor_that_takes_partitions_as_they_are_is_refused():
    topology = Topology().add_source("in", "in").add_processor("p", Processor, "in", stores=["s"])
    with TestDriver(topology) as driver, pytest.raises(Blocked, match="takes each partition as it is"):
        resize(driver, 2)


def test_values_of_an_earlier_version_are_upgraded_after_they_have_moved():
    def summing(**options):
        window = {"window": {"type": "sliding", "size": "1h"}}
        return [IN, {"groupBy": "key"}, window, {"aggregate": {"store": "s", "init": "0", **options}}, OUT]

    in_cents = summing(add="acc + 100 * value", version=2, upgrade="100 * value")
    with driving(summing(add="acc + value")) as driver, driving(in_cents) as edited:
        driver.pipe_all("in", [(key, 1, 5) for key in KEYS])
        driver._runner._replan(edited._plan.placed(driver._runner.plan.placement))
        driver.pipe_all("in", [(key, 2, 5) for key in KEYS[::2]])
        resize(driver, 3)
        driver.pipe_all("in", [(key, 4, 5) for key in KEYS])

        sums = {window.key: value for window, value in driver.store("s").items()}
        assert sums == dict.fromkeys(KEYS, 500) | dict.fromkeys(KEYS[::2], 700)
