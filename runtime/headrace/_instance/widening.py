"""The edit that spreads the work on each of an app's inputs over more partitions, in words."""

from headrace._compile.graph.key_groups import Feed, is_keyed
from headrace._compile.graph.nodes import Fused, Node, Repartition, Source
from headrace._compile.plan.analysis import export_below, is_table_source
from headrace._compile.plan.plan import Plan
from headrace._verbs.moving import obstacle
from headrace.model.report import PARTITIONS
from headrace.model.signatures import BY_KEY

_REPARTITION = f"`repartition: {{partitions: {PARTITIONS}}}`"


def widenings(plan: Plan) -> dict[str, str]:
    """By topic. The operator, which knows the load, puts a count in the place of PARTITIONS."""
    return {topic: _edit(plan, feed) for part in plan.sub_topologies for topic, feed in part.inputs.items()}


def _edit(plan: Plan, feed: Feed) -> str:
    group = plan.key_group(feed)
    if group is None and isinstance(feed, Source):
        return f"Give it {PARTITIONS} partitions, or put {_REPARTITION} before the costliest step"
    stores = group.stores if group else ()
    is_a_sinks = isinstance(feed, Repartition) and export_below(plan, feed)
    if is_a_sinks or any(obstacle(plan, store) for store in stores):
        return "No edit gives it more: make its records cheaper"
    edit = _edit_of(plan.written, group.feeds, _own_topics(plan)) if group else _edit_of(plan, [feed], {})
    useless = ", which more partitions in the topic would not do" if isinstance(feed, Source) else ""
    return f"{edit}. That moves its stores while the app runs{useless}" if stores else edit


def _own_topics(plan: Plan) -> dict[int, Repartition]:
    """By source, the repartition that the plan has put below it. Records may be waiting there."""
    added = (node for node in plan.graph.of_type(Repartition) if node.automatic)
    return {plan.feeds(node)[0].id: node for node in added if (node.name or "").endswith(BY_KEY)}


def _edit_of(plan: Plan, feeds: list[Feed], own_topics: dict[int, Repartition]) -> str:
    """These have one count, so an edit of one of them is enough."""
    if steps := [feed for feed in feeds if _is_a_step(feed)]:
        return _set_count([step for step in steps if _asks(step)] or steps[:1])
    feed = min(feeds, key=lambda feed: (_takes_no_step(plan, feed), _is_a_table(plan, feed)))
    own = own_topics.get(feed.id)
    # Under a topic's name, the step takes over the topic that is there.
    step = f"{_REPARTITION} with `name: {own.name}`" if own else _REPARTITION
    if _is_a_table(plan, feed):
        return f"Write {feed.step} as `stream`, {step} and `toTable`, with the same store"
    if isinstance(feed, Repartition) and _takes_no_step(plan, feed):
        # It follows the count that is asked for above it.
        above = plan.feeds(feed)[0]
        return _edit_of(plan, group.feeds if (group := plan.key_group(above)) else [above], own_topics)
    if isinstance(feed, Source):
        return f"Put {step} {_place(plan, _last_step(plan.graph[own.parents[0]]) if own else feed, feed)}"
    parent = plan.graph[feed.parents[0]]
    last = _last_step(parent)
    step = f"{_REPARTITION} with `name: {feed.name}`"
    if _verb(last) in ("groupBy", "group_by"):
        return f"Write {last.step} as `selectKey`, {step}, and `groupBy: key`"
    return f"Put {step} {_place(plan, last, feed)}"


def _last_step(node: Node) -> Node:
    return node.transforms[-1] if isinstance(node, Fused) else node


def _place(plan: Plan, after: Node, feed: Feed) -> str:
    below = (node for node in plan.graph.descendants(feed) if is_keyed(node) or isinstance(node, Repartition))
    before = next(below, None)
    return f"between {after.step} and {before.step}" if before else f"after {after.step}"


def _takes_no_step(plan: Plan, feed: Feed) -> bool:
    """Whether it is a part of another step, so that no `repartition` can stand in its place."""
    if isinstance(feed, Source):
        return False
    return feed.relays or not feed.shareable or plan.graph[feed.parents[0]].cargo is not None


def _set_count(steps: list[Feed]) -> str:
    return f"Set `partitions: {PARTITIONS}` in {' and in '.join(step.step for step in steps)}"


def _asks(feed: Node) -> bool:
    return isinstance(feed, Repartition) and feed.partitions is not None


def _is_a_step(feed: Node) -> bool:
    """Whether the user wrote it. Other steps make repartitions of their own."""
    return isinstance(feed, Repartition) and _verb(feed) == "repartition"


def _is_a_table(plan: Plan, feed: Node) -> bool:
    return isinstance(feed, Source) and is_table_source(plan, feed)


def _verb(node: Node) -> str:
    """Of a label such as `step 3 (repartition spread)`."""
    return node.step.partition("(")[2].rstrip(")").partition(" ")[0]
