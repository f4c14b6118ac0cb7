"""Aggregations with no window, of streams and of regrouped tables, give the batch answer."""

from collections import Counter

import pytest
from hypothesis import strategies as st

from headrace import Topology
from tests.properties import models
from tests.properties.inputs import records
from tests.properties.runs import for_any_run, unordered
from tests.properties.steps import GROUPINGS, OUT, fold, source_table, stream

modes = st.sampled_from(["update", "update", "complete"])


@pytest.mark.parametrize("by", GROUPINGS)
@pytest.mark.parametrize("name", models.FOLDS)
@for_any_run(records(order="late"), mode=modes)
def test_a_stream(name, by, records, run, mode):
    grouped = models.groups(records, by)
    with run.driver([stream(), GROUPINGS[by], fold(name, outputMode=mode), OUT]) as driver:
        run.pipe(driver, records)

        stamps = {result.key: result.timestamp for result in driver.read("out")}
        assert driver.read_table("out") == driver.store("folded") == models.folded(grouped, name)
        assert stamps == {key: max(each.timestamp for each in members) for key, members in grouped.items()}
        assert driver.counts("dropped") == len(records) - sum(map(len, grouped.values()))


@for_any_run(records())
def test_a_fold_sees_each_keys_records_in_order_across_a_repartition(records, run):
    history = {"aggregate": {"store": "history", "init": "[]", "add": "[*acc, value.id]"}}
    with run.driver([stream(), {"groupBy": "key and key.upper()"}, history, OUT]) as driver:
        run.pipe(driver, records)

        expected = models.folded(models.groups(records, "key"), "ids")
        assert driver.read_table("out") == {key and key.upper(): ids for key, ids in expected.items()}


@for_any_run(records())
def test_stateless_steps_and_branches_that_share_a_repartition(records, run):
    steps = [
        stream(),
        {"filter": "value.amount is not None"},
        {"flatMapValues": "[value] * abs(value.amount)"},
        {"map": {"key": "value.group", "value": "value.amount * 2"}},
        {"filter": "key != 'c'", "name": "rekeyed"},
        {"to": {"topic": "copies"}},
        GROUPINGS["key"] | {"from": "rekeyed"},
        fold("count"),
        OUT,
        GROUPINGS["key"] | {"from": "rekeyed"},
        {"reduce": {"store": "totals", "add": "acc + value"}},
        {"to": {"topic": "totals"}},
    ]
    values = [record.value for record in models.with_values(records) if record.value["group"] != "c"]
    copies = [(each["group"], each["amount"] * 2) for each in values for _ in range(abs(each["amount"] or 0))]
    counts = Counter(key for key, _ in copies if key is not None)
    with run.driver(steps) as driver:
        run.pipe(driver, records)

        assert unordered((each.key, each.value) for each in driver.read("copies")) == unordered(copies)
        assert driver.read_table("out") == counts
        assert driver.read_table("totals") == {key: sum(v for k, v in copies if k == key) for key in counts}


@pytest.mark.parametrize("by", GROUPINGS)
@for_any_run(records())
def test_a_step_that_reads_updates_as_a_stream_sees_every_one(by, records, run):
    steps = [stream(), GROUPINGS[by], fold("count"), {"toStream": {}}, {"filter": "value % 2 == 0"}, OUT]
    counts = models.folded(models.groups(records, by), "count")
    with run.driver(steps) as driver:
        run.pipe(driver, records)

        written = sorted(((each.key, each.value) for each in driver.read("out")), key=lambda pair: pair[0])
        assert written == [(key, even) for key in sorted(counts) for even in range(2, counts[key] + 1, 2)]


@pytest.mark.parametrize("name", ["count", "sums", "ids"])
@for_any_run(records(order="late"), filtered=st.booleans(), mode=modes)
def test_a_regrouped_table(name, records, run, filtered, mode):
    subtract = {"subtract": "[each for each in acc if each != value.id]"} if name == "ids" else {}
    steps = [source_table(), *[{"filter": "value.amount != 1"}] * filtered, GROUPINGS["group"]]
    rows = [row for row in models.rows(records).values() if not filtered or row.value["amount"] != 1]
    with run.driver([*steps, fold(name, outputMode=mode, **subtract), OUT]) as driver:
        run.pipe(driver, records)

        assert occupied(driver.read_table("out"), name) == models.folded(models.groups(rows, "group"), name)


@for_any_run(records(order="late"))
def test_a_table_filtered_by_its_rows_timestamps(records, run):
    with run.driver([source_table(), {"filter": "timestamp % 2 == 0"}, OUT]) as driver:
        run.pipe(driver, records)

        even = {key: row.value for key, row in models.rows(records).items() if row.timestamp % 2 == 0}
        assert driver.read_table("out") == even


@pytest.mark.parametrize("by", GROUPINGS)
@for_any_run(records())
def test_a_histogram_of_counts(by, records, run):
    steps = [stream(), GROUPINGS[by], fold("count", "counts"), {"groupBy": "str(value)"}, fold("count"), OUT]
    counts = models.folded(models.groups(records, by), "count")
    with run.driver(steps) as driver:
        run.pipe(driver, records)

        assert occupied(driver.read_table("out"), "count") == Counter(map(str, counts.values()))


@for_any_run(records())
def test_python_functions_that_change_their_arguments_in_place(records, run):
    def collect(ids, value):
        ids.append(value.pop("id"))
        return ids

    topology = Topology()
    source = topology.stream("left")
    lists = source.group_by_key().aggregate(list, collect, store="lists")
    lists.group_by(lambda _, ids: str(len(ids))).count(store="lengths").to("lengths")
    source.group_by(lambda _, value: value and value["group"]).aggregate(list, collect, store="ids").to("ids")
    lengths = Counter(str(len(members)) for members in models.groups(records, "key").values())
    with run.driver(topology) as driver:
        run.pipe(driver, records)

        assert occupied(driver.read_table("lengths"), "count") == lengths
        ids = {key: sorted(ids) for key, ids in driver.read_table("ids").items()}
        assert ids == models.folded(models.groups(records, "group"), "ids")


def occupied(results, fold_name):
    """A group that all rows have left keeps an empty result, if a commit ever saw it."""
    return {key: result for key, result in results.items() if result != models.FOLDS[fold_name]([])}


@for_any_run(records(order="late"))
def test_fields_that_are_combined_before_the_repartition(records, run):
    kinds = {"sum": sum, "min": min, "max": max}
    fields = {kind: f"{kind}(value.amount or 0)" for kind in kinds}
    steps = [
        stream(),
        {"groupBy": "key and key.upper()"},
        {"aggregate": {"store": "s", "fields": fields}},
        OUT,
    ]
    with run.driver(steps) as driver:
        run.pipe(driver, records)

        assert driver.read_table("out") == {
            key.upper(): {
                kind: of(each.value["amount"] or 0 for each in members) for kind, of in kinds.items()
            }
            for key, members in models.groups(records, "key").items()
        }
