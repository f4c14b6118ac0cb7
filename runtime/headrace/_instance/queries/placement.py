"""How many partitions a store has, and which of them a key should be in."""

from confluent_kafka import murmur2

from headrace._data.keys import decode_key
from headrace._data.serdes import KEY_SERDES
from headrace._instance.queries.messages import Query
from headrace._topology.layout import Layout
from headrace._topology.nodes import Process, Source
from headrace._topology.plan import Plan


def partition_count(plan: Plan, layout: Layout, store: str) -> int:
    if store not in plan.stores:
        return 1
    return layout.partitions[layout.reused.get(store) or plan.changelog_topic(store)]


def likeliest_partition(plan: Plan, query: Query, partitions: int) -> int | None:
    """Only a guess: an input's producer may have another partitioner, and a processor stores any key."""
    node = plan.stores[query.store]
    if not query.one_key or isinstance(node, Process):
        return None
    of_sources = (feed.key_serde for feed in plan.feeds(node) if isinstance(feed, Source))
    # Only a built-in one: any other would run user code, or ask a schema registry.
    serde = KEY_SERDES.get(str(next(of_sources, plan.settings.key_serde)))
    try:
        return None if serde is None else murmur2(serde.encode(decode_key(query.low)), partitions)
    except Exception:
        # The key is not of the serde's type.
        return None
