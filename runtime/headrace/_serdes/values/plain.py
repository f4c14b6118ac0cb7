"""The built-in value that another type stands for."""

from typing import Any

from headrace._serdes.values.digits import Digits
from headrace._serdes.values.numpy_values import from_numpy, is_numpy


def plain(data: Any) -> Any:
    """A float for a number that keeps its digits, and Python's own value for one of numpy's.

    Anything else is returned itself, and a container's items are not looked at.
    """
    if type(data) is Digits:
        return float(data)
    return from_numpy(data) if is_numpy(data) else data
