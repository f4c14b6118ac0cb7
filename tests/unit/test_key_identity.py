"""Keys that are the same written as text are one key, in every step that keeps state."""

import dataclasses
import datetime as dt
import enum
import itertools
import uuid
from decimal import Decimal
from typing import NamedTuple

import numpy
import pydantic
import pytest

from headrace import Processor, StoreSpec, Topology, Windowed
from headrace._serdes.identity.encoders import home_encoder, key_encoder
from headrace._serdes.identity.equality import same_key
from headrace._serdes.serdes import KEY_SERDES
from headrace._serdes.values.digits import read_float
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, rows


@dataclasses.dataclass(frozen=True)
class Line:
    shop: str
    id: int


class LineModel(pydantic.BaseModel):
    shop: str
    number: int = pydantic.Field(alias="id")


class Pair(NamedTuple):
    name: str
    number: int


class Colour(enum.Enum):
    RED = "red"


ID, DAY = uuid.UUID(int=0xAB << 120), dt.date(2025, 3, 14)
# Each list is one key.
KEYS = [
    [7, 7.0, "7", b"7", Decimal("7.0"), numpy.int32(7), numpy.float64(7), read_float("7.00")],
    [0, -0.0, "0"],
    [10**23, 1e23, str(10**23)],
    [1.1, "1.1", Decimal("1.10"), read_float("1.10")],
    [read_float("12345678901234567.89"), Decimal("12345678901234567.89"), "12345678901234567.89"],
    [read_float("12345678901234567.88")],
    ["007", b"007"],
    ["7.0"],
    ["1.10"],
    [1, "1"],
    [True, "true", numpy.bool_(True)],
    [float("nan"), "NaN"],
    [ID, str(ID)],
    [DAY, "2025-03-14"],
    [dt.datetime(2025, 3, 14, 9, tzinfo=dt.UTC), "2025-03-14T09:00:00Z"],
    ["red", b"red", Colour.RED],
    [b"\xff{"],
    ["{not json"],
    [("a", 7), ["a", "7"], Pair("a", 7), '["a",7]', '[ "a", 7.0 ]'],
    [(7, "a")],
    [(None,), "[null]"],
    [("null",)],
    [{9, 10}, (9, 10), "[9,10]"],
    [
        {"shop": "é/", "id": 7},
        {"id": "7", "shop": "é/"},
        '{"shop":"é/","id":7}',
        '{"id": 7, "shop": "\\u00e9\\/"}',
        b'{"id":"7","shop":"\xc3\xa9/"}',
        Line("é/", 7),
        LineModel(shop="é/", id=7),
    ],
    [
        {"k": {"b": 1, "a": [2]}},
        {"k": '{"a":[2],"b":1}'},
        '{"k":"{\\"b\\":1,\\"a\\":[2]}"}',
        '{"k":{"a":[2],"b":1}}',
    ],
    [Windowed(("a", 1), 0, 10), Windowed(["a", "1"], 0, 10), '{"key":["a",1],"start":0,"end":10}'],
]
SPELLINGS = [(number, key) for number, spellings in enumerate(KEYS) for key in spellings]


def test_keys_are_one_if_and_only_if_they_are_the_same_as_text():
    for (one, key), (other, other_key) in itertools.combinations(SPELLINGS, 2):
        assert same_key(key, other_key) == (one == other), (key, other_key)


@pytest.mark.parametrize("serde", KEY_SERDES)
def test_all_spellings_of_a_key_have_one_partition(serde):
    home = home_encoder(KEY_SERDES[serde])
    assert [spellings for spellings in KEYS if len({*map(home, spellings)}) > 1] == []


@pytest.mark.parametrize(
    ("serde", "key", "written"),
    [
        ("string", 7.0, b"7"),
        ("string", Decimal("1.10"), b"1.1"),
        ("string", "7.0", b"7.0"),
        ("long", "7", (7).to_bytes(8)),
        ("int", 7.0, (7).to_bytes(4)),
    ],
)
def test_a_key_that_is_written_and_read_back_is_the_same_key(serde, key, written):
    assert key_encoder(KEY_SERDES[serde])(key) == written


def spelled(topology, topic):
    """A stream whose value is a number in SPELLINGS, under that key."""
    return topology.stream(topic).select_key(lambda _, number: SPELLINGS[number][1])


def which(number):
    return SPELLINGS[number][0]


class Tally(Processor):
    def process(self, record):
        store = self.context.store("s")
        store.put(record.key, count := store.get(record.key, 0) + 1)
        self.context.forward(None, [which(record.value), count])


class WindowTally(Processor):
    def process(self, record):
        store = self.context.store("s")
        store.put(record.key, record.value, True)
        self.context.forward(None, [which(record.value), len([*store.range(record.key)])])


def tally_groups(_key, values, state):
    state.update((state.get() if state.exists else 0) + 1)
    return [which(values[0]), state.get()]


def folded(grouped):
    return grouped.aggregate(lambda: [0, 0], lambda acc, v: [which(v), acc[1] + 1], store="s").to_stream()


def merged(grouped):
    return grouped.aggregate(
        lambda: [0, 0],
        lambda acc, v: [which(v), acc[1] + 1],
        merge=lambda one, other: [max(one[0], other[0]), one[1] + other[1]],
        store="s",
    ).to_stream()


def regrouped(topology):
    grouped = topology.table("in", store="t").group_by(lambda _, number: SPELLINGS[number][1])
    return grouped.aggregate(
        lambda: [0, 0],
        lambda acc, v: [which(v), acc[1] + 1],
        lambda acc, v: [which(v), acc[1] - 1],
        store="s",
    ).to_stream()


COUNTERS = {
    "aggregate": lambda t: folded(spelled(t, "in").group_by_key()),
    "tumbling": lambda t: folded(spelled(t, "in").group_by_key().window("tumbling", size="1h", grace="0s")),
    "session": lambda t: merged(spelled(t, "in").group_by_key().window("session", gap="1h", grace="0s")),
    "regroup": regrouped,
    "group state": lambda t: spelled(t, "in").group_by_key().map_groups_with_state(tally_groups, store="s"),
    "processor": lambda t: spelled(t, "in").process(Tally, stores=["s"]),
    "window store": lambda t: spelled(t, "in").process(WindowTally, stores=[StoreSpec("s", "window")]),
}


def orders():
    """Each spelling of each kind is met first in one of them."""
    for turn in range(max(map(len, KEYS))):
        places = {number: KEYS[which(number)].__len__() for number in range(len(SPELLINGS))}
        yield sorted(places, key=lambda number: ((number + turn) % places[number], number * (-1) ** turn))


@pytest.mark.parametrize("verb", COUNTERS)
def test_every_spelling_counts_for_the_same_group(verb):
    topology = Topology()
    COUNTERS[verb](topology).select_key(lambda *_: "k").to("out")
    for turn, order in enumerate(orders()):
        with TestDriver(topology, partitions=1 + turn % 3, wall_clock=0) as driver:
            for step, number in enumerate(order):
                driver.pipe("in", f"row{number}", number)
                if step == 40:
                    driver.commit()
                    driver.crash(lose_state=True)
            counts = dict(sorted(record.value for record in driver.read("out") if record.value))
            assert counts == dict(enumerate(map(len, KEYS)))


def rows_by_number(topology):
    return spelled(topology, "right").to_table(store="rows")


JOINS = {
    "stream and table": lambda t, pair: spelled(t, "left").join(rows_by_number(t), pair),
    "two streams": lambda t, pair: spelled(t, "left").join(
        spelled(t, "right"), pair, store="s", before="1s", grace="0s"
    ),
    "two tables": lambda t, pair: (
        spelled(t, "left").to_table(store="l").join(rows_by_number(t), pair, store="s").to_stream()
    ),
    "foreign key": lambda t, pair: (
        t.table("left", store="l")
        .join(rows_by_number(t), pair, store="s", foreign_key=lambda number: SPELLINGS[number][1])
        .to_stream()
    ),
}


@pytest.mark.parametrize("join", JOINS)
def test_every_spelling_finds_its_row_and_no_other(join):
    topology = Topology()
    JOINS[join](topology, lambda left, right: [left, which(right)]).select_key(lambda *_: "k").to("out")
    for order in orders():
        with TestDriver(topology, partitions=2, wall_clock=0, cache=False) as driver:
            for number in {which(number): number for number in reversed(order)}.values():
                driver.pipe("right", "r", number)
            driver.pipe_all("left", [(f"row{number}", number) for number in order])
            assert sorted(r.value for r in driver.read("out")) == [[n, which(n)] for n in sorted(order)]


def test_duplicates_are_dropped_in_any_spelling():
    topology = Topology()
    topology.stream("in").drop_duplicates(lambda _, n: SPELLINGS[n][1], store="s", within="1h").to("out")
    for order in orders():
        with TestDriver(topology, partitions=2, wall_clock=0) as driver:
            driver.pipe_all("in", [("k", number) for number in order])
            assert sorted(which(record.value) for record in driver.read("out")) == [*range(len(KEYS))]


COUNT_BY_ID = """
- stream: {topic: in}
- groupBy: value.id
- count: {store: s}
- to: {topic: out}
"""


@pytest.mark.parametrize("ids", [[7, 7, "7"], [7, 7.0, 7], [7.0, "7", 7]])
@pytest.mark.parametrize("cache", [True, False])
def test_a_number_and_its_text_are_one_group(ids, cache):
    with driver_for(COUNT_BY_ID, partitions=3, cache=cache) as driver:
        driver.pipe_all("in", [(None, {"id": each}) for each in ids])
        assert driver.read_table("out") == {"7": 3}
        assert len(driver.store("s")) == 1


def test_a_store_keeps_the_first_spelling_of_each_kind():
    with driver_for(COUNT_BY_ID, cache=False) as driver:
        driver.pipe_all("in", [(None, {"id": each}) for each in ["a", 10, "9", True, [1, "2"], ["3", 4]]])
        assert driver.store("s") == dict.fromkeys(["a", 10, 9, True, (1, "2"), (3, "4")], 1)


@pytest.mark.parametrize(("first", "then"), [("a", b"a"), (b"a", "a")])
def test_plain_text_keeps_its_spelling_across_a_restart(first, then):
    topology = Topology()
    topology.stream("in").group_by(lambda _, turn: [first, 7, then][turn]).count(store="s")
    with TestDriver(topology) as driver:
        for turn in range(3):
            driver.pipe("in", "k", turn)
            driver.commit()
            driver.crash(lose_state=True)
        assert driver.store("s") == {first: 2, 7: 1}


def test_a_skipped_record_teaches_a_store_no_spelling():
    steps = """
    - stream: {topic: in}
    - selectKey: value.id
    - aggregate: {store: s, init: "0", add: acc + 1 // value.n}
    """.replace("- aggregate", "- groupBy: key\n    - aggregate")
    with driver_for(steps, on_error="skip") as driver:
        driver.pipe_all("in", [(None, {"id": "7", "n": 0}), (None, {"id": 7, "n": 1})])
        driver.commit()
        driver.crash(lose_state=True)
        driver.pipe("in", None, {"id": "7", "n": 1})
        assert driver.store("s") == {7: 2}


@pytest.mark.parametrize(
    "texts",
    [
        ['{"order_id":1,"line_no":2}', '{"order_id":10,"line_no":0}'],
        ['{"b": "x", "a": "1"}', '{"b": "\\u00e9", "a": "22"}', '{"b": "5", "a": "y"}', '{"c": null}'],
        ['{\n  "price": 1.25\n}', '{\n  "price": 1.50\n}', '{\n  "price": 2.00\n}', '{\n  "price": 3.10\n}'],
        ['["a\\/b",true]', '["c\\/d",false,1e-7]', "[]"],
    ],
)
def test_keys_of_one_producer_leave_a_table_byte_for_byte(texts):
    with driver_for("- table: {topic: in, store: s}\n- to: {topic: out}", partitions=3) as driver:
        driver.pipe_all("in", [(text, 1) for text in texts])
        assert driver.read_table("out") == dict.fromkeys(texts, 1)


def test_keys_whose_fields_never_repeat_do_not_grow_a_store_s_spelling_for_ever():
    with driver_for(COUNT_BY_ID) as driver:
        for spell in (int, str):
            driver.pipe_all("in", [(None, {"id": {f"{n:0200}": spell(n)}}) for n in range(300)])
            driver.commit()
        assert [*driver.store("s").values()] == [2] * 300


def test_a_processor_s_unrelated_keys_keep_their_types_and_order():
    class Mixed(Processor):
        def process(self, record):
            store = self.context.store("s")
            store.put(("user", "42"), "ann")
            for number in (10, 9):
                store.put(("seq", number), number)
            store.delete(("user", 42))
            self.context.forward("k", [[*store.items()], store.get(("seq", "9"))])

    topology = Topology()
    topology.stream("in").process(Mixed, stores=["s"]).to("out")
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", 1)
        assert rows(driver.read("out")) == [("k", [[[["seq", 9], 9], [["seq", 10], 10]], 9])]


def test_a_global_table_has_one_row_for_all_spellings_of_a_key():
    steps = """
    - {name: shops, globalTable: {topic: shops, store: shops}}
    - stream: {topic: in}
    - join: {with: shops, type: left, foreignKey: value, value: right}
    - to: {topic: out}
    """
    with driver_for(steps) as driver:
        driver.pipe_all(
            "shops", [('{"shop":"a","id":1}', "old"), ('{"id": 1, "shop": "a"}', "new"), ("7", "seven")]
        )
        driver.pipe_all("shops", [('{"shop":"b","id":2}', "gone"), ('{"id":2,"shop":"b"}', None)])
        driver.pipe_all("in", [("k", {"id": "1", "shop": "a"}), ("k", 7.0), ("k", {"id": 2, "shop": "b"})])
        assert [record.value for record in driver.read("out")] == ["new", "seven", None]
