"""Judges the joined sources of stores from before keys had one identity, which cannot be repartitioned."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from headrace._compile.graph.key_groups import is_join, keyed_feeds
from headrace._compile.graph.nodes import Source
from headrace._compile.plan.layout import why_it_stays
from headrace._compile.plan.plan import Plan
from headrace._engine.homes import TopicHomes
from headrace._errors import TopicMismatchError
from headrace._serdes.identity.partitioners import OURS
from headrace._serdes.records import RawRecord

Sampler = Callable[[str], Iterable[Sequence[RawRecord]]]
"""Gives some records of a topic."""

# Another partitioner puts about half of all keys elsewhere, or more, and is unlikely to agree on so many.
_ENOUGH_KEYS, _SHARE_OF_STRAYS = 16, 0.25


def scattered_topics(
    plan: Plan, partitions: Mapping[str, int], sample: Sampler
) -> frozenset[tuple[str, int]]:
    """Those that are not partitioned our way. Raises TopicMismatchError if one is joined with one that is."""
    strays: dict[str, list[bool]] = {}
    for node, feeds in keyed_feeds(plan.graph):
        group = plan.key_group(feeds[0])
        sources = {
            t: feed for feed in feeds if isinstance(feed, Source) for t in feed.topics if partitions[t] > 1
        }
        has_others = len(sources) > 1 or node.round_trip == "joins"
        if not (is_join(node) and has_others and group and plan.has_old_keys(group)):
            continue
        for topic in sources.keys() - strays.keys():
            homes = TopicHomes(plan, sources[topic], partitions[topic])
            places = {(key, r.partition()) for records in sample(topic) for r in records if (key := r.key())}
            ours = plan.partitioner(group) or OURS
            strays[topic] = [homes.home(key, ours) not in (partition, None) for key, partition in places]
        known = {topic: strays[topic] for topic in sources if len(strays[topic]) >= _ENOUGH_KEYS}
        at_home = [topic for topic, found in known.items() if not any(found)]
        others = [topic for topic, found in known.items() if sum(found) >= _SHARE_OF_STRAYS * len(found)]
        if at_home and others:
            raise TopicMismatchError(
                f"{node.step}: {others[0]} and {at_home[0]} were written with different partitioners, so "
                f"their keys do not meet. {why_it_stays(group.stores & plan.placement.old_stores)}"
            )
    return frozenset((topic, partitions[topic]) for topic, found in strays.items() if any(found))
