"""How many partitions a store has, and which of them a key should be in."""

from headrace._compile.plan.layout import Layout
from headrace._compile.plan.plan import Plan
from headrace._engine.homes import PARTITIONERS
from headrace._instance.queries.messages import Query
from headrace._serdes.identity.partitioners import OURS
from headrace._serdes.stored.keys import decode_key
from headrace._verbs.kit.routing import home_of_keys


def partition_count(plan: Plan, layout: Layout, store: str) -> int:
    if store not in plan.stores:
        return 1
    return layout.partitions[layout.reused.get(store) or plan.changelog_topic(store)]


def likeliest_partition(plan: Plan, query: Query, partitions: int) -> int | None:
    """Only a guess: a store may have its rows where their producer put them."""
    node = plan.stores[query.store]
    if not query.one_key or node.runs_a_processor:
        return None
    group = plan.key_group(plan.feeds(node)[0])
    # Only a built-in serde: any other would run user code, or ask a schema registry.
    if group is None or not all(isinstance(source.key_serde, str) for source in group.sources):
        return None
    partitioner = PARTITIONERS[plan.partitioner(group) or OURS]
    try:
        return partitioner(home_of_keys(plan, group)(decode_key(query.low)), partitions)
    except Exception:
        # The key is not of the serde's type.
        return None
