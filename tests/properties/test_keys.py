"""However producers spell and partition a key, it is one key."""

import json
import random
from collections import Counter
from typing import Any, NamedTuple

import pytest
from confluent_kafka import consistent, fnv1a, murmur2
from hypothesis import strategies as st

from tests.properties.inputs import BOTH
from tests.properties.runs import for_any_run

# Each key as a producer may write it, and as a field of a value may hold it.
KEYS = {
    "seven": ([b"7"], [7, 7.0, "7"]),
    "padded": ([b"07"], ["07"]),
    "half": ([b"0.5"], [0.5, "0.5"]),
    "yes": ([b"true"], [True, "true"]),
    "word": ([b"word"], ["word"]),
    "pair": ([b'["a",1]', b'["a", 1]', b'["a","1"]'], [["a", 1], ["a", 1.0], '["a",1]']),
    "line": (
        [b'{"order":1,"line":2}', b'{"line":2,"order":1}', b'{"order": "1", "line": 2.0}'],
        [{"order": 1, "line": 2}, {"line": "2", "order": 1}, '{"line":2,"order":1}'],
    ),
    "other line": ([b'{"order":2,"line":1}', b'{"line": 1, "order": 2}'], [{"order": 2, "line": 1}]),
}
PARTITIONERS = [murmur2, murmur2, consistent, fnv1a]


class Record(NamedTuple):
    topic: str
    key: bytes
    value: Any
    """None, or `id`, the `name` of its key, and another key, spelled as `ref` and named as `names`."""
    timestamp: int


@st.composite
def records(draw, topics=("left",)):
    """With each record, the name of its key and its producer's partitioner."""
    choose = random.Random(draw(st.integers(0, 2**32))).choice
    names = draw(st.lists(st.sampled_from(list(KEYS)), min_size=2, unique=True))
    partitioners = draw(st.lists(st.sampled_from(PARTITIONERS), min_size=1, max_size=2))
    made = {}
    for serial in range(1, draw(st.sampled_from([8, 30, 60]))):
        name, other = choose(names), choose(names)
        value = {"id": serial, "name": name, "ref": choose(KEYS[other][1]), "names": other}
        key = choose(KEYS[name][0])
        record = Record(choose(topics), key, choose([value] * 5 + [None]), serial)
        made[serial] = (record, name, choose(partitioners))
    return made


def pipe(run, driver, records):
    run.pipe(
        driver,
        [record for record, *_ in records.values()],
        lambda record: records[record.timestamp][2](record.key, run.partitions),
    )


def values(records, topic):
    return [record.value for record, *_ in records.values() if record.topic == topic and record.value]


def rows(records, topic, before=float("inf")):
    last = {name: r.value for r, name, _ in records.values() if r.topic == topic and r.timestamp < before}
    return {name: value for name, value in last.items() if value}


def results(driver):
    """The last value under each key, as the topic's bytes tell keys apart."""
    return sorted(driver.read_table("out").values(), key=json.dumps)


LEFT, OUT = {"stream": {"topic": "left"}}, {"to": {"topic": "out"}}
RIGHT_TABLE = {"name": "right", "table": {"topic": "right", "store": "right"}}
LEFT_TABLE = {"table": {"topic": "left", "store": "left"}}
WITH_VALUES = {"filter": "value is not None"}
BY = {"name": "key", "names": "value.ref"}


@pytest.mark.parametrize("field", BY)
@for_any_run(
    records(), examples=10, window=st.sampled_from([[], [{"window": {"type": "tumbling", "size": "1h"}}]])
)
def test_a_count(field, records, run, window):
    fields = {"name": f"max(value.{field})", "count": "count()"}
    steps = [
        LEFT,
        WITH_VALUES,
        {"groupBy": BY[field]},
        *window,
        {"aggregate": {"store": "s", "fields": fields}},
    ]
    with run.driver([*steps, OUT]) as driver:
        pipe(run, driver, records)
        expected = Counter(value[field] for value in values(records, "left"))
        assert sorted((each["name"], each["count"]) for each in results(driver)) == sorted(expected.items())


@for_any_run(records(), examples=10)
def test_a_regrouped_table(records, run):
    with run.driver([LEFT_TABLE, {"groupBy": "value.ref"}, {"count": {"store": "s"}}, OUT]) as driver:
        pipe(run, driver, records)
        expected = Counter(value["names"] for value in rows(records, "left").values())
        assert sorted(filter(None, results(driver))) == sorted(expected.values())


@pytest.mark.parametrize("field", BY)
@for_any_run(records(), examples=10)
def test_duplicates(field, records, run):
    dropping = {"dropDuplicates": {"by": BY[field], "store": "s", "within": "1h"}}
    with run.driver([LEFT, WITH_VALUES, dropping, OUT]) as driver:
        pipe(run, driver, records)
        expected = {value[field] for value in values(records, "left")}
        assert sorted(record.value[field] for record in driver.read("out")) == sorted(expected)


@pytest.mark.parametrize("field", BY)
@for_any_run(records(BOTH), examples=10)
def test_a_stream_and_a_table(field, records, run):
    rekey = [{"selectKey": BY[field]}] * (field == "names")
    join = {"join": {"with": "right", "type": "left", "value": "[left.id, right.id]"}}
    with run.driver([RIGHT_TABLE, LEFT, WITH_VALUES, *rekey, join, OUT]) as driver:
        pipe(run, driver, records)
        expected = [
            [value["id"], rows(records, "right", value["id"]).get(value[field], {}).get("id")]
            for value in values(records, "left")
        ]
        assert sorted(record.value for record in driver.read("out")) == expected


@for_any_run(records(BOTH), examples=10)
def test_two_streams(records, run):
    join = {
        "join": {"with": "right", "store": "s", "before": "1h", "after": "1h", "value": "[left.id, right.id]"}
    }
    with run.driver([{"name": "right", "stream": {"topic": "right"}}, LEFT, join, OUT]) as driver:
        pipe(run, driver, records)
        sides = values(records, "left"), values(records, "right")
        expected = [
            [one["id"], other["id"]] for one in sides[0] for other in sides[1] if one["name"] == other["name"]
        ]
        assert sorted(record.value for record in driver.read("out")) == expected


@pytest.mark.parametrize("field", BY)
@for_any_run(records(BOTH), examples=10)
def test_two_tables(field, records, run):
    by = {"foreignKey": BY[field]} if field == "names" else {}
    join = {"join": {"with": "right", "store": "s", "value": "[left.id, right.id]", **by}}
    with run.driver([RIGHT_TABLE, LEFT_TABLE, join, OUT]) as driver:
        pipe(run, driver, records)
        right = rows(records, "right")
        expected = [
            [row["id"], right[row[field]]["id"]]
            for row in rows(records, "left").values()
            if row[field] in right
        ]
        assert sorted(results(driver)) == sorted(expected)
