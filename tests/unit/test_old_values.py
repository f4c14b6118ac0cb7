"""A table's update carries the value that it replaces, which is not always what later steps saw."""

import pytest

from headrace import InvalidTopologyError
from tests.unit.embedded import driver_for

TABLE = {"table": {"topic": "in", "store": "rows"}}
COUNT = {"count": {"store": "s"}}
OUT = {"to": {"topic": "out"}}


@pytest.mark.parametrize("view", ["mapValues: value", "filter: value != 'hidden'"])
@pytest.mark.parametrize("foreign_key", ["", ", foreignKey: value"])
def test_a_join_forgets_a_row_that_came_and_went_within_one_commit(foreign_key, view):
    # Since its updates are filtered as a stream, the left table holds none back.
    topology = f"""
        - table: {{topic: right, store: right}}
        - {{name: right, {view}}}
        - {{name: left, table: {{topic: left, store: left}}}}
        - toStream: {{}}
        - filter: value
        - to: {{topic: updates}}
        - {{from: left, join: {{with: right, store: joined{foreign_key}}}}}
        - to: {{topic: out}}
    """
    with driver_for(topology) as driver:
        driver.pipe("right", "k", "brief")
        driver.pipe("left", "k", "k")
        driver.pipe("right", "k", "hidden" if "filter" in view else None)
        assert driver.read_table("out") == {}


def test_a_row_that_a_filter_on_time_stops_passing_is_deleted():
    with driver_for([TABLE, {"filter": "timestamp < 10"}, OUT], cache=False) as driver:
        driver.pipe_all("in", [("k", 1, 5), ("k", 2, 15)])
        assert driver.read_table("out") == {}


@pytest.mark.parametrize(
    "steps",
    [
        [{"groupBy": "timestamp // 10"}, COUNT],
        [{"filter": "headers"}, {"mapValues": "value"}, {"groupBy": "value"}, COUNT],
        [{"groupBy": "value"}, {"aggregate": {"store": "s", "fields": {"mean": "avg(timestamp)"}}}],
    ],
)
def test_a_table_is_not_regrouped_by_what_its_old_values_no_longer_have(steps):
    with pytest.raises(InvalidTopologyError, match=r"reads the timestamp or the headers.*toTable"):
        driver_for([TABLE, *steps, OUT])


def test_a_held_back_update_that_cannot_be_written_takes_back_only_its_own_record():
    latest = [{"stream": {"topic": "in"}}, {"groupBy": "key"}, {"reduce": {"store": "s", "add": "value"}}]
    with driver_for([*latest, {"to": {"topic": "out", "value": "long"}}], on_error="skip") as driver:
        driver.pipe_all("in", [("k", 1), ("k", "text")])
        assert driver.read_table("out") == driver.store("s") == {"k": 1}
