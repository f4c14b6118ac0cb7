"""Checks that the records of a source which feeds keyed state are in the partitions that we would choose."""

from collections.abc import Mapping, Sequence
from itertools import repeat

from confluent_kafka import murmur2

from headrace._data.records import RawRecord
from headrace._errors import TopicMismatchError
from headrace._processors.routing import home_of_keys
from headrace._topology.key_groups import keyed_feeds, needs_equal_keys_together
from headrace._topology.layout import why_it_stays
from headrace._topology.nodes import Repartition, Source, Subscriptions
from headrace._topology.plan import Plan

_KEYS_REMEMBERED = 10_000


class StrayKey(BaseException):
    """The source of this topic has to be repartitioned. It is no fault, so onError must not see it."""

    def __init__(self, topic: str, where: str, effect: str = "") -> None:
        cause = "another partitioner or spelling of keys wrote it"
        super().__init__(f"{where}: {cause}, so it is repartitioned{effect}")
        self.topic = topic


class HomeCheck:
    def __init__(self, plan: Plan, partitions: Mapping[str, int]) -> None:
        self._topics = {
            topic: TopicHomes(plan, source, partitions[topic])
            for topic, source in plan.sources.items()
            if partitions[topic] > 1 and _must_be_at_home(plan, source)
        }

    @property
    def topics(self) -> list[str]:
        return list(self._topics)

    def check(self, topic: str, records: Sequence[RawRecord]) -> None:
        """Takes one partition's records. Raises StrayKey, or TopicMismatchError if the source cannot move."""
        if records and (checked := self._topics.get(topic)):
            checked.check(records)


class TopicHomes:
    def __init__(self, plan: Plan, source: Source, partitions: int) -> None:
        group = plan.key_group(source)
        assert group is not None
        self._source = source
        self._partitions = partitions
        self._old_stores = sorted(group.stores & plan.placement.old_stores)
        self._decode = plan.serdes.key(source).decode
        self._home_bytes = home_of_keys(plan, group)
        is_built_in = source.key_serde in ("string", "bytes", "int", "long")
        self._hashes_as_written = is_built_in and all(s.key_serde == source.key_serde for s in group.sources)
        self._holds_text = source.key_serde in ("string", "bytes")
        self._homes: dict[bytes, int | None] = {}

    def check(self, records: Sequence[RawRecord]) -> None:
        keys = {key for record in records if (key := record.key()) is not None}
        joined = b"".join(keys) if self._holds_text else b""
        at_home = {records[0].partition(), None}
        as_written = self._hashes_as_written and b"{" not in joined and b"[" not in joined
        if as_written and at_home.issuperset(map(murmur2, keys, repeat(self._partitions))):
            return
        for record in records:
            if (key := record.key()) is not None and (home := self.home(key)) not in at_home:
                raise self._stray(record, home)

    def home(self, key: bytes) -> int | None:
        """None for a key that cannot be read, whose record reaches no store."""
        if key not in self._homes:
            if len(self._homes) == _KEYS_REMEMBERED:
                self._homes.clear()
            try:
                self._homes[key] = murmur2(self._home_bytes(self._decode(key)), self._partitions)
            except Exception:
                return None
        return self._homes[key]

    def _stray(self, record: RawRecord, home: int | None) -> BaseException:
        where = (
            f"offset {record.offset()} of topic {record.topic()} is in partition {record.partition()}, "
            f"and its key belongs in {home}"
        )
        if not self._old_stores:
            waits = (watermark := self._source.watermark) is not None and watermark.idle_after is None
            effect = ". Its watermark then waits for every partition: if one may be silent, set idleAfter"
            return StrayKey(min(self._source.topics), where, effect if waits else "")
        return TopicMismatchError(
            f"{self._source.step}: {where}, so it would miss the repartitioned records that it is to meet. "
            f"{why_it_stays(self._old_stores)}"
        )


def _must_be_at_home(plan: Plan, source: Source) -> bool:
    if not needs_equal_keys_together(plan.graph, source) or (group := plan.key_group(source)) is None:
        return False
    if not plan.has_old_keys(group):
        return True
    # Old rows lie where their producer put them, which is wrong only if they must meet what we have routed.
    return any(
        isinstance(feed, Repartition) and not isinstance(plan.graph[feed.parents[0]], Subscriptions)
        for _, feeds in keyed_feeds(plan.graph)
        if any(each.id == source.id for each in feeds)
        for feed in feeds
    )
