"""Writes down, before any task runs, what only the first thread to start can know.

That is where `startFrom` falls in each input, and what an app that has no ledger yet had before.
"""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Sequence

import msgspec
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.lineage import Entry
from headrace._compile.evolution.signing import signatures
from headrace._compile.plan.analysis import is_table_source
from headrace._engine.commit import TopicPartition
from headrace._engine.metadata import read_metadata
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import OffsetsLostError, error_of, raise_if_lasting
from headrace._kafka.client.groups import answer_within, offsets_of_group
from headrace._kafka.client.offsets import OffsetQuery, starting_offsets, wait_out
from headrace._kafka.tasks.ledger.log import LedgerCopy
from headrace._kafka.tasks.ledger.records import STARTS, FirstOffsets, Home, Start
from headrace._kafka.tasks.producer import append_record
from headrace._kafka.topics.topics import Topics, is_wide_enough
from headrace._serdes.records import Position
from headrace.model.signatures import Signature, misreadings

_TIMEOUT_S = 5


def record_start(
    admin: AdminClient, topics: Topics, settings: ClientSettings, lineage: Callable[[], Sequence[Entry]]
) -> bool:
    """Return False if the brokers should be asked again. Raises OffsetsLostError."""
    ledger = LedgerCopy(admin, topics.plan, topics.slots_id, settings)
    try:
        # A thread writes its start before anything else. So what it did after that is never taken for the
        # work of an app with no ledger, as long as the ledger is read last.
        past = _Past(admin, topics, settings, lineage())
        read_start(ledger)
        try:
            news = past.news(ledger)
        except OffsetsLostError:
            if read_start(ledger).inputs:
                return False
            raise
        if (news.inputs or news.freed) and not append_start(settings, ledger, news):
            return False
    except KafkaException as exception:
        raise_if_lasting(error_of(exception), "give the app's offsets")
        return False
    # Only now, since its old width tells which partitions the app has had.
    return is_wide_enough(admin, topics, topics.plan.slots_topic, topics.layout.slots)


def append_start(settings: ClientSettings, ledger: LedgerCopy, start: Start) -> bool:
    key = f"start/{uuid.uuid4().hex}".encode()
    return append_record(settings, (ledger.topic, STARTS), key, msgspec.json.encode(start))


def read_start(ledger: LedgerCopy) -> Start:
    with contextlib.closing(ledger.catch_up([STARTS])) as reading:
        wait_out(reading, _TIMEOUT_S)
    return ledger.start


class _Past:
    def __init__(
        self, admin: AdminClient, topics: Topics, settings: ClientSettings, lineage: Sequence[Entry]
    ) -> None:
        self._admin = admin
        self._topics = topics
        self._plan = topics.plan
        self._settings = settings
        self._start_from = settings.app.spec.start_from
        self._lineage = lineage
        last = zip(lineage[-1].signatures, lineage[-1].homes, strict=True) if lineage else ()
        self._last_homes = [(signature, home) for signature, home in last if home]

    def news(self, ledger: LedgerCopy) -> Start:
        known = ledger.start
        freed = set(self._freed()) - known.freed
        if not (new := sorted(self._plan.sources.keys() - known.inputs.keys())):
            return Start(known.slots_id, freed=freed)
        inputs = [topic for part in self._plan.sub_topologies for topic in part.inputs]
        with contextlib.closing(CommittedOffsets(self._settings)) as offsets:
            committed = offsets.ask(self._places(new if known.inputs else inputs)).result()
        stores = {}
        if not known.inputs:
            self._check_offsets(committed, freed, has_run=bool(self._lineage) or ledger.outlived_slots)
            stores = {
                self._plan.kept_as(signature.name): Home(home.topic, home.topic_id)
                for signature, home in self._last_homes
                if signature.kind == "store"
            }
        begun = {topic for (topic, _), position in committed.items() if read_metadata(position)}
        # A topic that joins a pattern's others is new, and so are all its records.
        begun |= {
            t
            for source in self._plan.patterns
            if any(map(source.matches, known.inputs))
            for t in source.topics
        }
        streams = [
            t for t in new if t not in begun and not is_table_source(self._plan, self._plan.sources[t])
        ]
        found = wait_out(starting_offsets(self._admin, self._places(streams), self._start_from), _TIMEOUT_S)
        firsts = {
            topic: FirstOffsets(
                self._topics.info[topic].id, {n: at for (t, n), at in found.items() if t == topic}
            )
            for topic in new
        }
        return Start(known.slots_id, firsts, stores, freed)

    def _freed(self) -> Iterator[str]:
        """A topic is no loss if it was deleted after its store was removed, or to let that change."""
        current = {signature.key: signature for signature in signatures(self._plan)}
        last_uses = {
            home.topic_id: (number, signature, home)
            for number, entry in enumerate(self._lineage)
            for signature, home in zip(entry.signatures, entry.homes, strict=True)
            if home and home.topic in self._topics.internal and signature.key in current
        }
        for number, old, home in last_uses.values():
            if (now := self._topics.info[home.topic]).id != home.topic_id and (
                now.partitions != home.partitions
                or any(misreadings({old.key: old}, [current[old.key]]))
                or any(_lacks(entry, old) for entry in self._lineage[number:])
            ):
                yield home.topic_id

    def _check_offsets(
        self, committed: dict[TopicPartition, Position], freed: set[str], has_run: bool
    ) -> None:
        """With no ledger, only the group says how far the app has got."""
        plan, info = self._plan, self._topics.info
        changelogs = [topic for topic in map(plan.changelog_topic, plan.stores) if topic in info]
        if not has_run and not (self._start_from == "earliest" and self._filled(changelogs)):
            return
        begun = {topic for (topic, _), position in committed.items() if read_metadata(position)}
        with_offsets = {topic for topic, _ in committed}
        # An input with no offset at all may be new to the topology, unless something came from it.
        orphans: set[str] = set()
        for part in plan.sub_topologies:
            own = [topic for topic in map(plan.changelog_topic, part.stores) if topic in info]
            if with_offsets.isdisjoint(part.inputs) and self._filled(own):
                orphans |= part.inputs.keys() & plan.sources.keys()
        if with_offsets.isdisjoint(plan.sources) and (
            self._start_from != "earliest" or self._filled([*self._written(), *changelogs])
        ):
            orphans |= plan.sources.keys()
        if orphans and self._read_other_topics():
            orphans.clear()
        ids = {home.topic: home.topic_id for of, home in self._last_homes if of.kind == "repartition"}
        repartitions = {topic for topic, was in ids.items() if topic in info and was not in freed}

        had = info[plan.slots_topic].partitions
        suspects = [at for at in self._places(sorted(begun | orphans | repartitions)) if at not in committed]
        ends = OffsetQuery.ends(self._admin, suspects).result()
        for topic, partition in suspects:
            is_replaced = ids.get(topic, info[topic].id) != info[topic].id
            if partition < had and (ends[topic, partition] or is_replaced):
                raise OffsetsLostError(
                    f"the app has run before, but the group {plan.settings.application_id} has no offset for "
                    f"topic {topic}, partition {partition}, so records could be processed twice or missed. "
                    "Brokers drop offsets after offsets.retention.minutes, and with their topic. Run "
                    "`headrace reset --keep-state --to ...` to say where to go on, or `headrace reset` to "
                    "start afresh"
                )

    def _written(self) -> list[str]:
        repartitions = (topic for part in self._plan.sub_topologies for topic in part.inputs)
        return [*self._plan.output_topics, *(t for t in repartitions if t not in self._plan.sources)]

    def _read_other_topics(self) -> bool:
        """Whether the group still has offsets in a user's topic that the topology has stopped reading."""
        group = self._plan.settings.application_id
        offsets = answer_within(_TIMEOUT_S, offsets_of_group(self._admin, group))
        ours = {
            home.topic
            for entry in self._lineage
            for home in entry.homes
            if home and home.topic.startswith(group)
        }
        topics = {each.topic for each in offsets.topic_partitions or ()}
        return bool(topics - ours - self._topics.info.keys())

    def _filled(self, topics: Sequence[str]) -> bool:
        return any(OffsetQuery.ends(self._admin, self._places(topics), stable=True).result().values())

    def _places(self, topics: Sequence[str]) -> list[TopicPartition]:
        return [(topic, n) for topic in topics for n in range(self._topics.info[topic].partitions)]


def _lacks(entry: Entry, signature: Signature) -> bool:
    return all(each.key != signature.key for each in entry.signatures)
