"""ttl, history and a processor's reads of tables agree with models that keep every record."""

from collections import defaultdict

import pytest
from confluent_kafka import murmur2

from tests.properties.inputs import BOTH, records
from tests.properties.runs import for_any_run, stamped_output, unordered
from tests.properties.steps import GROUPINGS, OUT, WITH_VALUES, stream

TTL, HISTORY, FAR = 12, 9, 2**41
KEEPING = {
    "ttl": {"ttl": f"{TTL}ms"},
    "history": {"history": f"{HISTORY}ms"},
    "both": {"ttl": f"{TTL}ms", "history": f"{HISTORY}ms"},
}
# As a stream that is filtered, each update counts, and none is held back.
EVERY_UPDATE = [{"toStream": {}}, {"filter": "True"}, OUT]
CODE = """
import headrace

class Counter(headrace.Processor):
    def process(self, record):
        store = self.context.store("s")
        store.put(record.key, None if record.value is None else store.get(record.key, 0) + 1)
        self.context.forward(record.key, [store.get(record.key), [*store.range(record.key, record.key)]])

class Reader(headrace.Processor):
    def process(self, record):
        table = self.context.store("right")
        row = table.get(record.key)
        assert [*table.range(record.key, record.key)] == ([(record.key, row)] if row else [])
        self.context.forward(record.key, [record.value["id"], row and row["id"]])
"""
LOOKUPS = {
    "join": {"join": {"with": "right", "type": "left", "value": "[left.id, right.id]"}},
    "processor": {"process": {"processor": "Reader", "tables": ["right"]}},
}


class Table:
    """One partition. It forgets nothing, and looks at every row for each record."""

    def __init__(self, ttl=None, history=None):
        self.ttl, self.history = ttl and TTL, history and HISTORY
        self.now = -1000
        self.rows, self.versions, self.updates = {}, defaultdict(dict), []

    def put(self, key, change, time):
        """`change` takes the row's value, and gives the new one."""
        self._expire([key], time)
        if self.history is None or time >= self.now - self.history:
            value, changed = self.rows.get(key, (None, time))
            self.versions[key][time] = value = change(value)
            if self.history is None or time == max(self.versions[key]):
                self.rows[key] = value, max(time, changed)
                self.updates.append((key, value, time))
                if value is None:
                    del self.rows[key]
        self.pass_time(time)

    def get(self, key, time):
        value, changed = self.rows.get(key, (None, 0))
        if self.history and time >= self.now - self.history:
            changed = max((each for each in self.versions[key] if each <= time), default=0)
            value = self.versions[key].get(changed)
        elif self.history and changed > time:
            return None
        return None if self.ttl and changed + self.ttl <= time else value

    def pass_time(self, time):
        self.now = max(self.now, time)
        self._expire([*self.rows], self.now)

    def _expire(self, keys, time):
        for key in keys:
            if self.ttl and key in self.rows and self.rows[key][1] + self.ttl <= time:
                self.updates.append((key, None, self.rows.pop(key)[1] + self.ttl))


class Partitions:
    def __init__(self, count, **keeping):
        self.tables = [Table(**keeping) for _ in range(count)]

    def __getitem__(self, key):
        return self.tables[murmur2(key.encode(), len(self.tables))]

    def put(self, record):
        self[record.key].put(record.key, lambda _: record.value, record.timestamp)

    def rows(self):
        return {key: value for table in self.tables for key, (value, _) in table.rows.items()}

    def updates_by_the_end(self):
        for table in self.tables:
            table.pass_time(FAR)
        return [update for table in self.tables for update in table.updates]


def keyed(records):
    # A record with no key goes to any partition, and moves the clock there.
    return [record for record in records if record.key is not None]


def by_key(updates):
    found = defaultdict(list)
    for key, *update in updates:
        found[key].append(update)
    return found


def table(topic, keeping):
    return {"name": topic, "table": {"topic": topic, "store": topic, **KEEPING[keeping]}}


def stored_rows(driver, store):
    """The keys of all that the store holds, less the rows of the task itself."""
    driver.commit()
    stores = [task.stores[store] for task in driver._runner.tasks if store in task.stores]
    keys = {key for each in stores for key, _ in each.scan(b"", b"\xff\xff")}
    return keys - {b"\xff" + name for name in (b"time", b"ttl", b"due", b"spelling")}


@pytest.mark.parametrize("keeping", KEEPING)
@for_any_run(records(order="late"), examples=10)
def test_a_tables_updates_and_tombstones(keeping, records, run):
    model = Partitions(run.partitions, **KEEPING[keeping])
    for record in keyed(records):
        model.put(record)
    with run.driver([table("left", keeping), *EVERY_UPDATE]) as driver:
        run.pipe(driver, keyed(records))
        driver.commit()
        assert driver.store("left") == model.rows()
        driver.advance_event_time(FAR)

        written = [(each.key, each.value, each.timestamp) for each in driver.read("out")]
        assert by_key(written) == by_key(model.updates_by_the_end())
        assert len(stored_rows(driver, "left")) == len(model.rows())


@pytest.mark.parametrize("keeping", KEEPING)
@for_any_run(records(order="late"), examples=5)
def test_a_regrouped_table_counts_only_the_rows_that_are_there(keeping, records, run):
    model = Partitions(run.partitions, **KEEPING[keeping])
    for record in keyed(records):
        model.put(record)
    groups = [row["group"] for row in model.rows().values() if row["group"] is not None]
    steps = [table("left", keeping), GROUPINGS["group"], {"count": {"store": "n"}}, {"filter": "value"}, OUT]
    with run.driver(steps) as driver:
        run.pipe(driver, keyed(records))

        assert driver.read_table("out") == {group: groups.count(group) for group in groups}


@pytest.mark.parametrize("keeping", KEEPING)
@pytest.mark.parametrize("foreign_key", [None, "value.group"])
@for_any_run(records(BOTH, order="late"), examples=4)
def test_a_join_of_tables_has_only_the_rows_that_are_there(keeping, foreign_key, records, run):
    models = {topic: Partitions(run.partitions, **KEEPING[keeping]) for topic in BOTH}
    for record in keyed(records):
        models[record.topic].put(record)
    right = models["right"].rows()
    expected = {
        key: [row["id"], right.get(row["group"] if foreign_key else key, {}).get("id")]
        for key, row in models["left"].rows().items()
    }
    join = {"join": LOOKUPS["join"]["join"] | {"store": "joined", "foreignKey": foreign_key}}
    with run.driver([table("right", keeping), table("left", keeping), join, OUT]) as driver:
        run.pipe(driver, keyed(records))

        assert driver.read_table("out") == expected


@pytest.mark.parametrize("keeping", KEEPING)
@pytest.mark.parametrize("lookup", LOOKUPS)
@for_any_run(records(BOTH, order="late"), examples=6)
def test_a_record_that_is_out_of_order_meets_the_row_of_its_time(keeping, lookup, records, run):
    # One topic carries both sides, so that their order is fixed whatever their times.
    records = [record for record in keyed(records) if record.topic == "right" or record.value]
    model, expected = Partitions(run.partitions, **KEEPING[keeping]), []
    for topic, key, value, time in records:
        if topic == "right":
            model[key].put(key, lambda _, value=value: value, time)
        else:
            expected.append((key, [value["id"], (model[key].get(key, time) or {}).get("id")], time))
            model[key].pass_time(time)
    steps = [
        stream("both"),
        {"filter": "value.topic == 'right'"},
        {"mapValues": "value.row"},
        {"name": "right", "toTable": {"store": "right", **KEEPING[keeping]}},
        {"from": "both", "filter": "value.topic == 'left'"},
        {"mapValues": "value.row"},
        LOOKUPS[lookup],
        OUT,
    ]
    with run.driver(steps, CODE) as driver:
        run.pipe(driver, [("both", r.key, {"topic": r.topic, "row": r.value}, r.timestamp) for r in records])

        assert stamped_output(driver) == unordered(expected)


@pytest.mark.parametrize("keeping", [*KEEPING, "neither"])
@pytest.mark.parametrize("lookup", LOOKUPS)
@for_any_run(records(BOTH, order="strict"), examples=4)
def test_a_rekeyed_record_meets_the_table_and_then_its_copy(keeping, lookup, records, run):
    options = KEEPING.get(keeping, {})
    model, expected = Table(**options), []
    for topic, key, value, time in keyed(records):
        if topic == "right":
            model.put(key, lambda _, value=value: value, time)
        elif value and value["group"] and (first := model.get(value["group"], time)) and first["group"]:
            second = model.get(first["group"], time) or {}
            expected.append((first["group"], [value["id"], second.get("id")], time))
    steps = [
        {"name": "right", "table": {"topic": "right", "store": "right", **options}},
        stream(),
        {"selectKey": "value.group"},
        {"join": {"with": "right", "value": "{'id': left.id, 'group': right.group}"}},
        {"filter": "value.group"},
        {"selectKey": "value.group"},
        LOOKUPS[lookup],
        OUT,
    ]
    with run.driver(steps, CODE) as driver:
        run.pipe(driver, keyed(records))

        assert stamped_output(driver) == unordered(expected)
        assert driver.store("right-copy") == driver.store("right")
        driver.advance_event_time(FAR)
        driver.advance_event_time(FAR + 1)
        assert len(stored_rows(driver, "right-copy")) == len(driver.store("right"))


@pytest.mark.parametrize("keeping", ["history", "both"])
@for_any_run(records(order="late"), examples=10)
def test_a_copy_has_the_versions_that_came_out_of_order(keeping, records, run):
    model = Partitions(run.partitions, **KEEPING[keeping])
    for record in keyed(records):
        model.put(record)
    last = max(record.timestamp for record in records)
    asks = [(key, time) for key in "abc" for time in range(max(0, last - HISTORY), last + TTL, 2)]
    steps = [
        table("right", keeping),
        stream(),
        {"join": {"with": "right", "type": "left", "value": "left"}},
        {"selectKey": "key.lower()"},
        LOOKUPS["join"],
        OUT,
    ]
    with run.driver(steps) as driver:
        run.pipe(driver, [record._replace(topic="right") for record in keyed(records)])
        driver.commit()
        driver.pipe_all("left", [(key, {"id": 0}, time) for key, time in asks])

        assert driver.store("right-copy") == model.rows()
        found = [(key, [0, (model[key].get(key, time) or {}).get("id")], time) for key, time in asks]
        assert stamped_output(driver) == unordered(found)


AGGREGATES = {
    "count": ({"count": {}}, len),
    "distinct": (
        {"aggregate": {"fields": {"n": "countDistinct(value.amount)"}}},
        lambda rows: {"n": len({row["amount"] for row in rows} - {None})},
    ),
    "top": ({"topN": {"by": "value.id", "limit": 2}}, lambda rows: rows[::-1][:2]),
}


@pytest.mark.parametrize("name", AGGREGATES)
@pytest.mark.parametrize("by", GROUPINGS)
@for_any_run(records(order="strict"), examples=5)
def test_a_group_starts_again_after_its_ttl(name, by, records, run):
    step, result = AGGREGATES[name]
    model = Table(ttl=True)
    for _, key, value, time in keyed(records):
        if value and (group := key if by == "key" else value["group"]) is not None:
            model.put(group, lambda rows, value=value: [*(rows or ()), value], time)
    model.pass_time(FAR)
    ((verb, options),) = step.items()
    step = {verb: {"store": "s", **options, **KEEPING["ttl"]}}
    with run.driver([stream(), WITH_VALUES, GROUPINGS[by], step, *EVERY_UPDATE]) as driver:
        run.pipe(driver, keyed(records))
        driver.advance_event_time(FAR)

        written = [(each.key, each.value, each.timestamp) for each in driver.read("out")]
        assert by_key(written) == by_key((key, rows and result(rows), t) for key, rows, t in model.updates)
        assert not stored_rows(driver, "s")


@for_any_run(records(order="late"), examples=10)
def test_held_back_counts_end_as_the_model_does(records, run):
    records = [record for record in keyed(records) if record.value]
    model = Partitions(run.partitions, ttl=True)
    for _, key, _, time in records:
        model[key].put(key, lambda count: (count or 0) + 1, time)
    with run.driver([stream(), GROUPINGS["key"], {"count": {"store": "s", **KEEPING["ttl"]}}, OUT]) as driver:
        run.pipe(driver, records)

        assert driver.read_table("out") == driver.store("s") == model.rows()


@for_any_run(records(order="late"), examples=10)
def test_a_processors_rows_go_after_their_last_put(records, run):
    model, expected = Partitions(run.partitions, ttl=True), []
    for _, key, value, time in keyed(records):
        model[key].put(key, lambda count, value=value: value and (count or 0) + 1, time)
        count = model[key].versions[key][time]
        expected.append((key, [count, [[key, count]] if count else []], time))
    step = {"process": {"processor": "Counter", "stores": [{"name": "s", **KEEPING["ttl"]}]}}
    with run.driver([stream(), step, OUT], CODE) as driver:
        run.pipe(driver, keyed(records))

        assert stamped_output(driver) == unordered(expected)
        assert driver.store("s") == model.rows()
        driver.advance_event_time(FAR)
        assert not stored_rows(driver, "s")
