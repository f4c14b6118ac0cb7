"""Looks at what the tasks have committed, and writes a resize's next step. Its calls wait for the brokers."""

import logging
import time
from collections.abc import Mapping

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.resizes import Home, Resizes, Step
from headrace._compile.plan.ordering import ordering_of
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import KafkaRefusedError, error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery
from headrace._kafka.resizing.marks import digest_of, inherited_notes, mark_of
from headrace._kafka.resizing.rules import Crew, Mark, Place, Sight, holding_up, next_stage
from headrace._kafka.resizing.wish import Wish
from headrace._kafka.tasks.ledger.resume import is_beyond_doubt
from headrace._kafka.topics.topics import Topics, check_creatable
from headrace._serdes.records import Position

_TIMEOUT_S = 5

log = logging.getLogger(__name__)


class Steering:
    def __init__(
        self,
        admin: AdminClient,
        topics: Topics,
        settings: ClientSettings,
        committed: CommittedOffsets,
        wish: Wish,
    ) -> None:
        self._admin = admin
        self._topics = topics
        self._plan = plan = topics.plan
        self._settings = settings
        self._committed = committed
        self._wish = wish
        inputs = (topic for part in plan.sub_topologies if part.export is None for topic in part.inputs)
        self._places = [(topic, n) for topic in inputs for n in range(topics.layout.partitions[topic])]
        self._drained = [place for place in self._places if place[0] in wish.drained]
        self._marks: Mapping[Place, Mark] = {}
        self._number = self._setbacks = 0
        self._changed_at = self._stepped_at = 0.0

    def next_step(self, resizes: Resizes, after: Topics | None, crew: Crew) -> Step | None:
        """Raises KafkaException, or KafkaRefusedError if the brokers would not allow the resize."""
        places = self._drained if resizes.is_under_way else self._places
        committed = {} if resizes.stage == "tidied" else self._committed.ask(places).result()
        sight = self._look(resizes, places, committed, digest_of(after))
        match stage := next_stage(resizes, self._wish.shape, crew, sight):
            case "copying":
                changes, generation = self._wish.changes, resizes.generation + 1
                sizes = {self._plan.internal_topic(each.key, generation): each.after for each in changes}
                check_creatable(self._admin, self._topics, sizes, self._settings)
                return resizes.step(stage, shape=self._wish.shape, changes=changes)
            case "following" if resizes.is_switching:
                return resizes.step(stage, why=_why_given_up(resizes, sight))
            case "draining":
                return resizes.step(stage, cut=self._cut())
            case "switched":
                assert after is not None
                return self._switch(resizes, after, committed)
            case "tidied":
                self._delete([self._plan.internal_topic(*each) for each in resizes.leftovers.items()])
        return stage and resizes.step(stage)

    def _look(
        self, resizes: Resizes, places: list[Place], committed: Mapping[Place, Position], digest: str
    ) -> Sight:
        marks = dict.fromkeys(places, Mark())
        for place, position in committed.items():
            if is_beyond_doubt(self._topics, place[0], position):
                marks[place] = mark_of(position, digest)
        internal = [place for place in places if place[0] not in self._plan.sources]
        ends = OffsetQuery.ends(self._admin, internal if resizes.stage == "draining" else []).result()
        now = time.monotonic()
        if resizes.last.number != self._number:
            self._number, self._stepped_at, self._changed_at = resizes.last.number, now, now
            self._setbacks += bool(resizes.last.why)
        if marks != self._marks:
            self._marks, self._changed_at = marks, now
        return Sight(marks, ends, now - self._changed_at, now - self._stepped_at, self._setbacks)

    def _cut(self) -> dict[str, list[int]]:
        """Where records are merged by time, a source that is behind must not be passed by the others."""
        plan, counts = self._plan, self._topics.layout.partitions
        parts = [part for part in plan.sub_topologies if self._wish.drained.issuperset(part.inputs)]
        if not any(len(part.inputs) > 1 or ordering_of(plan).is_waited_for(part) for part in parts):
            return {}
        ends = OffsetQuery.ends(self._admin, [at for at in self._drained if at[0] in plan.sources]).result()
        return {topic: [ends[topic, n] for n in range(counts[topic])] for topic in {at[0] for at in ends}}

    def _switch(self, resizes: Resizes, after: Topics, committed: Mapping[Place, Position]) -> Step:
        homes, notes = [], {}
        for change in resizes.changes:
            old, new = (plan.internal_topic(change.key) for plan in (self._plan, after.plan))
            homes.append(Home(new, after.info[new].id, change.after))
            if change.kind == "repartition":
                notes[new] = inherited_notes([committed[old, n] for n in range(change.before)], change.after)
        return resizes.step("switched", homes=tuple(homes), notes=notes)

    def _delete(self, topics: list[str]) -> None:
        for topic, deletion in self._admin.delete_topics(topics, request_timeout=_TIMEOUT_S).items():
            if not isinstance(failure := deletion.exception(), KafkaException):
                log.info("Deleted %s, which the app no longer uses", topic)
            elif (error := error_of(failure)).code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                try:
                    if error.code() != KafkaError.TOPIC_DELETION_DISABLED:
                        raise_if_lasting(error, f"delete {topic}")
                        raise failure
                except KafkaRefusedError:
                    pass
                log.warning("The app no longer uses %s, so delete it. Kafka said: %s", topic, error.str())


def _why_given_up(resizes: Resizes, sight: Sight) -> str:
    if not (places := holding_up(resizes, sight.marks, sight.ends)):
        return "the new partitions were not ready"
    return "the task that reads topic {}, partition {} did not finish its records".format(*min(places))
