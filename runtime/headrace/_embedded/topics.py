"""The embedded log's records, offsets and commits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from confluent_kafka import murmur2

from headrace._engine.commit import TopicPartition
from headrace._serdes.records import Headers, Outgoing, Position
from headrace._state.disk import Row

_CREATE_TIME = 1


class LogRecord:
    __slots__ = ("_headers", "_key", "_offset", "_timestamp", "_value", "place")

    def __init__(
        self,
        place: TopicPartition,
        offset: int,
        key: bytes | None,
        value: bytes | None,
        timestamp: int,
        headers: Headers,
    ) -> None:
        self.place = place
        self._offset = offset
        self._key = key
        self._value = value
        self._timestamp = timestamp
        self._headers = headers

    def topic(self) -> str:
        return self.place[0]

    def partition(self) -> int:
        return self.place[1]

    def offset(self) -> int:
        return self._offset

    def key(self) -> bytes | None:
        return self._key

    def value(self) -> bytes | None:
        return self._value

    def timestamp(self) -> tuple[int, int]:
        return (_CREATE_TIME, self._timestamp)

    def headers(self) -> Headers:
        return self._headers


class EmbeddedLog:
    """Partitions and numbers records as Kafka would. It keeps none that have been taken."""

    def __init__(self, partitions: Mapping[str, int], now: int, keeps_changelogs: bool) -> None:
        self.now = now
        self.committed: dict[TopicPartition, Position] = {}
        self.bytes_written: Counter[str] = Counter()
        self._partitions = partitions
        self._ends: Counter[TopicPartition] = Counter()
        self._turns: dict[str, count[int]] = defaultdict(count)
        self._sent: list[LogRecord] = []
        self._keeps_changelogs = keeps_changelogs
        self._changelogs: dict[TopicPartition, dict[bytes, bytes | None]] = defaultdict(dict)

    def append(self, record: Outgoing) -> LogRecord:
        topic, key, value, timestamp, headers, route = record
        if route is None:
            route = key
        if route is None:
            route = next(self._turns[topic]) % self._partitions[topic]
        place = (topic, route if isinstance(route, int) else murmur2(route, self._partitions[topic]))
        offset = self._ends[place]
        self._ends[place] = offset + 1
        self.bytes_written[topic] += len(key or b"") + len(value or b"")
        return LogRecord(place, offset, key, value, self.now if timestamp is None else timestamp, headers)

    def take_back(self, last: LogRecord) -> None:
        self._ends[last.place] = last.offset()
        self.bytes_written[last.topic()] -= len(last.key() or b"") + len(last.value() or b"")

    def ends(self, places: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return {place: self._ends[place] for place in places}

    def send(self, records: Sequence[Outgoing]) -> None:
        self._sent += map(self.append, records)

    def take_sent(self) -> list[LogRecord]:
        sent, self._sent = self._sent, []
        return sent

    def send_changes(self, changelog: TopicPartition, rows: Sequence[Row]) -> None:
        self._ends[changelog] += len(rows)
        self.bytes_written[changelog[0]] += sum(len(key) + len(value or b"") for key, value in rows)
        if self._keeps_changelogs:
            self._changelogs[changelog].update(rows)

    def changelog(self, changelog: TopicPartition) -> list[Row]:
        return list(self._changelogs[changelog].items())

    def commit(self, positions: Mapping[TopicPartition, Position]) -> Mapping[TopicPartition, int]:
        self.committed |= positions
        return self._ends

    def abort(self) -> None:
        """As on Kafka, the offsets of aborted records are not used again."""
        self._sent.clear()
