"""numpy's scalars and arrays. An app that does not use numpy never imports it."""

import importlib
import math
import sys
from typing import Any

from headrace._errors import StateUnreadableError

_FIXED_SIZE, _TEXT_OR_OBJECT = "biufcmM", "USO"
# Python's times end at microseconds, and numpy gives a finer one as a bare integer.
_FINER_UNITS = ("ns]", "ps]", "fs]", "as]")


def is_numpy(data: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and (type(data) is numpy.ndarray or isinstance(data, numpy.generic))


def from_numpy(data: Any) -> Any:
    """The Python value of a scalar, or the list of an array. NaT is NaN."""
    kind = data.dtype.kind
    if kind in "mM":
        if data.ndim:
            return [*map(from_numpy, data)]
        time = (data.astype(f"{kind}8[us]") if data.dtype.str.endswith(_FINER_UNITS) else data).item()
        return math.nan if time is None else time
    # A long double has no Python type of its own.
    return (data.astype(float) if data.dtype.char == "g" else data).tolist()


def numpy_parts(data: Any) -> list[Any]:
    """This is a stored format: see docs/formats.md."""
    if data.dtype.kind not in _FIXED_SIZE + _TEXT_OR_OBJECT:
        raise TypeError(f"numpy's {data.dtype} cannot be stored or repartitioned: use its tolist()")
    content = data.tobytes() if data.dtype.kind in _FIXED_SIZE else data.ravel().tolist()
    return [data.dtype.str, [*data.shape] if type(data).__name__ == "ndarray" else None, content]


def numpy_from_parts(parts: list[Any]) -> Any:
    dtype, shape, content = parts
    try:
        numpy = importlib.import_module("numpy")
    except ImportError:
        raise StateUnreadableError("a stored value is numpy's, which is not installed: install it") from None
    if type(content) is bytes:
        items = numpy.frombuffer(content, dtype).copy()
    else:
        items = numpy.empty(len(content), dtype)
        for index, item in enumerate(content):
            items[index] = item
    return items[0] if shape is None else items.reshape(shape)
