"""Wherever it stands, a call gives what mapValues gives, whatever lags or crashes."""

import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Topology, Watermark
from headrace.testing import TestDriver
from tests.properties.runs import trying

RECORDS = st.lists(
    st.tuples(st.sampled_from("abcd"), st.integers(0, 20), st.integers(0, 500), st.booleans()), max_size=40
)


def plain(value):
    if value == 13:
        raise ValueError("unlucky")
    return value + 1


async def awaited(value):
    for _ in range(value % 4):
        await asyncio.sleep(0)
    return plain(value)


def by_values(records):
    return records.map_values(plain)


def by_async(records):
    return records.map_async(awaited, concurrency=3)


def by_batch(records):
    return records.map_batch(lambda values: [*map(plain, values)], size=5)


def add(total, value):
    return total + value


def before_windows(stream, call):
    return call(call(stream)).group_by_key().window("tumbling", size="1s").count(store="counts")


def behind_a_repartition(stream, call):
    moved = stream.select_key(lambda key, value: str(value % 3)).repartition(name="moved")
    return call(moved).group_by_key().reduce(add, store="sums")


def after_windows(stream, call):
    counts = stream.group_by_key().window("tumbling", size="1s").count(store="counts")
    return call(counts.to_stream())


def between_stateful_steps(stream, call):
    firsts = stream.flat_map_values(lambda value: [value, value + 1]).drop_duplicates(
        lambda key, value: (key, value), store="seen"
    )
    # A call below state is behind a topic, so its failure does not undo that state.
    return (
        call(firsts.repartition(name="cut") if call is by_values else firsts)
        .group_by_key()
        .reduce(add, store="sums")
    )


def outcome(shape, call, records, **options):
    topology = Topology()
    shape(topology.stream("in", watermark=Watermark("500ms")), call).to("out")
    with TestDriver(topology, dead_letter_topic="dead", partitions=2, **options) as driver:
        # None is out of order by more than the delay, so lag makes none late.
        for number, (key, value, disorder, crashes) in enumerate(records):
            driver.pipe("in", key, value, 150 * number + disorder)
            if crashes and options and value % 3 == 0:
                driver.crash()
        driver.close_windows()
        causes = Counter(letter.headers["headrace.cause"] for letter in driver.read("dead"))
        return driver.read_table("out"), causes


@pytest.mark.parametrize("call", [by_async, by_batch])
@pytest.mark.parametrize(
    "shape", [before_windows, behind_a_repartition, after_windows, between_stateful_steps]
)
@trying(12)
@given(records=RECORDS, seed=st.none() | st.integers(0, 1000))
def test_a_call_equals_map_values(shape, call, records, seed):
    assert outcome(shape, call, records, shuffle=seed) == outcome(shape, by_values, records)
