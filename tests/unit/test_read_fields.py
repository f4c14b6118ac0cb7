"""Only the JSON fields that steps read are decoded, and a value that none changes is not encoded."""

import pytest

from headrace import Topology
from headrace._compile.plan.read_fields import fields_read
from headrace._embedded.topics import LogRecord
from headrace._engine.decoding import decoder_for
from headrace._verbs.kit.context import NO_NODES, Context
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, rows

OUT = "to: {topic: out}"
SUM = "aggregate: {store: s, init: 0, add: acc + value.amount}"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (f"filter: value.a.b > 1, mapValues: \"value['c']\", filter: value.d, {OUT}", {"a", "c"}),
        (f"groupBy: key, {SUM}, {OUT}", {"amount"}),
        ("groupBy: key, count: {store: s}", set()),
        (f"filter: value.a, {OUT}", {"a"}),
        ("selectKey: value.a, to: {topicFrom: value.b}", {"a", "b"}),
        ("filter: value.a, to: {topic: out, value: string}", None),
        (f"filter: value.a, selectKey: value.b, repartition: {{}}, {OUT}", None),
        (f"mapValues: value.get('a'), {OUT}", None),
        (f"mapValues: len(value) + value.a, {OUT}", None),
        (f"mapValues: 'value[key]', {OUT}", None),
        (f"mapValues: \"eval('value')\", {OUT}", None),
        (f"mapValues: \"locals()['value']\", {OUT}", None),
        (f"print: {{}}, mapValues: value.a, {OUT}", None),
        (f"groupBy: value.user, {SUM}", None),
        ("groupBy: key, reduce: {store: s, add: value.a}", None),
        (f"groupBy: key, window: {{type: sliding, size: 1s, grace: 0s}}, {SUM}", None),
        (f"groupBy: key, window: {{type: tumbling, size: 1s, grace: 0s, lateTopic: late}}, {SUM}", None),
    ],
)
def test_the_fields_that_a_topology_can_see(steps, expected):
    with driver_for(f"[stream: {{topic: in}}, {steps}]") as driver:
        assert fields_read(driver._plan, driver._plan.sources["in"]) == expected


def test_values_that_are_not_objects_and_the_timestamps_field_are_still_read():
    steps = f"[stream: {{topic: in, timestamp: value.at or 9}}, mapValues: '[value.a, timestamp]', {OUT}]"
    with driver_for(steps) as driver:
        driver.pipe_all("in", [("k", {"a": 1, "b": 2, "at": 5}, 1), ("k", [1], 1), ("k", b"null", 1)])
        assert rows(driver.read("out")) == [("k", [1, 5]), ("k", [None, 9]), ("k", [None, 9])]


@pytest.mark.parametrize(
    ("unread", "is_sound"),
    [
        (b'"\xff"', False),
        (b'{"\xc3": 1}', False),
        (b'"\xed\xa0\x80"', False),
        (b'"\\udc00"', False),
        pytest.param(b"9" * 5000, False, id="long"),
        pytest.param(b"[" * 200_000 + b"]" * 200_000, False, id="deep"),
        pytest.param(b'"%b"' % (b"9" * 5000), True, id="long text"),
        (b"1e999", True),
        ('"é"'.encode(), True),
    ],
)
@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("beside", [[], [b"{"]])
def test_a_field_that_is_not_read_has_the_same_say_in_any_batch(unread, is_sound, optimize, beside):
    with driver_for(f"[stream: {{topic: in}}, mapValues: value.a, {OUT}]", optimize=optimize) as driver:
        decode = decoder_for(driver._plan.sources["in"], Context(driver._plan, NO_NODES, 0, {}, {}, 0))
    values = [b'{"a": 1, "b": %b}' % unread, *beside]
    _, value, timestamp, _ = decode([LogRecord(("in", 0), 0, None, each, 5, None) for each in values])[0]
    assert (timestamp == 5 and value["a"] == 1) == is_sound


def written_bytes(driver):
    """A list that takes the values of all that is committed from now on."""
    written = []
    driver._collector._coder.decode = lambda record: (written.append(record.value()), None)
    return written


SPACED = b'{ "a": 1, "b": "\\u00e9", "c": [1.50] }'
COMPACT = '{"a":1,"b":"é","c":[1.50]}'.encode()


@pytest.mark.parametrize(
    ("steps", "optimize", "expected"),
    [
        (f"filter: value.a, selectKey: value.b, {OUT}", True, SPACED),
        ("to: {topicFrom: \"'out' * value.a\"}", True, SPACED),
        (f"filter: value.a, {OUT}", False, COMPACT),
        (f"peek: \"[0 for value['a'] in [2]]\", {OUT}", True, COMPACT.replace(b":1,", b":2,")),
        (f"mapValues: value, {OUT}", True, COMPACT),
        (f"filter: value.pop('c'), {OUT}", True, '{"a":1,"b":"é"}'.encode()),
        ("to: {topicFrom: \"value.pop('c') and 'out'\"}", True, '{"a":1,"b":"é"}'.encode()),
    ],
)
def test_a_value_that_no_step_changes_keeps_its_bytes(steps, optimize, expected):
    with driver_for(f"[stream: {{topic: in}}, {steps}]", optimize=optimize) as driver:
        written = written_bytes(driver)
        driver.pipe("in", "k", SPACED)
        driver.commit()
        assert written == [expected]


def test_a_value_that_is_passed_on_must_still_be_json_and_null_is_still_a_tombstone():
    with driver_for(f"[stream: {{topic: in}}, {OUT}]", on_error="skip") as driver:
        written = written_bytes(driver)
        driver.pipe_all(
            "in", [("k", b'{"a": "\xff"}'), ("k", b'{"a": tru}'), ("k", b"null"), ("k", b"[1, 2]")]
        )
        assert driver.counts("errors") == 2
        assert written == [None, b"[1, 2]"]


def test_a_value_that_is_merged_with_a_changed_one_is_written_whole():
    branches = "{name: one, stream: {topic: in}}, {name: two, mapValues: value.b}"
    with driver_for(f"[{branches}, merge: [one, two], {OUT}]") as driver:
        driver.pipe("in", "k", {"a": 1, "b": 2})
        assert sorted(map(str, rows(driver.read("out")))) == ["('k', 2)", "('k', {'a': 1, 'b': 2})"]


def test_python_functions_get_the_fields_that_they_name():
    topology = Topology()
    orders = topology.stream("in", timestamp=lambda order: order["at"])
    large = orders.filter(lambda _, order: order.get("amount", 0) > 5).select(
        user=lambda order: order["user"]
    )
    large.to("out")
    with TestDriver(topology, on_error="skip") as driver:
        assert fields_read(driver._plan, driver._plan.sources["in"]) == {"at", "amount", "user"}
        given = [{"at": 1, "amount": 6, "user": "ann", "x": 0}, {"at": 2}, {"at": 3, "amount": 7}, [1]]
        driver.pipe_all("in", [("k", each) for each in given])
        assert rows(driver.read("out")) == [("k", {"user": "ann"})]
        assert driver.counts("errors") == 2


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("RATE = 2\ndef f(price): return round(price * RATE)", {"a"}),
        ("def f(at): return datetime.datetime.fromtimestamp(at, datetime.UTC).isoformat()", {"a"}),
        ("import sys\ndef f(_): return sys._getframe(1).f_locals['value']", None),
        ("f = eval", None),
    ],
)
def test_a_function_of_the_code_sees_only_what_it_is_given_if_it_only_computes(code, expected):
    with driver_for(f"[stream: {{topic: in}}, mapValues: f(value.a), {OUT}]", code=code) as driver:
        assert fields_read(driver._plan, driver._plan.sources["in"]) == expected
