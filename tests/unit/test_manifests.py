import json

import pytest

from headrace._compile.yaml.check import check_app
from headrace._errors import InvalidSpecError
from headrace.model.kubectl_yaml import read_documents
from headrace.model.manifest import parse_app
from tests.samples import manifest

STREAM = {"stream": {"topic": "in"}}
GROUPED = [STREAM, {"groupBy": "key"}]
REGROUPED = [{"table": {"topic": "in", "store": "t"}}, {"groupBy": "value"}]
MINUTE = {"type": "tumbling", "size": "1m"}
SUM = {"init": 0, "add": "acc + value"}


def refusal(steps, **spec):
    with pytest.raises(InvalidSpecError) as raised:
        check_app(parse_app(manifest(steps, **spec)))
    return str(raised.value)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([STREAM, {"filtr": "1"}], "step 2: unknown verb 'filtr' (did you mean 'filter'?)"),
        ([{"stream": {"topik": "in"}}], "step 1 (stream): unknown field 'topik' (did you mean 'topic'?)"),
        ([{**STREAM, "filter": "1"}], "step 1: a step has one verb, and this has stream and filter"),
        ([STREAM, {"print": None}], "step 2: a step needs a verb"),
        ([{"stream": {"topic": "a b"}}], "'a b' is not a valid name"),
        ([{"filter": "1"}], "step 1 (filter): it has nothing to read"),
        ([STREAM, {"filter": "value >"}], "step 2 (filter): 'value >' is not a Python expression"),
        ([STREAM, {"filter": "(yield)"}], "is not a Python expression"),
        ([STREAM, {"filter": "vlaue"}], "unknown name 'vlaue' (did you mean 'value'?)"),
        ([STREAM, {"filter": "window.start"}], "unknown name 'window'"),
        ([STREAM, {"filter": "-" * 500 + "1"}], "nested"),
        ([STREAM, {"mapValues": {"a": "value.a"}}], "put it in quotes"),
        ([STREAM, {"select": {"false": "1"}}], "put the field's name in quotes"),
        ([{**STREAM, "name": "orders"}, {"from": "ordrs", "print": {}}], "(did you mean 'orders'?)"),
        ([STREAM, {"count": {"store": "s"}}], "step 2 (count): it needs a groupBy"),
        ([*GROUPED, {"count": {}}], "step 3 (count): store is required"),
        ([*GROUPED, {"to": {"topic": "out"}}], "must be followed by an aggregation"),
        ([*GROUPED, {"count": {"store": ".."}}], "not a valid name"),
        (
            [*GROUPED, {"count": {"store": "s"}}, {"toStream": {}}, GROUPED[1], {"count": {"store": "s"}}],
            "step 6 (count): the store 's' already belongs to step 3 (count)",
        ),
        ([*GROUPED, {"count": {"store": "s", "outputMode": "append"}}], "with no window it never would"),
        (
            [*GROUPED, {"window": MINUTE}, {"count": {"store": "s", "outputMode": "append"}}],
            "step 4 (count): append would never write",
        ),
        ([*GROUPED, {"window": {**MINUTE, "gap": "1s"}}], "a tumbling window takes grace and size, not gap"),
        ([*GROUPED, {"window": {**MINUTE, "size": 60}}], "60 is not a duration"),
        ([*GROUPED, {"window": {**MINUTE, "type": "count"}}], "measured in records"),
        (
            [*GROUPED, {"window": {**MINUTE, "type": "hopping", "advance": "2m"}}],
            "advance is larger than size",
        ),
        ([*GROUPED, {"window": {**MINUTE, "type": "hopping", "advance": "1ms"}}], "may be in 10000 windows"),
        ([*GROUPED, {"aggregate": {"store": "s", "fields": {"a": "median(value)"}}}], "the field a must be"),
        ([*GROUPED, {"aggregate": {"store": "s", "init": 0}}], "give either fields, or init and add"),
        (
            [*GROUPED, {"window": {"type": "session", "gap": "1s"}}, {"aggregate": {"store": "s", **SUM}}],
            "session windows need merge",
        ),
        ([*REGROUPED, {"aggregate": {"store": "s", **SUM}}], "it needs subtract"),
        (
            [*REGROUPED, {"aggregate": {"store": "s", "fields": {"top": "last(value)"}}}],
            "top is a last, which cannot",
        ),
        ([{"table": {"topic": "a", "store": "t", "timestamp": 0, "ttl": "1h"}}], "gives all the same"),
        (
            [
                {"name": "r", "stream": {"topic": "r"}},
                STREAM,
                {"join": {"with": "r", "store": "j", "until": 5}},
            ],
            "for a duration, use after",
        ),
        ([*REGROUPED, {"window": MINUTE}], "use toStream first"),
        (
            [*GROUPED, {"mapGroupsWithState": {"store": "s", "function": "len", "timeout": "eventTime"}}],
            "an eventTime timeout needs a watermark",
        ),
        ([STREAM, *[{"print": {}}] * 500], "spec.topology: at most 500 items are allowed, and this has 501"),
        ([STREAM, {"filter": "1" * 10_001}], "an expression may have 10,000 characters"),
        ([STREAM, *[{"filter": "1" * 10_000}] * 10], "spec.topology may hold at most 100,000 characters"),
        ([STREAM, STREAM], "step 2 (stream): step 1 (stream) already reads 'in'"),
    ],
)
def test_a_bad_step_is_named_with_its_cause(steps, message):
    assert message in refusal(steps)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"commitInterval": 5}, "spec.commitInterval: 5 is not a duration"),
        ({"commitInterval": "0s"}, "commitInterval must be from 1ms to 5m"),
        ({"entrypoint": "a:b"}, "give either topology or entrypoint"),
        ({"onError": "skp"}, "write fail, skip or {deadLetterTopic: NAME}"),
        ({"onError": {"deadLetterTopic": "in"}}, "failures would loop"),
        ({"code": "x = 1\ndef f(:"}, "spec.code, line 2"),
        ({"podTemplate": {"spec": {"a": [0] * 20_000}}}, "spec may hold at most 20,000 values"),
        ({"podTemplate": {"spec": {"a": json.loads("[" * 50 + "]" * 50)}}}, "at most 50 levels deep"),
    ],
)
def test_a_bad_field_is_named_with_its_cause(spec, message):
    assert message in refusal([STREAM], **spec)


def test_checking_runs_no_user_code(tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert check_app(parse_app(manifest([STREAM, {"filter": touch}], code=touch)))
    assert list(tmp_path.iterdir()) == []


def test_scalars_are_read_as_kubectl_reads_them():
    text = b"{n: y, on: 1e3, a: 010, b: 1:30, c: 2024-01-01, d: 'no', 1: ~}"
    expected = {"false": True, "true": 1000, "a": 8, "b": "1:30", "c": "2024-01-01", "d": "no", "1": None}
    assert [document.data for document in read_documents(text)] == [expected]
