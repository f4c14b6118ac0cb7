"""What the commands `dead-letters` and `skip` do on Kafka. The app may be running, or not."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.placement import Placement
from headrace._compile.plan.plan import Plan
from headrace._engine.commit import TopicPartition
from headrace._engine.homes import PARTITIONERS
from headrace._errors import HeadraceError, MissingTopicsError
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import KafkaUnreachableError, error_of, raise_if_lasting
from headrace._kafka.client.offsets import answer, wait_out
from headrace._kafka.client.spans import read_spans, whole_spans
from headrace._kafka.client.transactions import initialised
from headrace._kafka.requests.letters import Judge, Letter
from headrace._kafka.requests.records import REPLAYS, SKIPS, ReplayRequest, Skip, read_request
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.patterns import with_matches
from headrace._kafka.topics.topics import TopicInfo, describe_topics
from headrace._serdes.identity.partitioners import OURS
from headrace._serdes.records import RawRecord
from headrace.model.app import StreamApp
from headrace.model.spelling import suggestion

_TIMEOUT_S = 30
_QUEUE_BYTES = 32 << 20
_LETTERS_PER_COMMIT, _BYTES_PER_COMMIT = 2000, 1 << 20


@contextlib.contextmanager
def open_desk(app: StreamApp, plan: Plan) -> Iterator["Desk"]:
    # All commands of an app have one transactional id, so a later one fences an earlier.
    settings = ClientSettings(app, "requests.command", 0, _QUEUE_BYTES)
    with settings.open_admin() as admin:
        try:
            yield Desk(plan, settings, admin)
        except KafkaException as exception:
            error = error_of(exception)
            raise_if_lasting(error, "take the request")
            cause = (
                "another command for this app has started"
                if error.code() == KafkaError._FENCED
                else error.str()
            )
            raise KafkaUnreachableError(
                f"the command was cut short: {cause}. It is safe to run again"
            ) from None


class Desk:
    def __init__(self, plan: Plan, settings: ClientSettings, admin: AdminClient) -> None:
        self._settings = settings
        self._admin = admin
        own = describe_topics(admin, [plan.slots_topic, plan.requests_topic], settings)
        self._lineage = lineage = LineageLog(admin, plan, settings)
        if len(own) < 2 or (placement := lineage.placement(Placement())) is None:
            raise MissingTopicsError(f"{plan.settings.application_id} has not run yet, with this release")
        self.plan = with_matches(lineage.plan, admin, settings).placed(placement)
        self.judge = Judge(self.plan, own[plan.slots_topic].id)

    def letters(self) -> Iterator[tuple[Letter, bool]]:
        """Each of the app's letters, and whether it has been replayed."""
        topic = self.plan.settings.dead_letter_topic
        if topic is None or (info := self._info(topic)) is None:
            return
        replayed: dict[tuple[str, int], set[int]] = defaultdict(set)
        for record in self._read([(self.plan.requests_topic, REPLAYS)]):
            letter_id = read_request(record, ReplayRequest).letter
            replayed[letter_id[:2]].add(letter_id[2])
        for record in self._read([(topic, number) for number in range(info.partitions)]):
            if (letter := Letter.of(record, info.id)) is not None and self.judge.is_ours(letter):
                yield letter, letter.id[2] in replayed[letter.id[:2]]

    def replay(self, is_wanted: Callable[[Letter], bool]) -> None:
        """A letter goes back in, and is marked as replayed, in one transaction."""
        producer, count, size = self._producer(), 0, 0
        for letter, is_replayed in self.letters():
            if is_replayed or not is_wanted(letter):
                continue
            if not count:
                producer.begin_transaction()
            count, size = count + 1, size + self._send(producer, letter)
            if count == _LETTERS_PER_COMMIT or size >= _BYTES_PER_COMMIT:
                self._commit_replays(producer)
                count = size = 0
        if count:
            self._commit_replays(producer)

    def skips(self) -> Iterator[tuple[Skip, RawRecord]]:
        for record in self._read([(self.plan.requests_topic, SKIPS)]):
            yield read_request(record, Skip), record

    def find(self, place: TopicPartition, offset: int) -> RawRecord:
        """A record that the app has yet to pass."""
        inputs = [*self.plan.readers, *self.judge.repartitions]
        if place[0] not in inputs:
            raise HeadraceError(f"the app does not read the topic {place[0]}{suggestion(place[0], inputs)}")
        if (info := self._info(place[0])) is None or place[1] >= info.partitions:
            raise HeadraceError(f"the topic {place[0]} has no partition {place[1]}")
        start, end = whole_spans(self._admin, [place])[place]
        with contextlib.closing(CommittedOffsets(self._settings)) as offsets:
            committed = wait_out(answer(offsets.ask, [place]), _TIMEOUT_S).get(place)
        if committed is not None and offset < committed.offset and not self._was_replayed(place, offset):
            raise HeadraceError(f"the app is already past that record, at offset {committed.offset}")
        for record in read_spans(self._settings, {place: (max(start, offset), min(end, offset + 1))}):
            return record  # type: ignore[no-any-return]
        raise HeadraceError(
            f"topic {place[0]}, partition {place[1]} has no record at offset {offset}; its offsets are from "
            f"{start} up to {end}"
        )

    def skip(self, record: RawRecord, by: str, reason: str) -> None:
        info, producer = self._info(record.topic()), self._producer()
        assert info is not None
        where = {"topic": record.topic(), "partition": record.partition(), "offset": record.offset()}
        skip = Skip(**where, topic_id=info.id, by=by, reason=reason)  # type: ignore[arg-type]
        key, value, headers = record.key(), record.value(), record.headers() or []
        size = sum(len(part or b"") for part in (key, value, *(text for _, text in headers)))
        if size > self.plan.settings.max_record_bytes:
            key, value, headers = None, None, []
        producer.begin_transaction()
        producer.produce(self.plan.requests_topic, value, key, SKIPS, headers=[*headers, skip.header])
        producer.commit_transaction(_TIMEOUT_S)

    def _was_replayed(self, place: TopicPartition, offset: int) -> bool:
        requests = (
            read_request(each, ReplayRequest) for each in self._read([(self.plan.requests_topic, REPLAYS)])
        )
        return any((each.topic, each.partition, each.offset) == (*place, offset) for each in requests)

    def _send(self, producer: Producer, letter: Letter) -> int:
        """Never to a user's topic, which others read too."""
        store, partition = letter.details.get("store"), letter.number("partition")
        request = ReplayRequest(
            topic=letter.topic,
            partition=partition,
            offset=letter.number("offset"),
            timestamp=letter.number("timestamp"),
            letter=letter.id,
            store=store,
            sent=self.judge.topic_of(letter) in self.judge.repartitions,
        )
        key, value, headers = store.encode() if store else letter.key, letter.content, letter.headers or []
        size = len(key or b"") + len(value or b"")
        if request.sent:
            topic, partition = self._place_of(letter)
            producer.produce(topic, value, key, partition, headers=[*headers])
            key, value, headers = None, None, []
        producer.produce(self.plan.requests_topic, value, key, REPLAYS, headers=[*headers, request.header])
        return size

    def _place_of(self, letter: Letter) -> TopicPartition:
        """In a repartition topic, whose keys are the bytes that are hashed."""
        topic, partition, plan = self.judge.topic_of(letter), letter.number("partition"), self.plan
        if topic == letter.topic:
            return topic, partition
        node = self.judge.repartitions[topic]
        count = self._lineage.resizes.homes["repartition", node.name or ""].partitions
        partitioner = PARTITIONERS[plan.partitioner(plan.key_group(node)) or OURS]
        return topic, partition % count if letter.key is None else partitioner(letter.key, count)

    def _commit_replays(self, producer: Producer) -> None:
        """What is written before the app's sources stop is drained before its topics are switched."""
        producer.flush(_TIMEOUT_S)
        self._lineage.entries()
        resizes = self._lineage.resizes
        if resizes.is_switching or resizes.generations != self.plan.placement.generations:
            producer.abort_transaction(_TIMEOUT_S)
            raise HeadraceError("the app is switching to another partition count: run the command again")
        producer.commit_transaction(_TIMEOUT_S)

    def _producer(self) -> Producer:
        make = partial(Producer, self._settings.producer(transactional=True))
        return initialised(make, self.plan.requests_topic)

    def _info(self, topic: str) -> TopicInfo | None:
        return describe_topics(self._admin, [topic], self._settings).get(topic)

    def _read(self, places: list[TopicPartition]) -> Iterator[RawRecord]:
        return read_spans(self._settings, whole_spans(self._admin, places))
