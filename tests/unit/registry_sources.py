"""A source that asks a registry, which those of the test driver never do."""

import headrace
from headrace._engine.decoding import decoder_for
from headrace._log.embedded.topics import LogRecord
from headrace._log.registry.choose import use_registry
from headrace._processors.context import NO_NODES, Context
from headrace._processors.failures import StepError
from headrace._spec.kafka import SchemaRegistry
from headrace._topology.plan import Plan
from headrace._topology.settings import Settings


def decode_with_registry(url, records, **options):
    """Of (key, value, headers), the keys and values that were read, and the causes of what failed."""
    topology = headrace.Topology()
    topology.stream("in", **options)
    plan = Plan(topology, Settings("app"))
    use_registry(plan, SchemaRegistry(url=url))
    decode = decoder_for(plan.sources["in"], Context(plan, NO_NODES, 0, {}, {}, 0))
    decoded = decode([LogRecord(("in", 0), 0, key, value, 1, headers) for key, value, headers in records])
    failed = [value.cause for _, value, *_ in decoded if isinstance(value, StepError)]
    return [(key, value) for key, value, *_ in decoded if not isinstance(value, StepError)], failed
