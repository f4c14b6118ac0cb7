"""Takes a stopped app back to a fresh start: no state, and offsets where the user wants them.

Stores' files need no visit. They name the topics that they were filled from, the slots topic among them,
by id, and a topic that is made again has a new one.
"""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.signing import added_signatures, signatures
from headrace._compile.plan.analysis import is_table_source
from headrace._compile.plan.plan import Plan
from headrace._engine.commit import TopicPartition
from headrace._errors import HeadraceError, MissingTopicsError
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import KafkaUnreachableError, error_of, raise_if_lasting
from headrace._kafka.client.groups import answer_within, delete_group, describe_group
from headrace._kafka.client.offsets import OffsetQuery, answer, commit_offsets, starting_offsets, wait_out
from headrace._kafka.tasks.ledger.log import LedgerCopy
from headrace._kafka.tasks.ledger.resume import last_position
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.patterns import with_matches
from headrace._kafka.topics.topics import TopicInfo, describe_topics
from headrace._serdes.records import Position
from headrace.model.app import StreamApp

_TIMEOUT_S = 30
_QUEUE_BYTES = 16 << 20


class AppRunningError(HeadraceError):
    """The app's consumer group has members."""


@dataclass(frozen=True)
class Move:
    place: TopicPartition
    committed: int | None
    target: int
    end: int
    is_default: bool
    """Whether the app starts there by itself. An offset would only fall behind the topic's retention."""


@dataclass(frozen=True)
class ResetPlan:
    topics: list[str]
    """The internal topics that exist."""
    moves: list[Move]
    keeps_state: bool = False


@contextlib.contextmanager
def open_reset(app: StreamApp, plan: Plan) -> Iterator["Reset"]:
    settings = ClientSettings(app, "reset", 0, _QUEUE_BYTES)
    with settings.open_admin() as admin:
        yield Reset(plan, settings, admin)


class Reset:
    def __init__(self, plan: Plan, settings: ClientSettings, admin: AdminClient) -> None:
        self._plan = plan
        self._group = settings.app.application_id
        self._settings = settings
        self._admin = admin

    def plan(self, start: str | None) -> ResetPlan:
        """Changes nothing. With no `start`, the app is left with no offsets."""
        with _asking("show the app's topics and offsets"):
            topics = self._internal_topics()
            self._check_stopped()
            return ResetPlan(topics, [] if start is None else self._moves(start))

    def plan_keeping_state(self, start: str) -> ResetPlan:
        """Changes nothing. It moves only the partitions in which the app cannot go on by itself."""
        with _asking("show the app's topics and offsets"):
            keys, generations = self._stored()
            current = [self._plan.internal_topic(k, generations.get(k, 0)) for k in keys if k[0] != "store"]
            repartitions = [*describe_topics(self._admin, sorted(current), self._settings)]
            self._check_stopped()
            return ResetPlan([], self._moves(start, repartitions, only_if_stuck=True), keeps_state=True)

    def apply(self, reset: ResetPlan) -> None:
        """If it is cut short, running it again finishes it."""
        # The group goes first, since brokers refuse that while it has members.
        if not reset.keeps_state:
            self._delete_group()
            self._delete_topics(reset.topics)
        if offsets := [
            KafkaPartition(*move.place, move.target) for move in reset.moves if not move.is_default
        ]:
            with (
                _asking("set the app's offsets"),
                contextlib.closing(Consumer(self._settings.reader())) as client,
            ):
                commit_offsets(client, offsets)

    def _internal_topics(self) -> list[str]:
        """By exact name, since another app's id may begin with this one's."""
        plan = self._plan
        names = {plan.internal_topic(key, 0) for key in self._stored()[0]}
        # Those of resizes are looked for, since the lineage that numbers them may be what was lost.
        listed = (topic.rpartition("-") for topic in self._admin.list_topics(timeout=_TIMEOUT_S).topics)
        names |= {f"{stem}-{number}" for stem, _, number in listed if stem in names and number.isdecimal()}
        names -= {*plan.readers, *plan.output_topics}
        # The slots topic goes last: only it knows the stores of earlier topologies.
        in_order = [
            *sorted(names),
            plan.control_topic,
            plan.requests_topic,
            plan.positions_topic,
            plan.slots_topic,
        ]
        return list(describe_topics(self._admin, in_order, self._settings))

    def _stored(self) -> tuple[set[tuple[str, str]], Mapping[tuple[str, str], int]]:
        """The keys of the signatures of this and all earlier topologies, and their generations."""
        lineage = LineageLog(self._admin, self._plan, self._settings)
        lineage.entries()
        own = {each.key for each in (*signatures(self._plan), *added_signatures(self._plan))}
        return own | lineage.known, lineage.resizes.generations

    def _check_stopped(self) -> None:
        if members := answer_within(_TIMEOUT_S, describe_group(self._admin, self._group)).members:
            names = sorted(member.group_instance_id or member.client_id for member in members)
            raise self._running(f" as {', '.join(names[:5])}")

    def _running(self, who: str) -> AppRunningError:
        return AppRunningError(
            f"{self._group} is running{who}: set spec.suspend, or stop its instances. One that was killed "
            f"counts as running for up to {self._settings.app.spec.failover_timeout} more"
        )

    def _moves(self, start: str, repartitions: Sequence[str] = (), only_if_stuck: bool = False) -> list[Move]:
        plan, admin = with_matches(self._plan, self._admin, self._settings), self._admin
        info = describe_topics(admin, [*sorted(plan.sources), *repartitions], self._settings)
        if missing := sorted(plan.sources.keys() - info.keys()):
            raise MissingTopicsError(f"the input topic {', '.join(missing)} does not exist")
        places = [(topic, n) for topic, each in info.items() for n in range(each.partitions)]
        tables = {topic for topic, source in plan.sources.items() if is_table_source(plan, source)}
        streams = [place for place in places if place[0] not in tables]
        with contextlib.closing(CommittedOffsets(self._settings)) as offsets:
            committed = wait_out(answer(offsets.ask, places), _TIMEOUT_S)
        starts, ends = (
            wait_out(answer(ask, admin, places), _TIMEOUT_S) for ask in (OffsetQuery.starts, OffsetQuery.ends)
        )
        targets = starts | wait_out(starting_offsets(admin, streams, start), _TIMEOUT_S)
        if only_if_stuck:
            places = list(self._stuck(info, committed, starts))
        from_earliest = start == self._settings.app.spec.start_from == "earliest"
        return [
            Move(
                place,
                committed[place].offset if place in committed else None,
                targets[place],
                ends[place],
                not only_if_stuck and (from_earliest or place not in streams),
            )
            for place in places
        ]

    def _stuck(
        self,
        info: dict[str, TopicInfo],
        committed: dict[TopicPartition, Position],
        firsts: dict[TopicPartition, int],
    ) -> Iterator[TopicPartition]:
        own = describe_topics(
            self._admin, [self._plan.slots_topic, self._plan.positions_topic], self._settings
        )
        slots = own.get(self._plan.slots_topic)
        ledger = LedgerCopy(self._admin, self._plan, slots.id if slots else "", self._settings)
        if ledger.topic in own:
            wait_out(ledger.catch_up(), _TIMEOUT_S)
        for place, first in firsts.items():
            position, is_replaced = last_position(
                ledger, place, info[place[0]].id, committed.get(place), first
            )
            if is_replaced or position.offset < first or not (place in committed or ledger.start.inputs):
                yield place

    def _delete_group(self) -> None:
        with _asking(f"delete the group {self._group}", KafkaError.GROUP_ID_NOT_FOUND):
            try:
                answer_within(_TIMEOUT_S, delete_group(self._admin, self._group))
            except KafkaException as exception:
                if error_of(exception).code() == KafkaError.NON_EMPTY_GROUP:
                    raise self._running("") from None
                raise

    def _delete_topics(self, topics: list[str]) -> None:
        doomed = set(describe_topics(self._admin, topics, self._settings).values())
        for topic in topics:
            with _asking(f"delete the topic {topic}", KafkaError.UNKNOWN_TOPIC_OR_PART):
                self._admin.delete_topics([topic], request_timeout=_TIMEOUT_S)[topic].result()
        deadline = time.monotonic() + _TIMEOUT_S
        while doomed.intersection(describe_topics(self._admin, topics, self._settings).values()):
            if time.monotonic() > deadline:
                raise KafkaUnreachableError(
                    "the brokers still list the deleted topics: run the command again"
                )
            time.sleep(0.1)


@contextlib.contextmanager
def _asking(doing: str, already_done: int | None = None) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        if (error := error_of(exception)).code() != already_done:
            raise_if_lasting(error, doing)
            raise KafkaUnreachableError(
                f"Kafka did not {doing}: {error.str()}. Run the command again before the app starts"
            ) from None
