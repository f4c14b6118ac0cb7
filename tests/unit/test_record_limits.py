import pytest

from headrace import HeadraceError, Topology
from headrace.testing import TestDriver
from tests.samples import manifest
from tests.unit.embedded import driver_for, pairs, run_records

TOPOLOGIES = {
    "stored": "[stream: {topic: in}, groupBy: key, reduce: {store: s, add: value}, to: {topic: out}]",
    "as a key": "[stream: {topic: in}, groupBy: value, count: {store: s}, to: {topic: out}]",
    "copied": "[{name: a, stream: {topic: in}}, peek: value.sort(), {from: a, to: {topic: out}}]",
    "global": "[{name: g, globalTable: {topic: in, store: s}}, stream: {topic: x}, join: {with: g}, "
    "to: {topic: out}]",
}


@pytest.mark.parametrize("use", TOPOLOGIES)
def test_json_of_200_levels_works_and_deeper_json_stops_nothing(use):
    with driver_for(TOPOLOGIES[use], on_error="skip") as driver:
        driver.pipe("in", "k", b"[" * 200 + b"]" * 200)
        assert driver.counts("errors") == 0
        for depth in (*range(300, 1100, 50), 400_000):
            driver.pipe("in", f"k{depth}", b"[" * depth + b"]" * depth)
        driver.pipe("in", "last", [])
        if use == "global":
            driver.pipe("x", "last", 1)
        assert driver.read("out")[-1].key == ("[]" if use == "as a key" else "last")


def test_a_value_past_the_size_limit_follows_on_error():
    with driver_for(
        "[stream: {topic: in}, mapValues: key * value, to: {topic: out, value: string}]", on_error="skip"
    ) as driver:
        driver.pipe_all("in", [("a", 999_999), ("b", 1_000_000)])
        assert ([record.key for record in driver.read("out")], driver.counts("errors")) == (["a"], 1)


@pytest.mark.parametrize("step", ["to: {topic: out}", "repartition: {}, to: {topic: out}"])
def test_keys_and_headers_count_towards_the_size_limit(step):
    with driver_for(f"[stream: {{topic: in}}, {step}]", on_error="skip") as driver:
        driver.pipe("in", "k" * 1_000_001, None)
        driver.pipe("in", "k", 1, headers={"h": "x" * 1_000_000})
        driver.pipe("in", "fits", 1, headers={"h": "x" * 900_000})
        assert ([record.key for record in driver.read("out")], driver.counts("errors")) == (["fits"], 2)


LARGE_ROWS = {
    "aggregate": "groupBy: key, aggregate: {store: big, init: \"''\", add: acc + key * value}",
    "table": "mapValues: key * value, toTable: {store: big}",
    "window": "groupBy: key, window: {type: tumbling, size: 1s}, "
    "aggregate: {store: big, fields: {it: last(key * value)}}",
    "session": "groupBy: key, window: {type: session, gap: 1s}, "
    "aggregate: {store: big, fields: {it: last(key * value)}}",
}


@pytest.mark.parametrize("use", LARGE_ROWS)
def test_a_row_has_one_limit_under_every_policy(use, caplog):
    steps, named = f"[stream: {{topic: in}}, {LARGE_ROWS[use]}]", "key 'k' in the store big has"
    with driver_for(steps) as driver, pytest.raises(HeadraceError, match=f"{named} .* spec.maxRecordSize"):
        driver.pipe("in", "k", 1_000_000)
        driver.commit()
    with driver_for(steps, on_error="skip") as driver:
        driver.pipe("in", "k", 1_000_000)
        assert driver.counts("errors") == 1
        assert named in caplog.text
    for policy in ("fail", "skip"):
        with TestDriver(manifest(steps, maxRecordSize="1Mi", onError=policy)) as driver:
            driver.pipe("in", "k", 1_000_000)
            driver.commit()
            assert driver.counts("errors") == 0


def test_a_raised_limit_holds_on_files():
    steps, text = "[stream: {topic: in}, repartition: {}, toTable: {store: s}, to: {topic: out}]", "x" * 2**21
    assert pairs(run_records(steps, [("k", text)], maxRecordSize=3_000_000)) == [("k", text)]
    with pytest.raises(HeadraceError, match="maxRecordSize"):
        run_records(steps, [("k", text)])


def test_the_driver_raises_it_for_a_python_topology():
    topology = Topology()
    topology.stream("in").to("out")
    with TestDriver(topology, max_record_size="2M") as driver:
        driver.pipe("in", "k", "x" * 1_500_000)
        assert len(driver.read("out")) == 1


@pytest.mark.parametrize("size", ["5MB", "5m", "1Gi", 0, -1, True, "1e999"])
def test_an_unusable_limit_is_refused(size):
    with pytest.raises(HeadraceError, match="maxRecordSize"):
        TestDriver(manifest("[stream: {topic: in}]", maxRecordSize=size))
