"""Data through pydantic, which alone would round a JSON number to a float, even for a Decimal field."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from pydantic import TypeAdapter

from headrace._serdes.serdes import numpy_as_plain
from headrace._serdes.values.digits import Digits, read_json

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


class _Spelled(Digits):
    """pydantic makes a Decimal from a float's text."""

    __slots__ = ()

    def __str__(self) -> str:
        return self.text.decode()


class ModelReader:
    def __init__(self, model: Any) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(model)
        self._has_decimals = any(
            type(part) is dict and part.get("type") == "decimal" for part in _parts(self.adapter.core_schema)
        )

    def from_data(self, data: Any, strict: bool | None = None) -> Any:
        numbers = self._numbers_for_decimals(data)
        for number in numbers:
            number.__class__ = _Spelled
        try:
            return self.adapter.validate_python(data, strict=strict)
        finally:
            for number in numbers:
                number.__class__ = Digits

    def from_json(self, text: bytes) -> Any:
        checked = self.adapter.validate_json(text)
        if not self._has_decimals:
            return checked
        try:
            data = read_json(text)
        except msgspec.DecodeError:
            # pydantic also reads NaN.
            return checked
        return self.from_data(data, strict=False) if self._numbers_for_decimals(data) else checked

    def _numbers_for_decimals(self, data: Any) -> list[Any]:
        return [part for part in _parts(data) if type(part) is Digits] if self._has_decimals else []


def as_plain_data(data: Any, mode: Literal["python", "json"]) -> Any:
    """For a library that checks data against a schema. In the mode json, dates and the like are text."""
    dumped = _ANYTHING.dump_python(data, mode=mode, by_alias=True, fallback=numpy_as_plain)
    if dumped is None:
        # It would be written as a tombstone.
        raise ValueError(f"the schema's format cannot hold {data!r:.60} as a whole value")
    return _with_digits_of(data, dumped) if mode == "json" else dumped


def _with_digits_of(data: Any, dumped: Any) -> Any:
    if type(data) is dict and len(data) == len(dumped):
        return dict(zip(dumped, map(_with_digits_of, data.values(), dumped.values()), strict=True))
    if type(data) is list or type(data) is tuple:
        return [*map(_with_digits_of, data, dumped)]
    return data if type(data) is Digits else dumped


def _parts(data: Any) -> Iterator[Any]:
    yield data
    if type(data) in (dict, list, tuple):
        for item in data.values() if type(data) is dict else data:
            yield from _parts(item)
