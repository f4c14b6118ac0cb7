"""How a source reads event time, and what it says of a time that is missing or not plausible."""

import json
import re
from decimal import Decimal
from pathlib import Path

import numpy
import pytest

import headrace
from headrace.testing import TestDriver
from tests.samples import manifest
from tests.unit.embedded import driver_for, pairs, run_command

TIME = 1_709_632_800_500


def times_of(values, partitions=1, **source):
    steps = [{"stream": {"topic": "in", "timestamp": "value.at"} | source}, {"to": {"topic": "out"}}]
    with driver_for(steps, partitions=partitions) as driver:
        driver.pipe_all("in", [(str(number), {"at": at}) for number, at in enumerate(values)])
        return [record.timestamp for record in driver.read("out")]


@pytest.fixture
def run_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, content, timestamp="value.date"):
        steps = [{"stream": {"topic": "in", "timestamp": timestamp}}, {"to": {"topic": "out"}}]
        Path("app.json").write_text(json.dumps(manifest(steps)))
        Path(name).write_text(content)
        return [record["timestamp"] for record in run_command("run", "app.json", "--input", f"in={name}")]

    return run


@pytest.mark.parametrize(
    ("unit", "values"),
    [
        ("s", [1709632800.5, "1709632800.500", "2024-03-05T10:00:00.5Z"]),
        ("ms", [TIME, str(TIME)]),
        ("us", [TIME * 1000 + 999, float(TIME * 1000)]),
        ("ns", [TIME * 10**6 + 999_999, str(TIME * 10**6 + 999_999)]),
    ],
)
def test_a_number_counts_the_unit(caplog, unit, values):
    assert times_of(values, timestampUnit=unit) == [TIME] * len(values)
    assert not caplog.messages


@pytest.mark.parametrize("verb", ["table", "global_table"])
def test_tables_take_a_unit_too(verb):
    topology = headrace.Topology()
    topology.stream("other").to("out")
    getattr(topology, verb)("in", store="rows", timestamp=lambda value: value, timestamp_unit="ns")
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", TIME * 10**6)
        assert driver.store("rows") == {"k": TIME * 10**6}


def test_a_unit_applies_to_the_records_own_timestamp():
    with driver_for("[stream: {topic: in, timestampUnit: s}, to: {topic: out}]") as driver:
        driver.pipe("in", "k", 1, 1709632800)
        assert driver.read("out")[0].timestamp == 1709632800_000
    with pytest.raises(headrace.HeadraceError, match="leave out timestampUnit"):
        times_of([], timestamp="processing_time", timestampUnit="s")


@pytest.mark.parametrize(
    "time",
    [numpy.int64(TIME), numpy.float64(TIME), numpy.datetime64(TIME * 10**6, "ns"), Decimal(TIME)],
    ids=repr,
)
def test_a_time_may_be_of_any_numeric_type(time):
    topology = headrace.Topology()
    topology.stream("in", timestamp=lambda value: time).to("out")
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", 1)
        assert driver.read("out")[0].timestamp == TIME


@pytest.mark.parametrize(
    ("values", "source", "advice"),
    [
        ([1709632800, 1709633400, 1709634000], {}, "1709632800 is 1970-01-20 .* set timestampUnit: s"),
        ([TIME, 1700000000, TIME], {}, "looks like seconds"),
        ([45730, 45731.5, 45732], {}, r"spreadsheet's date.*\(value.at - 25569\) \* 86400000.*timestampUnit"),
        ([20250314, 20250315], {}, r"timestamp: str\(value.at\)"),
        ([TIME, 20250314103000, "9999-12-31"], {}, "2611.*far in the future.*maxAhead.*timestampUnit"),
        ([TIME, TIME], {"timestampUnit": "us"}, "looks like milliseconds. If it is, set timestampUnit: ms"),
    ],
)
def test_an_implausible_time_is_pointed_out_once(caplog, values, source, advice):
    assert len(times_of(values, partitions=3, **source)) == len(values)
    (warning,) = caplog.messages
    assert re.search(rf"step 1 \(stream\), reading in: .*{advice}", warning)
    caplog.clear()
    times_of(values, timestampUnit="ms")
    assert not caplog.messages


@pytest.mark.parametrize("values", [[0, 1000, 2000, 45730, 20250314], [45000, 60000, 864_000_000], [TIME]])
def test_made_up_times_and_real_ones_pass_in_silence(caplog, values):
    assert times_of(values) == values
    assert not caplog.messages


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "Date,rain\n2025-03-14,1\n",
            "it has 'Date', 'rain'. Have `timestamp` read one, such as value.Date",
        ),
        (
            "a.jsonl",
            '{"when": 1, "rain": 2}',
            "no field 'date'; it has 'when', 'rain'. Have `timestamp` read one",
        ),
        ("a.jsonl", "[1]", "value is [1], which has no field 'date'"),
        ("a.csv", "date,rain\n2025-03-14,1\n,2\n", "value.date is null or empty"),
        ("a.csv", "date,rain\n2025-03-14,1\n14.03.2025,2\n", "value.date is '14.03.2025', not ISO 8601"),
        ("a.csv", "date\n01/02/2025\n", '"%d/%m/%Y")`, or with "%m/%d/%Y" if the month comes first'),
        ("a.csv", "date\nsoon\n", "Correct it, or have `timestamp` parse it"),
        ("a.csv", "date\n1969-12-31\n", "'1969-12-31', which is before 1970"),
        ("a.csv", f"date\n{TIME * 1000}\n", "It looks like microseconds: set timestampUnit: us"),
        ("a.jsonl", f'{{"date": {TIME * 10**6}}}', "It looks like nanoseconds: set timestampUnit: ns"),
        ("a.jsonl", '{"date": -1}', "If it counts another unit, set timestampUnit"),
        (
            "a.jsonl",
            '{"date": true}',
            "value.date is True, and must be a number, ISO 8601 text or a datetime",
        ),
    ],
)
def test_a_record_with_no_usable_time_says_what_to_change(run_file, name, content, message):
    with pytest.raises(headrace.HeadraceError) as raised:
        run_file(name, content)
    assert message in str(raised.value)
    assert f"{name}:{len(content.splitlines())}" in str(raised.value)
    assert "Error:" not in str(raised.value)


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("14.03.2025", 1741910400_000),
        ("3/14/2025 1:30 PM", 1741959000_000),
        ("14 Mar 2025 00:00:01", 1741910401_000),
    ],
)
def test_the_expression_that_a_message_offers_reads_the_cell(run_file, cell, time):
    with pytest.raises(headrace.HeadraceError) as raised:
        run_file("a.csv", f"date\n{cell}\n")
    assert run_file("a.csv", f"date\n{cell}\n", re.search("`timestamp: (.*)`", str(raised.value))[1]) == [
        time
    ]


@pytest.mark.parametrize("function", [lambda value: value["date"], lambda value: value.get("date")])
def test_a_python_function_that_misses_its_field_is_told_the_fields(function):
    topology = headrace.Topology()
    topology.stream("in", timestamp=function).to("out")
    with TestDriver(topology) as driver, pytest.raises(headrace.HeadraceError, match="has 'Date', 'rain'"):
        driver.pipe("in", "k", {"Date": TIME, "rain": 1})


def test_a_delete_in_a_file_comes_just_before_the_next_row_of_that_file(tmp_path):
    steps = """
        - {name: rows, table: {topic: rows, store: rows, envelope: debezium, timestamp: value.at}}
        - stream: {topic: in, timestamp: value.at, watermark: {delay: 0s, maxAhead: 1h}}
        - join: {with: rows, type: left, value: right.at}
        - to: {topic: out}
    """
    events = [
        {"op": "c", "after": {"id": "a", "at": 1000}},
        {"op": "d", "before": {"id": "a"}},
        {"op": "c", "after": {"id": "b", "at": 3000}},
    ]
    files = {"app": [manifest(steps)], "rows": events, "in": [{"id": "a", "at": at} for at in (2000, 4000)]}
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(map(json.dumps, lines)))
    inputs = [f"--input={name}={tmp_path / name}" for name in ("rows", "in")]
    assert pairs(run_command("run", tmp_path / "app", "--key=id", *inputs)) == [("a", 1000), ("a", None)]
