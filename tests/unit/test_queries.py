"""Pages of every kind of store, against what the store's own processor says that it holds."""

import json
import random
from urllib.parse import urlencode

import pytest

from headrace import HeadraceError, Windowed
from headrace._instance.queries import scan
from headrace._instance.queries.address import advertised_address
from headrace._instance.queries.layouts import layout_for, layouts
from headrace._instance.queries.messages import RefusedError, merged
from headrace._instance.queries.parameters import cursor, parse_query
from headrace._serdes.stored.keys import encode_key
from tests.unit.embedded import driver_for

CODE = """
import headrace

def recent(key, values, state):
    state.update(values[0])
    state.set_timeout_duration("1h")

class Keep(headrace.Processor):
    def process(self, record):
        key, time = record.key, record.timestamp
        self.context.store("own").put(key, record.value)
        self.context.store("own-windows").put(key, time - time % 100, record.value)
        self.context.store("own-sessions").put(headrace.Windowed(key, time, time + 5), record.value)
"""
STEPS = """
    - {name: in, stream: {topic: in}}
    - {name: table, toTable: {store: table}}
    - {from: in, name: keys, groupBy: key}
    - {name: means, aggregate: {store: means, fields: {mean: avg(value), last: last(value)}}}
    - {from: table, join: {with: means, store: joined}}
    - {from: keys, window: {type: hopping, size: 200ms, advance: 100ms}}
    - count: {store: hopping, outputMode: complete}
    - {from: keys, window: {type: sliding, size: 20ms}}
    - count: {store: sliding}
    - {from: keys, window: {type: session, gap: 30ms}}
    - count: {store: sessions}
    - {from: keys, window: {type: count, size: 5, advance: 2}}
    - count: {store: counted}
    - {from: keys, mapGroupsWithState: {function: recent, store: state, timeout: processingTime}}
    - {from: in, dropDuplicates: {by: value, store: seen}}
    - from: in
      process:
        processor: Keep
        stores: [own, {name: own-windows, type: window}, {name: own-sessions, type: session, retention: 1d}]
"""
TIMED = ["hopping", "hopping-complete", "own-sessions", "own-windows", "sessions", "sliding"]
STORES = [*TIMED, "counted", "joined", "means", "own", "state", "table"]
KEYS = ["", "a", "a\0", "ab", "abc", "b", "b/?&", "ba", "c", "é"]


@pytest.fixture(scope="module")
def driver():
    chance = random.Random(7)
    with driver_for(STEPS, code=CODE, partitions=3) as driver:
        driver.pipe_all("in", [(chance.choice(KEYS), n, chance.randrange(1, 1000)) for n in range(120)])
        driver.commit()
        yield driver


def pages(driver, store, **parameters):
    """As the router reads them, with each partition on a thread of its own."""
    tasks = [task for task in driver._runner.tasks if store in task.stores]
    while True:
        query = parse_query(store, urlencode(parameters))
        layout = layout_for(query, layouts(driver._plan))
        parts = (scan.read_page(layout, {task.partition: task.stores[store].disk}, query) for task in tasks)
        page = merged(parts, query.limit)
        assert len(page.rows) <= query.limit
        yield [json.loads(row) for _, row in page.rows]
        if page.stopped_at is None:
            return
        parameters["after"] = cursor(page.stopped_at)


def read(driver, store, **parameters):
    return [row for page in pages(driver, store, **parameters) for row in page]


def found(rows):
    keys = [tuple(row["key"].values()) if isinstance(row["key"], dict) else (row["key"],) for row in rows]
    assert len(set(keys)) == len(keys)
    return {key: row["value"] for key, row in zip(keys, rows, strict=True)}


def held(driver, store, wanted=lambda *key: True):
    def spelt(key):
        if isinstance(key, Windowed):
            return key.key, key.start, key.end
        return (*key, None) if isinstance(key, tuple) else (key,)

    rows = {spelt(key): value for key, value in driver.store(store).items() if wanted(*spelt(key))}
    assert rows
    return rows


def test_only_stores_of_results_can_be_read(driver):
    assert sorted(layouts(driver._plan)) == sorted(STORES)
    with pytest.raises(RefusedError, match=r"no store 'seen' that can be read; the app has counted, hopping"):
        read(driver, "seen")


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(("limit", "most_scanned"), [(1, 2000), (7, 3), (1000, 2000)])
def test_pages_give_each_row_that_was_asked_for_once(driver, store, limit, most_scanned, monkeypatch):
    monkeypatch.setattr(scan, "MOST_ROWS_SCANNED", most_scanned)
    cases = [
        ({}, lambda *_: True),
        ({"key": "a"}, lambda key, *_: key == "a"),
        ({"key": ""}, lambda key, *_: key == ""),
        ({"prefix": "a"}, lambda key, *_: key.startswith("a")),
        ({"from": "ab", "to": "b/?&"}, lambda key, *_: "ab" <= key <= "b/?&"),
        ({"from": "ba"}, lambda key, *_: key >= "ba"),
        ({"to": "a"}, lambda key, *_: key <= "a"),
    ]
    if store in TIMED:
        cases.append(({"since": 300, "until": 600}, lambda _key, start, _: 300 <= start <= 600))
        cases.append(({"key": "b", "since": 200}, lambda key, start, _: key == "b" and start >= 200))
    for parameters, wanted in cases:
        assert found(read(driver, store, limit=limit, **parameters)) == held(driver, store, wanted), (
            parameters
        )
    assert read(driver, store, key="aa") == []


def test_keys_come_in_order_and_windows_by_their_start(driver):
    assert [row["key"] for row in read(driver, "table", limit=3)] == KEYS
    windows = [(row["key"]["start"], row["key"]["key"]) for row in read(driver, "hopping", limit=9)]
    assert windows == sorted(windows)


def test_what_is_not_committed_is_not_seen():
    with driver_for("[stream: {topic: in}, groupBy: key, count: {store: s}]") as driver:
        driver.pipe("in", "k", 1, 5)
        assert (read(driver, "s"), driver.store("s")) == ([], {"k": 1})
        driver.commit()
        driver.pipe("in", "k", 1, 6)
        assert read(driver, "s") == [{"key": "k", "value": 1, "timestamp": 5, "partition": 0}]


def test_one_keys_windows_are_found_without_scanning_the_other_keys():
    steps = "[stream: {topic: in}, groupBy: key, window: {type: tumbling, size: 1s}, count: {store: s}]"
    with driver_for(steps) as driver:
        driver.pipe_all("in", [(f"{key:04}", 1, time) for time in (1, 1001, 2001) for key in range(2500)])
        driver.commit()
        (page,) = pages(driver, "s", key="1250")
        assert [row["key"]["start"] for row in page] == [0, 1000, 2000]


def test_keys_of_other_types_and_values_that_json_lacks():
    values = "[collections.deque([1]), {(1, 2): 3}, {2}, 0, 0, 0][value]"
    steps = [
        {"stream": {"topic": "in"}},
        {"map": {"key": r"[-5, 9, 10, ('a', 1), b'\xff\xff', b'\xff\xff\xff'][value]", "value": values}},
        {"toTable": {"store": "s"}},
    ]
    with driver_for(steps, code="import collections") as driver:
        driver.pipe_all("in", [("k", number) for number in range(6)])
        driver.commit()
        numbers = read(driver, "s", keyType="json", **{"from": "-10"})
        assert found(numbers) == {(-5,): [1], (9,): "{(1, 2): 3}", (10,): [2]}
        assert [row["key"] for row in read(driver, "s", key="9")] == [9]
        assert read(driver, "s", key="09") == []
        assert read(driver, "s", key='["a", 1]', keyType="json")[0]["key"] == ["a", 1]
        assert [row["key"] for row in read(driver, "s", prefix="//8=", keyType="base64")] == ["//8=", "////"]


def test_a_page_ends_early_when_its_rows_are_large():
    with driver_for("[stream: {topic: in}, toTable: {store: s}]", partitions=2) as driver:
        driver.pipe_all("in", [(key, "x" * 400_000) for key in KEYS])
        driver.commit()
        assert [len(page) for page in pages(driver, "s")] == [3, 3, 3, 1]


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ("kye=a", "no parameter 'kye'"),
        ("key=a&key=b", "given 2 times"),
        ("key=a&from=b", "give key, or prefix"),
        ("key=%ff", "must be UTF-8"),
        ("limit=0", "from 1 to 1000"),
        ("limit=1001", "from 1 to 1000"),
        ("limit=ten", "from 1 to 1000"),
        ("keyType=int", "one of string, json, base64"),
        ("keyType=json&key=a", "key cannot be read as json"),
        pytest.param("keyType=json&key=" + "[" * 5000 + "]" * 5000, "cannot be read as json", id="deep"),
        ("keyType=base64&key=!", "key cannot be read as base64"),
        ("keyType=json&prefix=1", "text or bytes"),
        ("keyType=json&from=1&to=2.5", "same type"),
        ("since=yesterday", "since must be epoch milliseconds"),
        pytest.param("until=" + "9" * 5000, "until must be epoch milliseconds", id="long"),
        ("after=abc", "the `next` of an earlier answer"),
        ("since=5", "no windows of time"),
    ],
)
def test_a_bad_query_is_refused(driver, parameters, complaint):
    with pytest.raises(RefusedError, match=complaint) as refused:
        layout_for(parse_query("table", parameters), layouts(driver._plan))
    assert refused.value.refusal.status == 400


def test_letters_that_were_sent_unescaped_are_read_as_utf_8():
    assert parse_query("s", "key=é".encode().decode("latin-1")).low == encode_key("é")


def test_an_advertised_address_may_leave_out_its_port():
    given = [None, "pod.example", "pod.example:81", "2001:db8::1", "[2001:db8::1]:81"]
    assert [advertised_address(each, ("192.0.2.1", 80)) for each in given] == [
        ("192.0.2.1", 80),
        ("pod.example", 80),
        ("pod.example", 81),
        ("2001:db8::1", 80),
        ("2001:db8::1", 81),
    ]
    for wrong in ("", "http://pod.example", "pod.example:http"):
        with pytest.raises(HeadraceError, match="HOST or HOST:PORT"):
            advertised_address(wrong, ("192.0.2.1", 80))
