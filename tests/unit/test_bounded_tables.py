"""The edges of ttl, history and a processor's tables. tests/properties has their models."""

import pytest

from headrace import InvalidTopologyError, Processor, RecordFailedError, StoreSpec, Topology
from headrace._compile.evolution.signing import signatures
from headrace._compile.yaml.check import check_app
from headrace._state.timeline import PAGE
from headrace.model.manifest import parse_app
from headrace.testing import TestDriver
from tests.memory_disk import memory_disks
from tests.properties.test_bounded_tables import stored_rows
from tests.samples import manifest
from tests.unit.embedded import driver_for, final, rows, run_records
from tests.unit.test_long_work import Interrupted

KEYS = [f"k{number:03}" for number in range(3 * PAGE)]
CODE = """
import headrace

class Keep(headrace.Processor):
    def process(self, record):
        self.context.store("s").put(record.key, record.value)

class Seeded(headrace.Processor):
    def init(self, context):
        context.store("s").put("seed", 1)

    def process(self, record):
        self.context.forward(record.key, self.context.store("s").get("seed"))

class Ask(headrace.Processor):
    def process(self, record):
        self.context.forward(record.key, eval(record.value, {"table": self.context.store("t")}))
"""
STORES = {
    "table": "[table: {topic: in, store: s, %s}, to: {topic: out}]",
    "aggregate": "[stream: {topic: in}, groupBy: key, count: {store: s, %s}, to: {topic: out}]",
    "processor": "[stream: {topic: in}, process: {processor: Keep, stores: [{name: s, %s}]}]",
}
ASKING = """
    - %s
    - stream: {topic: asks}
    - process: {processor: Ask, tables: [t]}
    - to: {topic: out}
"""


@pytest.fixture(autouse=True)
def _in_memory():
    with memory_disks():
        yield


def plan_of(topology):
    return check_app(parse_app(manifest(topology, code=CODE)))


def edit(driver, topology):
    """Runs another topology on the driver's stores, as a rollout would."""
    with driver_for(topology, code=CODE) as other:
        plan = other._plan
    driver._runner._close_tasks()
    driver._runner._take(plan)
    driver._runner._open_tasks(wiped=())


def stamped(driver, topic="out"):
    return [(each.key, each.value, each.timestamp) for each in driver.read(topic)]


@pytest.mark.parametrize("kind", STORES)
def test_a_ttl_is_added_changed_and_removed_in_pieces_with_crashes_between(kind, monkeypatch):
    with driver_for(STORES[kind] % "", code=CODE) as driver:
        driver.pipe_all("in", [*((key, 1, 100) for key in KEYS), ("last", 1, 100)])
        driver.read("out") if kind != "processor" else driver.commit()
        cut = Interrupted(driver, monkeypatch)
        monkeypatch.setattr("headrace._embedded.runner._PIECES_PER_TURN", 2)
        cut.do(edit, driver, STORES[kind] % "ttl: 10ms")
        assert cut.kills
        assert len(driver.store("s")) == len(KEYS) + 1

        monkeypatch.setattr("headrace._embedded.runner._PIECES_PER_TURN", 100)
        cut.do(edit, driver, STORES[kind] % "ttl: 50ms")
        cut.do(driver.pipe, "in", "last", 1, 149)
        assert len(driver.store("s")) == len(KEYS) + 1
        cut.do(driver.pipe, "in", "last", 1, 150)
        assert [*driver.store("s")] == ["last"]
        if kind != "processor":
            assert [each for each in stamped(driver) if each[0] != "last"] == [(k, None, 150) for k in KEYS]

        for key in KEYS:
            driver.pipe("in", key, 1, 150)
        driver.commit()
        monkeypatch.setattr("headrace._embedded.runner._PIECES_PER_TURN", 2)
        kills = cut.kills
        cut.do(edit, driver, STORES[kind] % "")
        cut.do(driver.pipe, "in", "last", 1, 1000)
        assert cut.kills > kills
        assert len(stored_rows(driver, "s")) == len(driver.store("s")) == len(KEYS) + 1


@pytest.mark.parametrize("kind", STORES)
def test_a_ttl_that_comes_back_forgets_the_times_that_it_had(kind):
    with driver_for(STORES[kind] % "ttl: 10ms", code=CODE) as driver:
        for options, key, time in [("", "a", 0), ("ttl: 10ms", "a", 100), ("ttl: 10ms", "b", 109)]:
            driver.pipe("in", key, 1, time)
            driver.commit()
            edit(driver, STORES[kind] % options)
        assert [*driver.store("s")] == ["a", "b"]
        driver.advance_event_time(110)
        assert [*driver.store("s")] == ["b"]


def test_history_is_added_and_removed():
    topology = """
        - {name: t, table: {topic: in, store: s, %s}}
        - stream: {topic: asks}
        - join: {with: t, type: left, value: "[right]"}
        - to: {topic: out}
    """
    with driver_for(topology % "") as driver:
        driver.pipe_all("in", [(key, "first", 10) for key in KEYS])
        driver.commit()
        edit(driver, topology % "history: 1s")
        driver.pipe_all("in", [(key, "second", 20) for key in KEYS])
        driver.pipe_all("asks", [(KEYS[0], 0, time) for time in (9, 10, 19, 20)])
        assert [each.value for each in driver.read("out")] == [[None], ["first"], ["first"], ["second"]]

        edit(driver, topology % "")
        driver.pipe("asks", KEYS[0], 0, 10)
        assert [each.value for each in driver.read("out")] == [["second"]]
        assert len(stored_rows(driver, "s")) == len(KEYS)


@pytest.mark.parametrize("kind", STORES)
def test_a_ttl_is_no_part_of_a_signature(kind):
    assert signatures(plan_of(STORES[kind] % "ttl: 1h")) == signatures(plan_of(STORES[kind] % ""))


def test_a_busy_key_has_one_row_in_the_index_and_one_version_for_each_time_in_the_history():
    with driver_for(STORES["table"] % "ttl: 50ms") as driver:
        driver.pipe_all("in", [("a", time, time) for time in range(500)])
        assert len(stored_rows(driver, "s")) == 2
    with driver_for(STORES["table"].replace("store: s", "store: v") % "history: 10ms") as driver:
        driver.pipe_all("in", [("a", time, time) for time in range(500)])
        assert len(stored_rows(driver, "v")) == 1 + 2 * 11


def test_a_group_with_many_members_comes_back_only_once_they_have_gone(monkeypatch):
    topology = """
        - stream: {topic: in}
        - flatMapValues: value
        - groupBy: key
        - aggregate: {store: s, ttl: 10ms, fields: {n: countDistinct(value), all: count()}}
        - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe("in", "a", [*range(10 * PAGE)], 0)
        driver.commit()
        cut = Interrupted(driver, monkeypatch)
        cut.do(driver.pipe, "in", "a", [5 * PAGE, 9 * PAGE, 9 * PAGE], 10)

        assert cut.kills > 2
        assert driver.read_table("out") == {"a": {"n": 2, "all": 3}}
        assert len(stored_rows(driver, "s")) == 4


@pytest.mark.parametrize(
    ("serde", "key"),
    [("json", {"shop": "a", "id": 1}), ("json", [2, "x"]), ("string", '{"b": 1, "a": 2}'), ("long", 7)],
)
def test_a_tombstone_has_the_very_key_of_its_row(serde, key):
    with driver_for(STORES["table"] % "ttl: 1ms", key_serde=serde, cache=False) as driver:
        written = []
        driver._runner._output = lambda record: written.append((record.key(), record.value()))
        driver.pipe("in", key, 1, 0)
        driver.crash(lose_state=True)
        driver.advance_event_time(1)

        assert written == [(written[0][0], b"1"), (written[0][0], None)]


def test_windowed_keys_expire_from_a_table_and_from_complete_output():
    topology = """
        - {name: in, stream: {topic: in}}
        - groupBy: key
        - window: {type: tumbling, size: 10ms, grace: 0s}
        - count: {store: w}
        - toTable: {store: s, ttl: 20ms}
        - to: {topic: out}
        - {from: in, groupBy: key}
        - count: {store: c, ttl: 20ms, outputMode: complete}
        - to: {topic: whole}
    """
    with driver_for(topology, cache=False) as driver:
        driver.pipe_all("in", [("a", 1, 5), ("b", 1, 35)])

        assert rows(driver.read("out")) == [("a", 0, 10, 1), ("b", 30, 40, 1), ("a", 0, 10, None)]
        assert driver.read_table("whole") == {"b": 1}


def test_the_end_of_a_file_expires_nothing():
    output = run_records(STORES["table"] % "ttl: 10ms, history: 5ms", [("a", 1, 0), ("b", 2, 10)])
    assert final(output) == {"b": 2}


def test_a_watermark_holds_expiry_back_and_moves_it_on_while_the_input_is_idle():
    topology = """
        - stream: {topic: in, watermark: {delay: 5s, idleAfter: 1m}}
        - toTable: {store: s, ttl: 10s}
        - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe_all("in", [("a", 1, 0), ("b", 2, 14_999)])
        assert driver.read_table("out") == {"a": 1, "b": 2}
        driver.advance_wall_clock("1m")
        assert stamped(driver)[-2:] == [("a", None, 10_000), ("b", None, 24_999)]


def test_a_stream_does_not_move_the_clock_of_a_table_but_meets_no_row_that_is_over():
    topology = """
        - stream: {topic: in}
        - groupBy: key
        - {name: t, count: {store: s, ttl: 10ms}}
        - stream: {topic: asks}
        - join: {with: t, type: left, value: "[right]"}
        - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe("in", "a", 1, 0)
        driver.pipe_all("asks", [("a", 0, 10), ("a", 0, 9)])

        assert [each.value for each in driver.read("out")] == [[None], [1]]
        assert driver.store("s") == {"a": 1}


def test_a_row_stays_while_its_tombstone_fails_and_is_tried_again():
    topology = """
        - table: {topic: in, store: s, ttl: 10ms}
        - toStream: {}
        - mapValues: value + 1
        - to: {topic: out}
    """
    with driver_for(topology, dead_letter_topic="dead") as driver:
        driver.pipe("in", "a", 1, 0)
        for time, errors in [(10, 1), (19, 1), (20, 2)]:
            driver.advance_event_time(time)
            assert (driver.counts("errors"), driver.store("s")) == (errors, {"a": 1})
        driver.pipe("in", "a", 2, 25)
        assert driver.read_table("out") == {"a": 3}


def test_a_skipped_record_leaves_no_version_and_does_not_renew_its_row():
    topology = (
        "[table: {topic: in, store: s, ttl: 10ms, history: 5ms}, mapValues: 1 // value, to: {topic: out}]"
    )
    with driver_for(topology, on_error="skip") as driver:
        driver.pipe_all("in", [("a", 1, 0), ("a", 0, 5), ("b", 0, 5)])
        assert len(stored_rows(driver, "s")) == 2
        driver.advance_event_time(10)
        assert stamped(driver) == [("a", 1, 0), ("a", None, 10)]


def test_a_record_that_is_older_than_the_history_is_late():
    with driver_for(STORES["table"] % "history: 10ms, lateTopic: late") as driver:
        driver.pipe_all("in", [("a", 1, 100), ("b", 2, 90), ("c", 3, 89)])

        assert driver.read_table("out") == {"a": 1, "b": 2}
        assert (stamped(driver, "late"), driver.counts("late")) == ([("c", 3, 89)], 1)


def test_a_row_that_is_put_before_any_record_lives_from_the_first():
    topology = """
        - stream: {topic: in}
        - process: {processor: Seeded, stores: [{name: s, ttl: 10ms}]}
        - to: {topic: out}
    """
    with driver_for(topology, code=CODE) as driver:
        driver.pipe_all("in", [("a", 1, time) for time in (1000, 1009, 1010)])
        assert [each.value for each in driver.read("out")] == [1, 1, None]


@pytest.mark.parametrize("verb", ["table", "globalTable"])
def test_a_processor_reads_a_table_and_cannot_write_it(verb):
    with driver_for(ASKING % f"{verb}: {{topic: t, store: t}}", code=CODE) as driver:
        driver.pipe_all("t", [("a", [1], 0), ("b", [2], 0), ("7", [3], 0)])
        asks = ["table.get('a').append(5)", "[table.get(key, 0) for key in ('a', 7, 'z', None)]"]
        driver.pipe_all("asks", [("a", ask, 1) for ask in [*asks, "[*table.range('a', reverse=True)]"]])
        assert [each.value for each in driver.read("out")] == [
            None,
            [[1], [3], 0, 0],
            [["b", [2]], ["a", [1]]],
        ]

        with pytest.raises(RecordFailedError, match="'t' is a table, which a processor can only read"):
            driver.pipe("asks", "a", "table.put('a', 1)", 1)


def test_a_processor_sees_a_global_table_as_it_was_reshaped():
    table = "globalTable: {topic: t, store: t}\n    - map: {key: value, value: key}"
    with driver_for(ASKING % table, code=CODE, partitions=3) as driver:
        driver.pipe_all("t", [("a", "x", 0), ("b", "y", 0)])
        driver.pipe("asks", "k", "[table.get('y'), table.get('a'), *table.range()]", 1)

        assert [each.value for each in driver.read("out")] == [["b", None, ["x", "a"], ["y", "b"]]]


def test_a_range_has_the_rows_of_the_records_time_even_those_deleted_since():
    with driver_for(ASKING % "table: {topic: t, store: t, history: 1s}", code=CODE) as driver:
        driver.pipe_all(
            "t", [("a", 1, 0), ("b", 2, 0), ("c", 3, 0), ("a", 4, 5), ("b", None, 5), ("d", 5, 5)]
        )
        ranges = ["[*table.range()]", "[*table.range('b', 'd', reverse=True)]"]
        driver.pipe_all("asks", [("a", ask, 4) for ask in ranges])

        assert [each.value for each in driver.read("out")] == [
            [["a", 1], ["b", 2], ["c", 3]],
            [["c", 3], ["b", 2]],
        ]


def test_a_key_of_another_partition_is_an_error_and_not_a_missing_row():
    with driver_for(ASKING % "table: {topic: t, store: t}", code=CODE, partitions=3) as driver:
        # Java's partitioner sends k2 and k3 to different partitions.
        driver.pipe("t", "k3", 1, 0)
        with pytest.raises(
            RecordFailedError, match=r"'k3' of the table 't' is in another partition.*selectKey"
        ):
            driver.pipe("asks", "k2", "table.get('k3')", 1)


def test_the_builder_takes_all_of_it():
    class Price(Processor):
        def process(self, record):
            seen = self.context.store("seen")
            seen.put(record.key, seen.get(record.key, 0) + 1)
            found = [self.context.store(name).get(record.key) for name in ("prices", "counts")]
            self.context.forward(record.key, [*found, seen.get(record.key)])

    topology = Topology()
    prices = topology.table("prices", store="prices", history="1m")
    prices.to_stream().group_by_key().count(store="counts", ttl="10ms")
    topology.add_source("orders", "orders")
    topology.add_processor(
        "price", Price, "orders", stores=[StoreSpec("seen", ttl="10ms")], tables=["prices", "counts"]
    )
    topology.add_sink("out", "out", "price")
    with TestDriver(topology, partitions=2) as driver:
        driver.pipe_all("prices", [("a", 5, 0), ("a", 6, 5)])
        driver.pipe_all("orders", [("a", 1, 4), ("a", 1, 6), ("a", 1, 16)])

        assert [each.value for each in driver.read("out")] == [[5, 2, 1], [6, 2, 2], [6, None, 1]]


GROUPED = "stream: {topic: in}, groupBy: key"
READER = "stream: {topic: asks}, process: {processor: Ask, %s}"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("table: {topic: in, store: s, ttl: 0s}", "ttl must be more than 0"),
        ("table: {topic: in, store: s, lateTopic: late}", "lateTopic needs history"),
        (f"{GROUPED}, window: {{type: count, size: 2}}, count: {{store: s, ttl: 1h}}", "with no window"),
        ("table: {topic: in, store: t}, groupBy: value, count: {store: s, ttl: 1h}", "Put ttl on the table"),
        (READER % "stores: [{name: s, type: window, ttl: 1h}]", "give it a retention"),
        (READER % "stores: [{name: s, retention: 1h}]", "give it a ttl"),
        ("table: {topic: in, store: t}, " + READER % "stores: [t]", "list it in `tables`"),
        ("table: {topic: in, store: users}, " + READER % "tables: [user]", "no earlier table.*users"),
        (
            f"{GROUPED}, window: {{type: count, size: 2}}, count: {{store: t}}, " + READER % "tables: [t]",
            "windowed",
        ),
    ],
)
def test_what_cannot_work_is_refused(steps, message):
    with pytest.raises(InvalidTopologyError, match=message):
        plan_of(f"[{steps}]")
