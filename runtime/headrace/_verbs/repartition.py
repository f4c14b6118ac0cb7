"""repartition, and the writing of any record that goes to another task."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

from pydantic import Field

from headrace._compile.graph.nodes import Node, Repartition
from headrace._compile.plan.analysis import combinable_aggregate
from headrace._compile.plan.ordering import ordering_of
from headrace._serdes.identity.equality import key_bytes
from headrace._serdes.records import Headers, Origin
from headrace._serdes.stored.envelope import seal_envelope, seal_ordered
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.routing import route_by_text, router_for, with_old_answers
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.topic_writer import check_size
from headrace._verbs.kit.upgrades import labelling
from headrace._verbs.kit.verb import Built, Verb, build
from headrace.model.base import Model

Seal = Callable[[Any, Any, int], bytes]
"""Takes a key, a value and a timestamp."""


class RepartitionOptions(Model):
    partitions: int | None = Field(None, ge=1, le=10_000)
    """How many partitions to spread the records over. The default is that of the widest input."""


def _repartition(scope: Scope, options: RepartitionOptions) -> Any:
    return scope.stream().repartition(partitions=options.partitions, name=scope.step_name)


@build.register
def _writer(node: Repartition, context: Context, _forward: Forward) -> Built:
    below = combinable_aggregate(context.plan, node) if context.cached else None
    if below and (combiner := combiner_for(below, node, context)):
        return combiner
    return with_old_answers(node, context.plan, labelling(node, context, repartition_sink(node, context)))


@singledispatch
def combiner_for(below: Node, node: Repartition, context: Context) -> TaskProcessor | None:
    """Does a part of a step's work above its topic. A node that `combines` registers one."""
    raise NotImplementedError(type(below))


def repartition_sink(node: Repartition, context: Context, sealer: Seal | None = None) -> Forward:
    """A combiner has a `sealer` of its own, for values that are not records."""
    seal = sealer or _sealer(node, context)
    topic, step, send = context.plan.repartition_topic(node), node.step, context.outbox.append
    route, keeps_null_keys = router_for(node, context), node.keeps_null_keys
    limit = context.plan.settings.max_record_bytes
    own = context.partition % context.partition_counts[topic] if node.relays else None
    by_key, by_text_alone = not node.keeps_partition, route is route_by_text

    def write(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None and not keeps_null_keys:
            return context.ignore(step)
        try:
            if key is None or not by_key:
                home, partition = None, own
            elif by_text_alone:
                home, partition = b"%d" % key if type(key) is int else key_bytes(key), None
            else:
                key, home, partition = route(key, value)
            envelope = seal(key, value, timestamp)
        except Exception as error:
            raise StepError(step, "cannot repartition the record") from error
        if headers or len(envelope) + len(home or b"") > limit:
            check_size(step, limit, home, envelope, headers)
        return send((topic, home, envelope, None, headers, partition))

    return write


def _sealer(node: Repartition, context: Context) -> Seal:
    ordering, sender = ordering_of(context.plan), context.partition
    if node.id not in ordering.ordered:
        return seal_envelope
    has_stamps = ordering.runs_in_order(ordering.writers[node.id])
    topic, watermarks = context.plan.repartition_topic(node), context.watermarks
    by_write_time = node.by_write_time

    def seal(key: Any, value: Any, timestamp: int) -> bytes:
        if not has_stamps or (stamp := context.stamp) < 0:
            stamp = timestamp
        if by_write_time:
            if not isinstance(record := context.record, Origin | None):
                context.written_at = max(context.written_at, record.timestamp()[1])
            stamp = context.written_at
        watermark = watermarks[topic]()[0] if topic in watermarks else None
        return seal_ordered(sender, stamp, watermark, key, value, timestamp)

    return seal


VERBS = [
    Verb(
        "repartition",
        RepartitionOptions,
        _repartition,
        "Spreads the records by key through an internal topic.",
    )
]
