"""Keeps a schema's id in the headers of output only where it still describes the bytes."""

from collections.abc import Callable
from typing import Literal

from headrace._compile.graph import nodes
from headrace._compile.plan.plan import Plan
from headrace._serdes.records import Headers, Origin
from headrace._serdes.schema_ids import KEY_ID, VALUE_ID
from headrace._serdes.serde_choices import RegistrySerde
from headrace._verbs.kit.context import Context

Part = Literal["key", "value"]

_PARTS: dict[str, Part] = {KEY_ID: "key", VALUE_ID: "value"}
_LEAVE_ALONE = {
    "key": {"filter", "peek", "print", "map_values", "flat_map_values"},
    "value": {"filter", "peek", "print", "select_key"},
}


def header_filter(
    sink: nodes.Sink, context: Context
) -> Callable[[Headers, bytes | None, bytes | None], Headers]:
    """Of a record's headers, and of its key and value as they will be written."""
    copied = {part for part in _PARTS.values() if _is_copied(context.plan, sink, part)}

    def describes(part: Part, written: bytes | None) -> bool:
        if part in copied:
            return True
        # A processor may do anything, and so may pass on the very bytes that were read.
        record = context.record
        if record is None or isinstance(record, Origin) or record.topic() not in context.plan.sources:
            return False
        return written == (record.key() if part == "key" else record.value())

    def kept(headers: Headers, key: bytes | None, value: bytes | None) -> Headers:
        return [
            header
            for header in headers or ()
            if (part := _PARTS.get(header[0])) is None or describes(part, key if part == "key" else value)
        ] or None

    return kept


def _is_copied(plan: Plan, sink: nodes.Sink, part: Part) -> bool:
    """Whether every record is written as it was read. A registry's serde puts its own id in the bytes."""
    serde = getattr(sink, f"{part}_serde")

    def leaves_alone(node: nodes.Node) -> bool:
        match node:
            case nodes.Reader():
                return getattr(node, f"{part}_serde") == serde and node.envelope is None
            case nodes.Fused():
                return all(map(leaves_alone, node.transforms))
            case nodes.Transform() | nodes.TableTransform():
                return node.kind in _LEAVE_ALONE[part]
        return node.carries_records

    above = plan.graph.ancestors(sink)
    return bool(above) and not isinstance(serde, RegistrySerde) and all(map(leaves_alone, above))
