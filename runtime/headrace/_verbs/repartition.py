"""Encodes the records that go to another task."""

from collections.abc import Callable
from functools import partial
from typing import Any

from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.ordering import ordering_of
from headrace._serdes.records import Headers
from headrace._serdes.stored.envelope import seal_combined, seal_envelope, seal_ordered
from headrace._verbs.context import Context, Forward
from headrace._verbs.failures import StepError
from headrace._verbs.routing import router_for
from headrace._verbs.sinks import check_size


def repartition_sink(node: Repartition, context: Context, combined_for: str | None = None) -> Forward:
    """With `combined_for`, values are accumulators of that store."""
    seal = _sealer(node, context) if combined_for is None else partial(seal_combined, combined_for)
    topic, step, send = context.plan.repartition_topic(node), node.step, context.outbox.append
    route, keeps_null_keys = router_for(node, context), node.keeps_null_keys
    limit = context.plan.settings.max_record_bytes
    own = context.partition % context.partition_counts[topic] if node.relays else None
    by_key = not node.keeps_partition

    def write(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None and not keeps_null_keys:
            return context.ignore(step)
        try:
            key, key_bytes, partition = route(key, value) if by_key and key is not None else (key, None, own)
            envelope = seal(key, value, timestamp)
        except Exception as error:
            raise StepError(step, "cannot repartition the record") from error
        check_size(step, limit, key_bytes, envelope, headers)
        return send((topic, key_bytes, envelope, None, headers, partition))

    return write


def _sealer(node: Repartition, context: Context) -> Callable[[Any, Any, int], bytes]:
    ordering, sender = ordering_of(context.plan), context.partition
    if node.id not in ordering.ordered:
        return seal_envelope
    has_stamps = ordering.runs_in_order(ordering.writers[node.id])
    topic, watermarks = context.plan.repartition_topic(node), context.watermarks

    def seal(key: Any, value: Any, timestamp: int) -> bytes:
        stamp = context.stamp if has_stamps and context.stamp >= 0 else timestamp
        watermark = watermarks[topic]()[0] if topic in watermarks else None
        return seal_ordered(sender, stamp, watermark, key, value, timestamp)

    return seal
