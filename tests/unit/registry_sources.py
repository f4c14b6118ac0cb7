"""A source that asks a registry, which those of the test driver never do."""

import headrace
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._embedded.topics import LogRecord
from headrace._engine.decoding import decoder_for
from headrace._registry.choose import use_registry
from headrace._verbs.kit.context import NO_NODES, Context
from headrace._verbs.kit.failures import StepError
from headrace.model.kafka import SchemaRegistry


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
