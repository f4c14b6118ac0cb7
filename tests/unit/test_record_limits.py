import pytest

from tests.unit.embedded import driver_for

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
