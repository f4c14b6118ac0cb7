"""Delivery changes no answer: not partitions, the order of fetches, restarts or idleness.

`python -m tests.differential.run --driver` tries more seeds, and shrinks what disagrees.
"""

import pytest

from headrace.testing import TestDriver
from tests.differential.driven import disagreement
from tests.differential.topologies import random_case
from tests.samples import manifest

_DIGITS = "{store: digits, add: acc * 10 + value}"


@pytest.mark.parametrize("seed", range(40))
def test_a_random_topology_answers_as_on_one_partition(seed):
    case = random_case(seed)
    assert disagreement(case, [seed]) is None, str(case)


@pytest.mark.parametrize(
    "meeting",
    [
        "[{from: digits, toStream: {}}, merge: [in], to: {topic: met}]",
        "[{from: digits, toStream: {}}, join: {with: in, after: 1s, store: met}]",
        "[{from: digits, join: {with: rows, store: met}}]",
        "[{from: rows, join: {with: digits, foreignKey: value, store: met}}]",
        "[{from: digits, join: {with: rows, foreignKey: value, store: met}}]",
    ],
    ids=["merge", "stream join", "table join", "right of a foreign key", "left of a foreign key"],
)
def test_a_rekeyed_branch_keeps_its_order_when_it_meets_its_source_again(meeting):
    app = manifest(f"""
        - {{name: in, stream: {{topic: in}}}}
        - {{name: rows, toTable: {{store: rows}}}}
        - {{from: in, groupBy: '"all"'}}
        - {{name: digits, reduce: {_DIGITS}}}
        - to: {{topic: out}}
    """)
    app["spec"]["topology"] += manifest(meeting)["spec"]["topology"]
    for seed in range(5):
        with TestDriver(app, partitions=3, shuffle=seed) as driver:
            driver.pipe_all("in", [(f"k{digit}", digit, 1000 * digit) for digit in range(1, 10)])
            assert driver.read_table("out") == {"all": 123456789}


def test_a_rekeyed_stream_takes_the_partition_count_of_a_table_that_is_moved():
    app = manifest("""
        - stream: {topic: orders}
        - repartition: {partitions: 2}
        - selectKey: value
        - {name: rekeyed, repartition: {}}
        - {name: prices, table: {topic: prices, store: prices, envelope: connect}}
        - {from: rekeyed, join: {with: prices, value: right}}
        - to: {topic: out}
    """)
    with TestDriver(app, partitions=3) as driver:
        driver.pipe("prices", "tea", {"schema": {}, "payload": 2}, 1000)
        driver.pipe("orders", "o1", "tea", 2000)
        assert driver.read_table("out") == {"tea": 2}


def test_a_watermark_crosses_the_repartition_of_a_filtered_source():
    app = manifest("""
        - stream: {topic: clicks, watermark: {delay: 0s}}
        - filter: value > 0
        - groupBy: key
        - window: {type: tumbling, size: 1m}
        - count: {store: counts, outputMode: append}
        - to: {topic: out}
    """)
    with TestDriver(app, partitions=2) as driver:
        for timestamp in (1000, 61_000):
            for partition in range(2):
                driver.pipe("clicks", "a", 1, timestamp, partition=partition)
        assert [record.value for record in driver.read("out")] == [2]


@pytest.mark.parametrize("shuffle", [None, 1])
def test_a_record_meets_the_row_that_it_has_updated_by_another_way(shuffle):
    app = manifest("""
        - {name: visits, stream: {topic: visits}}
        - {name: by-page, selectKey: value.lower()}
        - {from: visits, groupBy: value}
        - {name: counts, count: {store: counts}}
        - {from: by-page, join: {with: counts, type: left, value: right}}
        - to: {topic: out}
    """)
    with TestDriver(app, partitions=2, shuffle=shuffle) as driver:
        driver.pipe_all("visits", [("ann", "home", 1000), ("bo", "home", 2000)])
        assert [record.value for record in driver.read("out")] == [1, 2]
