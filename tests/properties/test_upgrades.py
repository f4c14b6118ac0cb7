"""An app whose stored values change shape midway gives the results of one that always had the new shape."""

import pytest
from hypothesis import strategies as st

from tests.properties.inputs import BOTH, records
from tests.properties.runs import for_any_run, plain_key, unordered
from tests.properties.steps import GROUPINGS, OUT, WINDOWS, WITH_VALUES, stream
from tests.samples import manifest

# Version N wraps a list of ids as {"vN": ids}. Code of one version fails on a value of any other.
CODE = """
import headrace

def wrap(ids):
    return {f"v{VERSION}": sorted(ids)}

def ids(value):
    return value and value[f"v{VERSION}"]

def upgrade(key, value, version):
    assert key is not None
    return wrap(value[f"v{version}"])

def remember(key, values, state):
    seen = ids(state.get(wrap([])))
    if state.has_timed_out:
        state.remove()
        return seen
    state.update(wrap(seen + ids(values[0])))
    state.set_timeout_duration(9)

class Remember(headrace.Processor):
    def process(self, record):
        rows, windows = self.context.store("kept"), self.context.store("windows")
        rows.put(record.key, wrap(ids(rows.get(record.key, wrap([]))) + ids(record.value)))
        windows.put(record.key, ids(record.value)[0], record.value)
        each = [ids(value) for _, value in windows.range(record.key)]
        self.context.forward(record.key, [ids(rows.get(record.key)), each])
"""
WRAP, UNWRAP = {"mapValues": "value and wrap([value.id])"}, {"mapValues": "ids(value)"}
REDUCE = {"add": "wrap(ids(acc) + ids(value))"}


def apps(version):
    kept = {"store": "kept"} | (
        {"version": version, "upgrade": "upgrade(key, value, version)"} if version > 1 else {}
    )
    values = [stream(watermark=True), WITH_VALUES, {"filter": "key"}]
    grouped, regrouped = [*values, WRAP, GROUPINGS["key"]], [*values, {"selectKey": "value.group"}, WRAP]
    right = [
        stream("right") | {"name": "source"},
        WRAP,
        {"name": "right", "toTable": kept | {"store": "right"}},
    ]
    lookup = [stream(), {"join": {"with": "right", "type": "left", "value": "[left.id, ids(right)]"}}]
    table = [stream(), WRAP, {"toTable": kept}]
    joined = kept | {
        "with": "right",
        "type": "left",
        "store": "joined",
        "value": "wrap(ids(left) + (ids(right) or []))",
    }
    by_parity = [{"groupBy": "str(sum(ids(value)) % 2)"}]
    subtract = {"subtract": "wrap(set(ids(acc)) - set(ids(value)))"}
    stores = [{"name": "kept"} | kept, {"name": "windows", "type": "window"} | kept]
    found = {
        "lookup": [*right, *lookup],
        "history": [
            *right[:2],
            {"name": "right", "toTable": kept | {"history": "20ms", "ttl": "40ms"}},
            *lookup,
        ],
        "table join": [*right, *table, {"join": joined}, *by_parity, {"count": {"store": "counts"}}],
        "regrouped": [*table, *by_parity, {"reduce": kept | REDUCE | subtract | {"store": "groups"}}, UNWRAP],
        "rekeyed": [*regrouped, GROUPINGS["key"], {"reduce": kept | REDUCE}, UNWRAP],
        "complete": [*grouped, {"reduce": kept | REDUCE | {"outputMode": "complete"}}, UNWRAP],
        "suppress": [
            *table,
            {"suppress": {"interval": "20ms", "store": "held"}},
            {"filter": "ids(value)"},
            UNWRAP,
        ],
        "aggregate": [
            *values,
            GROUPINGS["group"],
            {"aggregate": kept | {"init": "wrap([])", "add": "wrap([*ids(acc), value.id])"}},
            UNWRAP,
        ],
        "group state": [
            *grouped,
            {"mapGroupsWithState": kept | {"function": "remember", "timeout": "eventTime"}},
        ],
        "processor": [
            *values,
            WRAP,
            {"process": {"processor": "Remember", "stores": [{**each, "store": None} for each in stores]}},
        ],
    }
    for name, window in (WINDOWS | {"count": {"type": "count", "size": "3", "advance": "2"}}).items():
        options = {k: f"{v}ms" if type(v) is int else int(v) if v.isdigit() else v for k, v in window.items()}
        found[name] = [
            *grouped,
            {"window": options},
            {"reduce": kept | REDUCE | {"outputMode": "append"}},
            UNWRAP,
        ]
    return {
        name: manifest([*steps, OUT], code=f"VERSION = {version}\n{CODE}") for name, steps in found.items()
    }


APPS = {version: apps(version) for version in (1, 2, 3)}
TABLES = ("table join", "regrouped", "rekeyed", "complete", "aggregate")


def results(driver, name):
    driver.close_windows()
    assert driver.counts("errors") == 0
    if name in TABLES:
        return {key: value for key, value in driver.read_table("out").items() if value}
    return unordered((plain_key(row.key), row.value, row.timestamp) for row in driver.read("out"))


@pytest.mark.parametrize("name", APPS[1])
@for_any_run(
    records(BOTH, order="strict"), examples=4, cuts=st.sampled_from([(0.3, 0.6), (0.5, 0.5), (0.9, 1)])
)
def test_old_values_are_upgraded_wherever_they_are_read(name, records, run, cuts):
    topics = {step["stream"]["topic"] for step in APPS[1][name]["spec"]["topology"] if "stream" in step}
    records = [record._replace(topic=record.topic if len(topics) > 1 else "left") for record in records]
    first, second = (int(len(records) * cut) for cut in cuts)
    with run.driver(APPS[3][name]) as driver:
        run.pipe(driver, records)
        expected = results(driver, name)
    with run.driver(APPS[1][name]) as driver:
        run.pipe(driver, records[:first])
        driver.edit(APPS[2][name])
        run.pipe(driver, records[first:second])
        driver.edit(APPS[3][name])
        run.pipe(driver, records[second:])

        assert results(driver, name) == expected
