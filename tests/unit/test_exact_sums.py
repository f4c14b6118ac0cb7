"""A sum depends only on the numbers that are in it now."""

import functools
import math
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace._serdes.stored.codec import pack, unpack
from headrace._serdes.values import sums
from tests.unit.embedded import driver_for

NUMBERS = st.floats(allow_nan=False) | st.floats(-1e6, 1e6) | st.integers() | st.integers(-9, 9)
TABLE = """
  - table: {topic: in, store: rows}
  - groupBy: "'all'"
  - aggregate: {store: s, fields: {total: sum(%(x)s), mean: avg(%(x)s)}}
  - mapValues: f'{value.total} {value.mean}'
  - to: {topic: out}
"""


def rounded_once(numbers):
    if infinities := {number for number in numbers if number in (math.inf, -math.inf)}:
        return sum(infinities)
    exact = sum(map(Fraction, numbers))
    if all(type(number) is int for number in numbers):
        return int(exact)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


@given(st.lists(NUMBERS), st.lists(NUMBERS), st.data())
def test_a_sum_is_rounded_once_however_it_was_put_together(kept, retracted, data):
    numbers = data.draw(st.permutations(kept + retracted))
    cut = data.draw(st.integers(0, len(numbers)))
    total = sums.merge(*(functools.reduce(sums.add, part, 0) for part in (numbers[:cut], numbers[cut:])))
    assert repr(sums.result(total)) == repr(rounded_once(numbers))
    for number in retracted:
        total = sums.add(unpack(pack(total)), number, -1)
    assert repr(sums.result(total)) == repr(rounded_once(kept))


@pytest.mark.parametrize(
    ("number", "changes", "expected"),
    [
        ("value", [("a", 1.5), ("b", 9.9e37), ("b", 2.5)], "4.0 2.0"),
        ("value", [("a", 0.1), ("b", 0.2), ("a", None), ("b", None)], "0 None"),
        ("value", [("a", 2**60 + 1), ("b", 0.5), ("b", None)], f"{2**60 + 1} {2.0**60}"),
        ("value", [("a", 1e308), ("b", 1e308), ("b", None)], "1e+308 1e+308"),
        ("float(value)", [("a", "1.5"), ("b", "nan"), ("b", "2.5")], "4.0 2.0"),
        ("float(value)", [("a", "1.5"), ("b", "inf"), ("c", "-inf"), ("b", None), ("c", None)], "1.5 1.5"),
        ("Decimal(value)", [("a", "1.5"), ("b", "9.9e37"), ("b", "2.5")], "4.0 2.0"),
    ],
)
def test_a_tables_sum_keeps_nothing_of_rows_that_have_gone(number, changes, expected):
    with driver_for(TABLE % {"x": number}, code="from decimal import Decimal", cache_bytes=0) as driver:
        for key, value in changes:
            driver.pipe("in", key, value)
            driver.commit()
            driver.crash()
        assert driver.read_table("out") == {"all": expected}


@pytest.mark.parametrize("seed", range(4))
def test_a_streams_sum_does_not_depend_on_delivery(seed):
    steps = """
      - stream: {topic: in}
      - groupBy: "'all'"
      - aggregate: {store: s, fields: {total: sum(value)}}
      - to: {topic: out}
    """
    numbers = [1e16, 0.1, 3, -1e16, 1e-7, 0.7] * 10
    with driver_for(steps, partitions=3, shuffle=seed, optimize=seed < 2) as driver:
        driver.pipe_all("in", [(f"k{index}", number) for index, number in enumerate(numbers)])
        assert driver.read_table("out") == {"all": {"total": math.fsum(numbers)}}


def test_a_class_that_adds_itself_can_be_summed():
    class Money(NamedTuple):
        cents: int

        def __radd__(self, total):
            return Money(self.cents + total)

        def __add__(self, other):
            return Money(self.cents + other.cents)

    total = functools.reduce(sums.add, [Money(1), Money(2)], 0)
    assert sums.result(sums.merge(total, total)) == Money(6)


def test_what_python_cannot_add_is_refused():
    for total, number in ((sums.add(0, 1.5), Decimal(1)), (Decimal(1), 1.5), (0, "text")):
        with pytest.raises(TypeError):
            sums.add(total, number)
