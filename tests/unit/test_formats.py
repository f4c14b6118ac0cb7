"""The bytes here are stored by users. A change to one of them needs a new format version."""

import datetime as dt
import sys
import uuid
from collections import Counter, deque
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import headrace
from headrace._errors import StateUnreadableError
from headrace._serdes.serdes import KEY_SERDES, VALUE_SERDES
from headrace._serdes.stored import codec
from headrace._serdes.stored.envelope import Combined, open_envelope, seal_envelope, seal_pane
from headrace._serdes.stored.keys import decode_key, encode_key
from headrace._state.row_format import decode_row, encode_row
from tests.harness.processes import run
from tests.harness.released import released_environment

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
KEYS = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=6)
VALUES = st.recursive(
    SCALARS | st.dates() | st.timedeltas(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("serde", "value", "expected"),
    [
        ("int", -2, "fffffffe"),
        ("long", 2**40, "0000010000000000"),
        ("double", -1.5, "bff8000000000000"),
        ("string", "é", "c3a9"),
        ("json", {"a": [1]}, b'{"a":[1]}'.hex()),
        ("bytes", b"\x00\xff", "00ff"),
    ],
)
def test_serdes(serde, value, expected):
    assert VALUE_SERDES[serde].encode(value).hex() == expected
    assert VALUE_SERDES[serde].decode(bytes.fromhex(expected)) == value


def test_equal_keys_are_equal_bytes():
    for encode in (KEY_SERDES["json"].encode, KEY_SERDES["string"].encode, encode_key):
        assert encode({"a": 1, "b": (2,)}) == encode({"b": [2], "a": 1})


def test_format_1():
    assert encode_key(("a\x00", -1)).hex() == "05" + "026100010000" + "037fffffffffffffff" + "00"
    assert encode_row([(1,), 2]).hex() == "01" + "92" + "d5029101" + "02"
    assert seal_envelope("k", {"a": 1}, 0).hex() == "94" + "01" + "a16b" + "81a16101" + "00"


def test_a_later_format_is_refused():
    with pytest.raises(StateUnreadableError):
        decode_row(b"\x02\x00")
    with pytest.raises(StateUnreadableError):
        open_envelope(codec.pack([99, "k", "v", 0]))


@given(VALUES)
def test_a_stored_value_comes_back_with_its_types(value):
    assert repr(codec.unpack(codec.pack(value))) == repr(value)


def test_less_common_types_come_back_too():
    moment = dt.datetime(2024, 1, 2, tzinfo=dt.UTC)
    value = [{1}, frozenset({2}), Counter("aab"), deque([1], 3), Decimal("1.10"), uuid.uuid4(), moment, 2**70]
    assert repr(codec.unpack(codec.pack(value))) == repr(value)


@given(KEYS, KEYS)
def test_keys_decode_and_none_is_a_prefix_of_another(one, other):
    assert repr(decode_key(encode_key(one) + b"suffix")) == repr(one)
    assert encode_key(other).startswith(encode_key(one)) == (repr(one) == repr(other))


@given(st.one_of(*(st.lists(kind) for kind in (st.text(), st.binary(), st.integers(-(2**63), 2**63 - 1)))))
def test_keys_of_one_type_sort_as_their_bytes_do(keys):
    assert sorted(keys, key=encode_key) == sorted(keys)


def test_a_record_that_version_1_stored_is_read_although_its_class_has_moved():
    record = "headrace.Record('k', 1, 5, {})"
    script = f"import headrace; from headrace._data.codec import pack; print(pack({record}).hex())"
    stored = bytes.fromhex(run(sys.executable, "-c", script, env=released_environment()).stdout)
    assert (
        codec.unpack(stored)
        == codec.unpack(codec.pack(expected := headrace.Record("k", 1, 5, {})))
        == expected
    )


@pytest.mark.parametrize("key", ["k", 7, 2**70, None, (1, "a")])
@pytest.mark.parametrize(
    "value",
    [None, 1.5, -(2**70), [(1,)], {"a": 1}, {"a": 2**70}, {"a": {1}}, {(1, 2): 3}, {}, [{"a": [{2: (3,)}]}]],
)
def test_a_sealed_record_is_what_packing_its_parts_gives(key, value):
    assert seal_envelope(key, value, 5) == codec.pack([1, key, value, 5])


def test_a_pane_keeps_its_format():
    pane = ["store", {"n": 2}, 2, {b"field": [7]}]
    data = seal_pane(3, 50, 40, "k", pane, 45)
    assert codec.unpack(data) == [5, 3, 50, 40, "k", pane, 45]
    assert open_envelope(data)[1] == Combined("store", "k", pane, 45)
