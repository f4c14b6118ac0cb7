"""Copies that keep user code from changing a value that something else still holds."""

import copy
from typing import Any

from headrace._serdes.stored.codec import SCALARS
from headrace._serdes.values.digits import Digits
from headrace._serdes.values.sums import FloatSum, WideSum
from headrace._serdes.values.windowed import Windowed

_UNCHANGING = SCALARS | {Digits, FloatSum, WideSum}


def deep_copy(data: Any) -> Any:
    """Like copy.deepcopy, and several times faster on JSON."""
    kind = type(data)
    if kind in _UNCHANGING:
        return data
    if kind is dict:
        return {name: item if type(item) in _UNCHANGING else deep_copy(item) for name, item in data.items()}
    if kind is list:
        return data.copy() if _UNCHANGING.issuperset(map(type, data)) else [*map(deep_copy, data)]
    if kind is tuple:
        return tuple(map(deep_copy, data))
    if kind is Windowed:
        return Windowed(deep_copy(data.key), data.start, data.end)
    return copy.deepcopy(data)
