"""Sums that are exact, so that neither their order nor what was taken back out can change them.

A sum of integers or Decimals is that number. While it holds a float it is a FloatSum or a WideSum, and is
rounded only to be shown. Both are stored formats: see docs/formats.md.
"""

import decimal
import math
from typing import Any

import msgspec

from headrace._serdes.values.plain import plain

# Every float is a whole number of units of 2**-1074.
_UNIT_BITS = 1074
_ONE = 1 << _UNIT_BITS
_LARGEST_WHOLE_FLOAT = 1 << 53
# For a sum that an earlier release stored as a bare float, without counting its floats.
_UNCOUNTED = 1 << 62
# The default context would round to 28 digits.
_DECIMALS = decimal.Context(prec=2000)


class FloatSum(msgspec.Struct, frozen=True, gc=False):
    """Exactly `high + low`, which is enough for numbers within about 15 orders of magnitude."""

    floats: int
    """How many of its numbers are floats."""
    high: float
    low: float


class WideSum(msgspec.Struct, frozen=True, gc=False):
    floats: int
    units: int
    plus_infinities: int = 0
    minus_infinities: int = 0


def add(total: Any, number: Any, sign: int = 1) -> Any:
    """Put a number into a sum, or with a `sign` of -1 take it out. It is not NaN."""
    if type(total) is FloatSum:
        floats = total.floats
        if isinstance(number, float):
            floats += sign
            term = float(number) if sign > 0 else -float(number)
        elif type(number) is int and abs(number) <= _LARGEST_WHOLE_FLOAT:
            term = float(sign * number)
        else:
            return _add_any(total, number, sign)
        # Knuth's two-sum gives what the addition rounded away. An infinity makes it NaN.
        old_high, old_low = total.high, total.low
        high = old_high + term
        taken = high - old_high
        lost = (old_high - (high - taken)) + (term - taken)
        low = old_low + lost
        if low - old_low == lost and low - lost == old_low and floats:
            return FloatSum(floats, high, low)
    return _add_any(total, number, sign)


def merge(one: Any, other: Any) -> Any:
    if type(one) is int and type(other) is int:
        return one + other
    if isinstance(one, decimal.Decimal) or isinstance(other, decimal.Decimal):
        return _DECIMALS.add(result(one), result(other))
    if not (_is_exact(one) and _is_exact(other)):
        return result(one) + result(other)
    return _joined(_widened(one, _UNCOUNTED), _widened(other, _UNCOUNTED), 1)


def result(total: Any) -> Any:
    if type(total) is FloatSum:
        return total.high + total.low
    if type(total) is not WideSum:
        return total
    if total.plus_infinities or total.minus_infinities:
        return (math.inf if total.plus_infinities else 0) - (math.inf if total.minus_infinities else 0)
    try:
        return total.units / _ONE
    except OverflowError:
        return math.inf if total.units > 0 else -math.inf


def _add_any(total: Any, number: Any, sign: int) -> Any:
    if (built_in := plain(number)) is not number:
        return add(total, built_in, sign)
    if type(total) is int:
        if isinstance(number, int):
            return total + sign * number
        if type(number) is float and sign > 0 and total == 0 and math.isfinite(number):
            return FloatSum(1, number + 0.0, 0.0)
    if isinstance(number, decimal.Decimal) or isinstance(total, decimal.Decimal):
        return (_DECIMALS.add if sign > 0 else _DECIMALS.subtract)(result(total), number)
    if not (isinstance(number, int | float) and _is_exact(total)):
        return result(total) + number if sign > 0 else result(total) - number
    return _joined(_widened(total, _UNCOUNTED), _widened(number, 1), sign)


def _is_exact(total: Any) -> bool:
    """False for a class that adds itself, and for the NaN or infinity that an earlier release stored."""
    return isinstance(total, int | FloatSum | WideSum) or (type(total) is float and math.isfinite(total))


def _widened(total: Any, floats: int) -> WideSum:
    """`floats` is how many a bare float stands for."""
    if type(total) is WideSum:
        return total
    if type(total) is FloatSum:
        return WideSum(total.floats, _units(total.high) + _units(total.low))
    if isinstance(total, int):
        return WideSum(0, total << _UNIT_BITS)
    if math.isinf(total):
        return WideSum(floats, 0, int(total > 0), int(total < 0))
    return WideSum(floats, _units(total))


def _joined(one: WideSum, other: WideSum, sign: int) -> int | FloatSum | WideSum:
    """In the smallest form that is exact."""
    total = WideSum(
        min(one.floats + sign * other.floats, _UNCOUNTED),
        one.units + sign * other.units,
        one.plus_infinities + sign * other.plus_infinities,
        one.minus_infinities + sign * other.minus_infinities,
    )
    if not total.floats and not total.units % _ONE:
        return total.units >> _UNIT_BITS
    high = result(total)
    if not math.isfinite(high):
        return total
    rest = total.units - _units(high)
    low = rest / _ONE
    return FloatSum(total.floats, high, low) if _units(low) == rest else total


def _units(number: float) -> int:
    numerator, denominator = number.as_integer_ratio()
    return numerator << (_UNIT_BITS + 1 - denominator.bit_length())
