"""Keeps an app's lineage in partition 0 of its slots topic, and refuses a topology that breaks it.

The log's order settles races. A thread appends its entry, reads the log again, and starts only if the
entry holds up where it landed. A topology that is already the last one writes nothing.
"""

import logging
from dataclasses import replace

import msgspec
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.lineage import Entry, Keys, Lineage, add_up, decode_record, moved_topics
from headrace._compile.evolution.resizes import Home, Resizes, Step
from headrace._compile.evolution.signing import signatures
from headrace._compile.graph.key_groups import KeyGroup
from headrace._compile.plan.kept_steps import KeptStep
from headrace._compile.plan.placement import Placement
from headrace._compile.plan.plan import Plan
from headrace._errors import IncompatibleChangeError
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery
from headrace._kafka.client.spans import read_spans
from headrace._kafka.tasks.producer import append_record
from headrace._kafka.topics.topics import Topics, describe_topics
from headrace.model.signatures import Signature, in_brief

log = logging.getLogger(__name__)


class LineageLog:
    """Its methods raise IncompatibleChangeError, or give False or None if the brokers must be asked again."""

    def __init__(self, admin: AdminClient, plan: Plan, settings: ClientSettings) -> None:
        self._admin = admin
        self.plan = self._written = plan
        """With the steps that the lineage keeps in it, as of the last `placement`."""
        self._kept: list[KeptStep] = []
        self._settings = settings
        self._topic = plan.slots_topic
        self._signatures = self._written_signatures = signatures(plan)
        self._read_span: tuple[str, int, int] | None = None
        self._entries: list[Entry] = []
        self.resizes = Resizes()
        """As it was last read."""

    @property
    def read_to(self) -> int:
        return self._read_span[2] if self._read_span else 0

    @property
    def is_empty(self) -> bool:
        """As it was last read."""
        return not self._entries

    @property
    def known(self) -> set[tuple[str, str]]:
        """The keys of all its signatures."""
        return {each.key for entry in self._entries for each in entry.all_signatures}

    @property
    def has_version_1(self) -> bool:
        """Whether that release has run the app. If not, it never will: it stops at later entries."""
        return any(entry.keys is None for entry in self._entries)

    def placement(self, otherwise: Placement) -> Placement | None:
        """Asked before any topic is made, so that a refused topology leaves none behind."""
        if (lineage := self._read([])) is None:
            return None
        if (kept := self._kept_steps(lineage)) != self._kept:
            for step in kept:
                log.info("Records go on through the repartition %r, which a later topology added", step.name)
            self._kept, self.plan = kept, self._written.keeping(kept)
            self._signatures = signatures(self.plan)
        placement = lineage.placement(self.plan, otherwise)
        _refuse(lineage, self._entry(self.plan.placed(placement), [None] * len(self._signatures)))
        return placement

    def claim(self, plan: Plan, topics: Topics) -> bool:
        entry = self._entry(plan, self._homes(topics))
        if (lineage := self._judge(entry)) is None or not self._is_current(plan, lineage):
            return False
        if lineage.ends_with(entry):
            return True
        if lineage.left_behind(entry):
            log.warning("This topology has run before. Stores that a later one added are left as they are")
        if not self.append(entry) or (lineage := self._judge(entry)) is None:
            return False
        # An old pod's entry may land just behind ours. Both may run, so ours need not be the last.
        return lineage.holds(entry) and self._is_current(plan, lineage)

    def announce(self, plan: Plan, topics: Topics, moved: str) -> None:
        """Tells the other threads at once of a source that is to move. `claim` makes sure of it."""
        self.append(self._entry(plan.placed(plan.placement.moving([moved])), self._homes(topics)))

    def settle(self, plan: Plan, topics: Topics, group: KeyGroup, partitioner: str) -> str | None:
        """Gives the group's partitioner, which is this one unless another thread was first."""
        placement = self.placement(plan.placement.following(partitioner, group.stores))
        if (
            placement is None
            or placement.moved != plan.placement.moved
            or self.plan.outline is not plan.outline
        ):
            return None
        return placement.partitioner(group.stores) if self.claim(plan.placed(placement), topics) else None

    def has_other_steps(self) -> bool | None:
        """Whether it now keeps other steps in the topology than it did for the last `placement`."""
        return None if (lineage := self._read([])) is None else self._kept_steps(lineage) != self._kept

    def moved(self) -> set[str]:
        """The topics whose sources are repartitioned. Raises KafkaException."""
        return set(moved_topics(self.entries()))

    def _entry(self, plan: Plan, homes: list[Home | None]) -> Entry:
        entry = Entry.of(self._signatures, homes, self._settings.app.spec.discard_stores, Keys.of(plan))
        return entry.with_steps_of(plan)

    def _kept_steps(self, lineage: Lineage) -> list[KeptStep]:
        return lineage.kept_steps(
            self._written, self._written_signatures, self._settings.app.spec.discard_stores
        )

    def _is_current(self, plan: Plan, lineage: Lineage) -> bool:
        """Another thread may have decided more since the plan was made."""
        placement = replace(lineage.placement(plan, plan.placement), counts=plan.placement.counts)
        return plan.placed(placement).placement == plan.placement and self._kept_steps(lineage) == self._kept

    def _homes(self, topics: Topics) -> list[Home | None]:
        return [self._home(signature, topics) for signature in self._signatures]

    def _home(self, signature: Signature, topics: Topics) -> Home | None:
        if signature.kind == "repartition":
            topic = topics.plan.internal_topic(signature.key)
        elif signature.name in self.plan.stores:
            topic = topics.layout.reused.get(signature.name) or topics.plan.changelog_topic(signature.name)
        else:
            return None
        return Home(topic, topics.info[topic].id, topics.info[topic].partitions)

    def _judge(self, entry: Entry) -> Lineage | None:
        if (lineage := self._read(entry.homes)) is not None:
            _refuse(lineage, entry)
        return lineage

    def _read(self, homes: list[Home | None]) -> Lineage | None:
        try:
            entries = self.entries()
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), f"let the app read {self._topic}")
            return None
        named = {home.topic for some in (homes, *(each.homes for each in entries)) for home in some if home}
        existing = describe_topics(self._admin, sorted(named), self._settings)
        ids = {info.id for info in existing.values()}
        if any(home and home.topic_id not in ids for home in homes):
            return None
        return Lineage(entries, ids, self.resizes)

    def entries(self) -> list[Entry]:
        """All of them, the refused ones too. Raises KafkaException."""
        if not (info := describe_topics(self._admin, [self._topic], self._settings).get(self._topic)):
            self._entries, self.resizes, self._read_span = [], Resizes(), None
            return []
        place = (self._topic, 0)
        queries = [ask(self._admin, [place]) for ask in (OffsetQuery.starts, OffsetQuery.ends)]
        start, end = (query.result()[place] for query in queries)
        if (info.id, start, end) != self._read_span:
            records = read_spans(self._settings, {place: (start, end)})
            self._entries, self.resizes = add_up(
                [decode_record(it.value() or b"", self._topic) for it in records]
            )
            self._read_span = (info.id, start, end)
        return self._entries

    def append(self, record: Entry | Step) -> bool:
        return append_record(self._settings, (self._topic, 0), None, msgspec.json.encode(record))


def _refuse(lineage: Lineage, entry: Entry) -> None:
    if refusals := lineage.refusals(entry):
        raise IncompatibleChangeError(in_brief(refusals))
