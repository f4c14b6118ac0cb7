"""Checks that the records of a source which feeds keyed state are in the partitions of their keys."""

from collections.abc import Callable, Mapping, Sequence
from itertools import repeat

from confluent_kafka import murmur2

from headrace._compile.graph.key_groups import KeyGroup, keyed_feeds, needs_equal_keys_together
from headrace._compile.graph.nodes import Repartition, Source
from headrace._compile.plan.layout import why_it_stays
from headrace._compile.plan.plan import Plan
from headrace._errors import TopicMismatchError
from headrace._serdes.identity.partitioners import CRC32, OURS, crc32_partition
from headrace._serdes.records import RawRecord
from headrace._verbs.kit.routing import home_of_keys

_KEYS_REMEMBERED = 10_000

PARTITIONERS: dict[str, Callable[[bytes, int], int]] = {OURS: murmur2, CRC32: crc32_partition}

Settle = Callable[[KeyGroup, str], str]
"""Takes the partitioner that a group's records call for. Gives the one that holds, which may be earlier."""


class StrayKey(BaseException):
    """The source of this topic has to be repartitioned. It is no fault, so onError must not see it."""

    def __init__(self, topic: str, where: str, effect: str = "") -> None:
        cause = "it has gained partitions, or another partitioner or spelling of keys wrote it"
        super().__init__(f"{where}: {cause}, so it is repartitioned{effect}")
        self.topic = topic


class HomeCheck:
    """The first records that fit only one partitioner choose it for their stores."""

    def __init__(self, plan: Plan, partitions: Mapping[str, int], settle: Settle) -> None:
        self._settle = settle
        self._topics = {
            topic: TopicHomes(plan, plan.sources[topic], partitions[topic])
            for topic in checked_topics(plan, partitions)
        }
        self._partitioners = {
            homes.group.stores: plan.partitioner(homes.group) for homes in self._topics.values()
        }

    def check(self, topic: str, records: Sequence[RawRecord]) -> None:
        """Takes one partition's records. Raises StrayKey, or TopicMismatchError if the source cannot move."""
        if not records or (homes := self._topics.get(topic)) is None:
            return
        if (partitioner := self._partitioners[homes.group.stores]) is None:
            fitting = [name for name in PARTITIONERS if homes.first_stray(records, name) is None]
            if len(fitting) == len(PARTITIONERS):
                return
            if fitting:
                partitioner = self._partitioners[homes.group.stores] = self._settle(homes.group, fitting[0])
        homes.check(records, partitioner or OURS)


class TopicHomes:
    def __init__(self, plan: Plan, source: Source, partitions: int) -> None:
        group = plan.key_group(source)
        assert group is not None
        self.group = group
        self._source = source
        self._partitions = partitions
        self._old_stores = sorted(group.stores & plan.placement.old_stores)
        self._decode = plan.serdes.key(source).decode
        self._home_bytes = home_of_keys(plan, group)
        is_built_in = source.key_serde in ("string", "bytes", "int", "long")
        self._hashes_as_written = is_built_in and all(s.key_serde == source.key_serde for s in group.sources)
        self._holds_text = source.key_serde in ("string", "bytes")
        self._hashed: dict[bytes, bytes] = {}

    def check(self, records: Sequence[RawRecord], partitioner: str) -> None:
        if (record := self.first_stray(records, partitioner)) is not None:
            raise self._stray(record, self.home(record.key() or b"", partitioner))

    def first_stray(self, records: Sequence[RawRecord], partitioner: str) -> RawRecord | None:
        keys = {key for record in records if (key := record.key()) is not None}
        joined = b"".join(keys) if self._holds_text else b""
        at_home = {records[0].partition(), None}
        as_written = self._hashes_as_written and b"{" not in joined and b"[" not in joined
        if as_written and at_home.issuperset(map(PARTITIONERS[partitioner], keys, repeat(self._partitions))):
            return None
        for record in records:
            if (key := record.key()) is not None and self.home(key, partitioner) not in at_home:
                return record
        return None

    def home(self, key: bytes, partitioner: str) -> int | None:
        """None for a key that cannot be read, whose record reaches no store."""
        if key not in self._hashed:
            if len(self._hashed) == _KEYS_REMEMBERED:
                self._hashed.clear()
            try:
                self._hashed[key] = self._home_bytes(self._decode(key))
            except Exception:
                return None
        return PARTITIONERS[partitioner](self._hashed[key], self._partitions)

    def _stray(self, record: RawRecord, home: int | None) -> BaseException:
        where = (
            f"offset {record.offset()} of topic {record.topic()} is in partition {record.partition()}, "
            f"and its key belongs in {home}"
        )
        if not self._old_stores:
            return StrayKey(min(self._source.topics), where, watermark_caveat(self._source))
        return TopicMismatchError(
            f"{self._source.step}: {where}, so it would miss the repartitioned records that it is to meet. "
            f"{why_it_stays(self._old_stores)}"
        )


def watermark_caveat(source: Source) -> str:
    """To add to the news that it is repartitioned."""
    if source.watermark is None or source.watermark.idle_after is not None:
        return ""
    return ". Its watermark then waits for every partition: if one may be silent, set idleAfter"


def checked_topics(plan: Plan, partitions: Mapping[str, int]) -> list[str]:
    return [t for t, source in plan.sources.items() if partitions[t] > 1 and _must_be_at_home(plan, source)]


def _must_be_at_home(plan: Plan, source: Source) -> bool:
    if not needs_equal_keys_together(plan.graph, source) or (group := plan.key_group(source)) is None:
        return False
    if not plan.has_old_keys(group):
        return True
    # Old rows lie where their producer put them, which is wrong only if they must meet what we have routed.
    return any(
        isinstance(feed, Repartition) and plan.graph[feed.parents[0]].round_trip != "answers"
        for _, feeds in keyed_feeds(plan.graph)
        if any(each.id == source.id for each in feeds)
        for feed in feeds
    )
