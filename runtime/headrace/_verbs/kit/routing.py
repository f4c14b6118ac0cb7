"""Which partition a key belongs in, and so where a record of a repartition topic goes."""

from collections.abc import Callable
from typing import Any

from headrace._compile.graph.key_groups import KeyGroup, has_no_lasting_bytes, placing_serde
from headrace._compile.graph.nodes import GlobalSource, Reader, Repartition, Sink
from headrace._compile.plan.plan import Plan
from headrace._serdes.cdc.connect import unwrapped_key
from headrace._serdes.identity.encoders import Encode, home_encoder, key_encoder
from headrace._serdes.identity.equality import key_bytes, same_key
from headrace._serdes.identity.partitioners import CRC32, crc32_partition
from headrace._serdes.records import Headers
from headrace._serdes.serdes import KEY_SERDES, Coder
from headrace._verbs.kit.context import Context, Forward

Router = Callable[[Any, Any], tuple[Any, bytes, int | None]]
"""Takes a key that is not null, and a value. Gives the key that the steps below see, the Kafka key, and
a partition if the Kafka key is not to choose it."""


def router_for(node: Repartition, context: Context) -> Router:
    plan = context.plan
    route = _router_by_key(node, plan)
    if plan.partitioner(plan.key_group(node)) != CRC32:
        return route
    count = context.partition_counts[plan.repartition_topic(node)]

    def route_as_the_rows_lie(key: Any, value: Any) -> tuple[Any, bytes, int | None]:
        key, home, partition = route(key, value)
        return key, home, crc32_partition(home, count) if partition is None else partition

    return route_as_the_rows_lie


def _router_by_key(node: Repartition, plan: Plan) -> Router:
    group = plan.key_group(node)
    home = home_of_keys(plan, group)
    # A moved source's keys are as they were read, and a copy's or an answer's as its table has them.
    is_answer = plan.graph[node.parents[0]].round_trip == "answers"
    keeps_keys = node.automatic or node.windowed or is_answer or not (group and group.sources)
    as_read = None if keeps_keys or group is None else _as_read_by(group, plan)
    if _goes_where_it_was_asked(node, plan):

        def route_answer(key: Any, answer: Any) -> tuple[Any, bytes, int | None]:
            # It is the left row's own key, and the request said where that row is.
            return key, home(key), answer[2]

        return route_answer
    if node.windowed:
        return lambda key, _: (key, home(key.key), None)
    if as_read is None:
        return route_by_text if home is key_bytes else lambda key, _: (key, home(key), None)
    if group and plan.has_old_keys(group):
        return lambda key, _: (as_read(key), home(key), None)
    return lambda key, _: (seen := as_read(key), home(seen), None)


def route_by_text(key: Any, _value: Any) -> tuple[Any, bytes, int | None]:
    """The commonest router, which a writer may do without calling it."""
    return key, key_bytes(key), None


def _goes_where_it_was_asked(node: Repartition, plan: Plan) -> bool:
    """Once the left rows have moved, each is at its hash, and no longer where its request said."""
    return plan.graph[node.parents[0]].round_trip == "answers" and not plan.generation(node)


def with_old_answers(node: Repartition, plan: Plan, write: Forward) -> Forward:
    """An old subscription does not say where its left row is. If its key cannot tell, all partitions hear."""
    group = plan.key_group(node) if _goes_where_it_was_asked(node, plan) else None
    topics = {topic for source in (group.sources if group else ()) for topic in source.topics}
    partitions = max((count for topic, count in plan.placement.scattered if topic in topics), default=0)

    def answer(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        for partition in range(partitions) if value[2] is None else value[2:]:
            write(key, [*value[:2], partition], timestamp, headers)

    return answer if partitions else write


def home_of_keys(plan: Plan, group: KeyGroup | None) -> Encode:
    """Gives the bytes whose hash is a key's partition among the group's inputs."""
    # A repartition topic has no subject in a schema registry.
    default = KEY_SERDES.get(plan.settings.key_serde, KEY_SERDES["string"])
    if group is not None and plan.has_old_keys(group):
        return _old_home(plan.serdes.key(group.sources[0]) if group.sources else default)
    if group is None or (leader := group.leader) is None:
        return home_encoder(default)
    return home_encoder(
        KEY_SERDES[placing_serde(leader)] if has_no_lasting_bytes(leader) else plan.serdes.key(leader)
    )


def as_read_from(reader: Reader, plan: Plan) -> Callable[[Any], Any]:
    """Gives a key as it would be had it been read from this topic: 42 becomes the text "42"."""
    if isinstance(reader, GlobalSource) and reader.rekeys:
        return lambda key: key
    if reader.envelope is not None:
        return unwrapped_key
    serde = plan.serdes.key(reader)
    encode, decode, reads_text = key_encoder(serde), serde.decode, serde is KEY_SERDES["string"]
    is_built_in = isinstance(reader.key_serde, str)

    def as_read(key: Any) -> Any:
        if reads_text and type(key) is str:
            return key
        try:
            read = str(key) if reads_text and type(key) is int else decode(encode(key))
        except Exception:
            # No record of the topic has it, unless in another spelling.
            return key
        # JSON makes other keys of bytes and of Decimals. A user's own serde may mean to.
        return read if type(key) is int or not is_built_in or same_key(key, read) else key

    return as_read


def sink_key_encoder(node: Sink, plan: Plan) -> Encode:
    serde = plan.serdes.key(node)
    above = plan.graph.ancestors(plan.graph[node.id]) if node.id >= 0 else []
    if serde is KEY_SERDES["string"] and any(
        plan.placement.old_stores.intersection(n.store_names) for n in above
    ):
        # The topic has this store's earlier results under such keys as 7.0, which later ones must replace.
        return serde.encode
    return key_encoder(serde)


def _as_read_by(group: KeyGroup, plan: Plan) -> Callable[[Any], Any]:
    if plan.has_old_keys(group) and not group.sources[0].envelope:
        serde = plan.serdes.key(group.sources[0])
        return lambda key: serde.decode(serde.encode(key))
    return as_read_from(next((each for each in group.sources if each.envelope), group.sources[0]), plan)


def _old_home(serde: Coder) -> Encode:
    """The rule by which the rows of stores were placed before keys had one identity."""
    encode, accepts, as_text = serde.encode, serde.accepts, KEY_SERDES["string"].encode
    if accepts is None:
        return encode
    return lambda key: (encode if isinstance(key, accepts) else as_text)(key)
