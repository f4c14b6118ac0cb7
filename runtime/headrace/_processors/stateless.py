"""A run of stateless steps, as one generated function."""

import logging
from collections.abc import Sequence
from typing import Any

from headrace._processors.codegen import FunctionWriter
from headrace._processors.context import Context, Forward
from headrace._topology.nodes import Transform

log = logging.getLogger("headrace.print")

_STATEMENTS = {
    "filter": "_hr_keep = True if {} else False",
    "map_values": "value = {}",
    "select_key": "key = {}",
    "map": "key, value = {}",
    "peek": "{}",
    "flat_map_values": "_hr_items = {}",
    "flat_map": "_hr_items = {}",
}


def chain(transforms: Sequence[Transform], context: Context, forward: Forward) -> Forward:
    writer = FunctionWriter(context)
    for transform in transforms:
        if transform.function is None:
            writer.line(f"{writer.bind(_print)}({writer.bind(transform.step)}, key, value)")
            continue
        with writer.blaming(transform.step):
            writer.line(
                _STATEMENTS[transform.kind].format(writer.call(transform.function, transform.windowed))
            )
            # Items are drawn here, so that a generator's fault is blamed on its own step.
            if transform.kind == "flat_map_values":
                writer.line("_hr_items = () if _hr_items is None else [*_hr_items]")
            elif transform.kind == "flat_map":
                writer.line(f"_hr_items = {writer.bind(_pairs)}(_hr_items)")
        if transform.kind == "filter":
            writer.open_block("if _hr_keep:")
        elif transform.kind == "flat_map":
            writer.open_block("for key, value in _hr_items:")
        elif transform.kind == "flat_map_values":
            writer.line(f"_hr_key_{transform.id} = key")
            writer.open_block("for value in _hr_items:")
            writer.line(f"key = _hr_key_{transform.id}")
    writer.line(f"{writer.bind(forward)}(key, value, timestamp, headers)")
    return writer.finish()


def _pairs(items: Any) -> list[Any]:
    pairs = [] if items is None else list(items)
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(f"expected (key, value) pairs, and got {pair!r:.60}")
    return pairs


def _print(step: str, key: Any, value: Any) -> None:
    log.info("%s: %r, %r", step, key, value)
