"""Settles which sources of an app are repartitioned, and notices when another thread has moved one."""

import contextlib
import logging
import time
from collections.abc import Mapping
from dataclasses import replace

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._errors import SerdeUnavailable
from headrace._log.homes import HomeCheck, StrayKey
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.lineage_log import LineageLog
from headrace._log.kafka.offsets import OffsetQuery
from headrace._log.kafka.samples import sample
from headrace._log.kafka.topics import Topics, describe_topics
from headrace._log.old_homes import Sampler, scattered_topics
from headrace._topology.layout import fitted
from headrace._topology.nodes import Repartition
from headrace._topology.plan import Plan

_LOOK_EVERY_S = 0.2

log = logging.getLogger(__name__)


class Placer:
    """Lasts as long as its process, and so remembers the strays that its threads have met."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._strays: set[str] = set()
        self._sampled: set[str] = set()
        self._scattered: frozenset[tuple[str, int]] | None = None

    def note(self, stray: StrayKey) -> None:
        log.warning("%s", stray)
        self._strays.add(stray.topic)

    def plan(self, admin: AdminClient, lineage: LineageLog, settings: ClientSettings) -> Plan | None:
        """The plan to run now. None if the brokers should be asked again."""
        if (placement := lineage.placement()) is None:
            return None
        plan = self._plan.placed(placement.moving(self._strays))
        if not plan.key_groups:
            return plan
        internal = [*map(plan.changelog_topic, plan.stores)]
        internal += map(plan.repartition_topic, plan.graph.of_type(Repartition))
        info = describe_topics(admin, [*plan.sources, *internal], settings)
        if not plan.sources.keys() <= info.keys():
            return plan
        partitions = {topic: each.partitions for topic, each in info.items()}
        plan = fitted(plan, partitions)
        # Should a serde be away, the tasks wait for it, and check each record then.
        with contextlib.suppress(SerdeUnavailable):
            self._look_at(plan, partitions, lambda topic: sample(admin, settings, topic, partitions[topic]))
        return plan.placed(
            replace(plan.placement.moving(self._strays), scattered=self._scattered or frozenset())
        )

    def _look_at(self, plan: Plan, partitions: Mapping[str, int], sample_of: Sampler) -> None:
        homes = HomeCheck(plan, partitions)
        for topic in sorted(set(homes.topics) - self._sampled):
            try:
                for records in sample_of(topic):
                    homes.check(topic, records)
            except StrayKey as stray:
                self.note(stray)
            self._sampled.add(topic)
        if self._scattered is None:
            self._scattered = scattered_topics(plan, partitions, sample_of)


class MoveWatch:
    """Looks at the end of the lineage in the background, for as long as a source may yet be moved."""

    def __init__(self, admin: AdminClient, lineage: LineageLog, plan: Plan, topics: Topics) -> None:
        self._admin = admin
        self._lineage = lineage
        self._plan = plan
        self._topics = topics
        self._places = [(plan.slots_topic, 0)] if HomeCheck(plan, topics.layout.partitions).topics else []
        self._query = OffsetQuery({})
        self._asked_at = 0.0
        self._heard: set[str] = set()

    def announce(self, stray: StrayKey) -> None:
        if stray.topic not in self._heard:
            self._lineage.announce(self._plan, self._topics, stray.topic)

    def check(self) -> None:
        """Raises StrayKey once the lineage says that a source is repartitioned, and the plan does not."""
        if not self._places or time.monotonic() < self._asked_at + _LOOK_EVERY_S or not self._query.done():
            return
        answered, self._query = self._query, OffsetQuery.ends(self._admin, self._places)
        self._asked_at = time.monotonic()
        with contextlib.suppress(KafkaException):
            if any(end != self._lineage.read_to for end in answered.result().values()):
                self._heard = self._lineage.moved()
        if news := self._heard - self._plan.placement.moved:
            raise StrayKey(min(news), f"a thread found a key of topic {min(news)} in another partition")
