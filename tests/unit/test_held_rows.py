"""An update that waits for the commit stands for its row's last record."""

import pytest
from confluent_kafka import murmur2

from headrace import RecordFailedError
from tests.unit.embedded import driver_for, rows


def test_updates_of_all_windows_leave_in_the_order_of_their_last_change():
    topology = """
        - stream: {topic: in}
        - groupBy: key
        - window: {type: tumbling, size: 10ms, grace: 1s}
        - count: {store: counts}
        - to: {topic: out}
    """
    records = [("a", 1), ("b", 2), ("a", 11), ("b", 12), ("a", 3), ("a", 13)]
    with driver_for(topology) as driver:
        for number, (key, time) in enumerate(records):
            driver.pipe("in", key, 1, time, headers={"number": str(number)})
        output = driver.read("out")
    assert rows(output) == [("b", 0, 10, 1), ("b", 10, 20, 1), ("a", 0, 10, 2), ("a", 10, 20, 2)]
    assert [record.headers["number"] for record in output] == ["1", "3", "4", "5"]


@pytest.mark.parametrize(("last", "offset"), [("left", 1), ("right", 2)])
def test_an_update_that_fails_at_the_commit_names_its_last_record(last, offset):
    topology = """
        - {name: right, stream: {topic: right}}
        - stream: {topic: left}
        - merge: [right]
        - groupBy: key
        - count: {store: counts}
        - mapValues: 1 / (value - 3)
        - to: {topic: out}
    """
    with driver_for(topology, partitions=2) as driver:
        a, b, c = [key for key in "abcdefghijkl" if murmur2(key.encode(), 2) == 1][:3]
        for topic, key in [("left", a), ("right", b), ("right", a), (last, a), ("left", c)]:
            driver.pipe(topic, key, 1)
        with pytest.raises(RecordFailedError, match=f"topic {last}, partition 1, offset {offset}: ZeroDiv"):
            driver.commit()
