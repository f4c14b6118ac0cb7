"""Settles where the keys of an app lie, and notices when another thread has moved a source."""

import contextlib
import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.graph.key_groups import KeyGroup
from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.analysis import is_table_source
from headrace._compile.plan.layout import fitted
from headrace._compile.plan.placement import Placement
from headrace._compile.plan.plan import Plan
from headrace._engine.homes import HomeCheck, StrayKey, checked_topics, watermark_caveat
from headrace._engine.old_homes import Sampler, scattered_topics
from headrace._errors import ServiceUnavailable
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery
from headrace._kafka.client.samples import sample
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.old_rows import newly_routed, partitioner_of_rows
from headrace._kafka.topics.patterns import with_matches
from headrace._kafka.topics.placement_notes import noted_placement
from headrace._kafka.topics.topics import Topics, describe_topics
from headrace._serdes.records import RawRecord

_LOOK_EVERY_S = 0.2

log = logging.getLogger(__name__)


class Unsettled(BaseException):
    """The lineage could not say where a record's key belongs, so the thread must plan again."""


class Placer:
    """Lasts as long as its process, and so remembers what it and its threads have found out."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._found = Placement()
        self._sampled: set[str] = set()
        self._told: set[str] = set()
        self._has_judged_old_stores = self._has_read_notes = False

    def note(self, stray: StrayKey) -> None:
        log.warning("%s", stray)
        self._found = self._found.moving([stray.topic])

    def plan(self, admin: AdminClient, lineage: LineageLog, settings: ClientSettings) -> Plan | None:
        """The plan to run now. None if the brokers should be asked again."""
        if (placement := lineage.placement(self._found)) is None:
            return None
        plan = with_matches(lineage.plan, admin, settings).placed(placement)
        if not plan.key_groups:
            return plan
        internal = [*map(plan.changelog_topic, plan.stores)]
        internal += map(plan.repartition_topic, plan.graph.of_type(Repartition))
        info = describe_topics(admin, [*plan.sources, *internal], settings)
        if not plan.sources.keys() <= info.keys():
            return plan
        partitions = {topic: each.partitions for topic, each in info.items()}
        if lineage.is_empty and not self._has_read_notes:
            return self.plan(admin, lineage, settings) if self._read_notes(partitions, settings) else None
        self._has_read_notes = lineage.is_empty
        plan, before = fitted(plan, partitions), plan
        self._tell_of_misfits(plan, before)

        def sample_of(topic: str) -> Iterator[list[RawRecord]]:
            return sample(admin, settings, topic, partitions[topic])

        # Should a serde be away, the tasks wait for it, and check each record then.
        with contextlib.suppress(ServiceUnavailable):
            self._look_at(plan, partitions, sample_of)
        for group in newly_routed(plan, lineage.known):
            chosen = placement.partitioner(group.stores)
            self._follow(group, partitioner_of_rows(plan, group, chosen, partitions, sample_of))
        placement = lineage.placement(
            self._found.moving(plan.placement.moved).measuring(plan.placement.widths)
        )
        return plan.placed(placement) if placement and lineage.plan.outline is plan.outline else None

    def _tell_of_misfits(self, plan: Plan, before: Plan) -> None:
        for topic in sorted(plan.placement.moved - before.placement.moved - self._told):
            self._told.add(topic)
            group = plan.key_group(source := plan.sources[topic])
            if group is not None and (stores := group.stores & plan.placement.counts.keys()):
                message = "%s is repartitioned from now on, to reach the rows of %s%s"
                log.warning(message, topic, min(stores), watermark_caveat(source))

    def _read_notes(self, partitions: Mapping[str, int], settings: ClientSettings) -> bool:
        try:
            noted = noted_placement(self._plan, partitions, settings)
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), "give the app's offsets")
            return False
        self._found = replace(noted.moving(self._found.moved), scattered=self._found.scattered)
        self._has_read_notes = True
        return True

    def _look_at(self, plan: Plan, partitions: Mapping[str, int], sample_of: Sampler) -> None:
        homes = HomeCheck(plan, partitions, self._follow)
        unseen = sorted(set(checked_topics(plan, partitions)) - self._sampled)
        # Tables choose first, since a stream is cheaper to move.
        for topic in sorted(unseen, key=lambda each: not is_table_source(plan, plan.sources[each])):
            try:
                for records in sample_of(topic):
                    homes.check(topic, records)
            except StrayKey as stray:
                self.note(stray)
            self._sampled.add(topic)
        if not self._has_judged_old_stores:
            self._found = replace(self._found, scattered=scattered_topics(plan, partitions, sample_of))
            self._has_judged_old_stores = True

    def _follow(self, group: KeyGroup, partitioner: str) -> str:
        self._found = self._found.following(partitioner, group.stores)
        return self._found.partitioner(group.stores) or partitioner


class MoveWatch:
    """Looks at the end of the lineage in the background, for as long as a source may yet be moved."""

    def __init__(self, admin: AdminClient, lineage: LineageLog, plan: Plan, topics: Topics) -> None:
        self._admin = admin
        self._lineage = lineage
        self._plan = plan
        self._topics = topics
        self._places = [(plan.slots_topic, 0)] if checked_topics(plan, topics.layout.partitions) else []
        self._query = OffsetQuery({})
        self._asked_at = 0.0
        self._heard: set[str] = set()

    def announce(self, stray: StrayKey) -> None:
        if stray.topic not in self._heard:
            self._lineage.announce(self._plan, self._topics, stray.topic)

    def settle(self, group: KeyGroup, partitioner: str) -> str:
        """No record that tells partitioners apart is processed before the lineage has chosen one."""
        if (settled := self._lineage.settle(self._plan, self._topics, group, partitioner)) is None:
            raise Unsettled
        return settled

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
