"""A number that no expression computed keeps its digits."""

import json
import subprocess
from dataclasses import dataclass
from decimal import Decimal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from headrace import JsonSchema, Serde, Topology
from headrace._serdes.serdes import VALUE_SERDES
from headrace._serdes.stored.codec import pack, unpack
from headrace._serdes.values.digits import json_reader_for
from headrace.testing import TestDriver
from tests.samples import HEADRACE, manifest
from tests.unit.embedded import driver_for
from tests.unit.test_queries import read

JSON = VALUE_SERDES["json"]
NUMBERS = ["12345678901234567.89", "14.7600", "1e400", "1e-400", "1E+2", "-0.0", "0.00001", "0.1", "9" * 40]
ROW = "{" + ",".join(f'"n{index}":{number}' for index, number in enumerate(NUMBERS)) + "}"
NUMBER_TEXTS = st.from_regex(r"-?[1-9][0-9]{0,20}(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)
PATHS = {
    "filter": "filter: value.id > 0, mapValues: value.row",
    "select": "select: {it: value.row}, mapValues: value.it",
    "repartition": "repartition: {}, mapValues: value.row",
    "table": "toTable: {store: s}, mapValues: value.row",
    "reduce": "groupBy: value.id, reduce: {store: s, add: value}, mapValues: value.row",
    "first": "groupBy: value.id, aggregate: {store: s, fields: {it: first(value.row)}}, mapValues: value.it",
    "session": "groupBy: key, window: {type: session, gap: 1s}, "
    "aggregate: {store: s, fields: {it: last(value.row)}}, mapValues: value.it",
    "copied": "peek: 'value.update(a=1)', toTable: {store: s}, mapValues: value.row",
}


def spelled(driver, topic="out"):
    return [JSON.encode(record.value).decode() for record in driver.read(topic)]


def printed(tmp_path, steps, name, content, *options):
    (tmp_path / "app.json").write_text(json.dumps(manifest(steps)))
    (tmp_path / name).write_text(content)
    command = [HEADRACE, "run", "app.json", *options]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout


@given(st.lists(NUMBER_TEXTS | st.floats(allow_nan=False, allow_infinity=False).map(repr)))
def test_any_number_is_written_as_it_was_read(numbers):
    text = f"[{', '.join(numbers)}]".encode()
    for decode in (JSON.decode, json_reader_for(b"[0.1, 0.2, 0.3]")):
        assert decode(text) == json.loads(text)
        assert JSON.encode(unpack(pack(decode(text)))) == text.replace(b" ", b"")


@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize("path", PATHS)
def test_digits_pass_through_steps_and_stores(path, on_error):
    steps = f"[stream: {{topic: in}}, {PATHS[path]}, to: {{topic: out}}]"
    with driver_for(steps, on_error=on_error, partitions=2) as driver:
        driver.pipe("in", "k", b'{"id":1,"row":%b}' % ROW.encode())
        assert spelled(driver) == [ROW]


def test_a_joined_row_keeps_its_digits_after_a_restore():
    steps = """
      - {name: rows, table: {topic: rows, store: rows}}
      - stream: {topic: in}
      - join: {with: rows, value: '[left, right]'}
      - to: {topic: out}
    """
    with driver_for(steps, cache_bytes=0) as driver:
        driver.pipe("rows", "k", ROW.encode())
        driver.commit()
        driver.crash()
        driver.pipe("in", "k", b"1.50")
        assert spelled(driver) == [f"[1.50,{ROW}]"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "rising",
    [
        ["12345678901234567.87", "12345678901234567.88", "12345678901234567.89"],
        ["2", "2.0", "2.00"],
        ["1e400", "2e400"],
    ],
)
def test_min_and_max_go_by_all_the_digits_in_any_order(rising, step):
    steps = """
      - stream: {topic: in}
      - groupBy: key
      - aggregate: {store: s, fields: {least: min(value), most: max(value)}}
      - to: {topic: out}
    """
    with driver_for(steps) as driver:
        driver.pipe_all("in", [("k", number.encode()) for number in rising[::step]])
        assert spelled(driver) == [f'{{"least":{rising[0]},"most":{rising[-1]}}}']


def test_it_is_a_float_to_user_code():
    uses = "[value * 1.5, isinstance(value, float), json.dumps(value), f'{value}', {value: 1}, value.text]"
    with driver_for(f'[stream: {{topic: in}}, mapValues: "{uses}", to: {{topic: out}}]') as driver:
        driver.pipe("in", "k", b"14.5000")
        assert spelled(driver) == ['[21.75,true,"14.5","14.5",{"14.5":1},null]']


def test_as_a_key_or_a_timestamp_it_is_the_number():
    steps = "[stream: {topic: in, timestamp: value}, groupBy: value, count: {store: s}, to: {topic: out}]"
    with driver_for(steps, partitions=4) as driver:
        driver.pipe_all("in", [("k", b"1709632800000.50"), ("k", b"1709632800000.5")])
        last = driver.read("out")[-1]
        assert (last.key, last.value, last.timestamp) == ("1709632800000.5", 2, 1709632800000)


def test_a_dead_letter_from_behind_a_repartition_keeps_them():
    steps = "[stream: {topic: in}, repartition: {}, mapValues: 1 / 0, to: {topic: out}]"
    with driver_for(steps, dead_letter_topic="dead") as driver:
        driver.pipe("in", "k", ROW.encode())
        assert [letter.value for letter in driver.read("dead")] == [ROW.encode()]


class Account(BaseModel):
    balance: Decimal
    rate: float


@dataclass
class AccountData:
    balance: Decimal
    rate: float


@pytest.mark.parametrize("model", [Account, AccountData])
@pytest.mark.parametrize("side", ["reads", "writes"])
def test_a_models_decimal_field_gets_every_digit(model, side):
    topology = Topology()
    stream = topology.stream("in", value=model if side == "reads" else "json")
    stream.to("out", value=model if side == "writes" else "json")
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", b'{"balance":12345678901234567.890,"rate":14.7600}')
        assert spelled(driver) == ['{"balance":"12345678901234567.890","rate":14.76}']


def test_json_with_a_schema_keeps_them():
    topology = Topology()
    topology.stream("in").to("out", value=JsonSchema({"title": "Row", "type": "object"}))
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", ROW.encode())
        assert spelled(driver) == [ROW]


def test_a_query_answers_with_them(monkeypatch):
    with driver_for("[table: {topic: in, store: s}]") as driver:
        driver.pipe("in", "k", ROW.encode())
        driver.commit()
        monkeypatch.setattr(json, "loads", bytes)
        (row,) = read(driver, "s")
        assert ROW.encode() in row


def test_a_serde_of_ones_own_is_given_plain_floats():
    topology = Topology()
    topology.stream("in").to("out", value=Serde("packed", msgspec.msgpack.encode, msgspec.msgpack.decode))
    with TestDriver(topology) as driver:
        driver.pipe("in", "k", b'{"rates":[1.50]}')
        assert [record.value for record in driver.read("out")] == [{"rates": [1.5]}]


def test_files_and_printed_output_keep_them(tmp_path):
    steps, shown = (
        "[stream: {topic: in}, filter: value.n1 > 0, to: {topic: out}]",
        ROW.replace(":", ": ").replace(",", ", "),
    )
    record = f'{{"topic": "in", "value": {ROW}}}'
    table = ",".join(f"n{index}" for index in range(len(NUMBERS))) + "\n" + ",".join(NUMBERS)
    assert shown in printed(tmp_path, steps, "records.jsonl", record, "--records=records.jsonl")
    assert shown in printed(tmp_path, steps, "rows.jsonl", ROW, "--input=in=rows.jsonl")
    assert shown in printed(tmp_path, steps, "rows.csv", table, "--input=in=rows.csv")


def test_a_spreadsheets_numbers_become_json_with_their_digits(tmp_path):
    table = "a;b;c;d;e\n1.234,50;+,50;-,250;12345678901234567;12345678901234567,00"
    steps = "[stream: {topic: in}, to: {topic: out}]"
    output = printed(
        tmp_path, steps, "rows.csv", table, "--input=in=rows.csv", "--type=d:float", "--type=e:int"
    )
    assert (
        '{"a": 1234.50, "b": 0.50, "c": -0.250, "d": 12345678901234567.0, "e": 12345678901234567}' in output
    )
