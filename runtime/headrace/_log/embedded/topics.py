"""The embedded log's records, offsets and commits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from confluent_kafka import murmur2

from headrace._data.records import Headers, Outgoing, Position
from headrace._engine.commit import TopicPartition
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
    """Partitions as Kafka's clients do, and hands each record straight to `deliver`."""

    def __init__(
        self, partitions: Mapping[str, int], clock: Callable[[], int], deliver: Callable[[LogRecord], None]
    ) -> None:
        self.ends: Counter[TopicPartition] = Counter()
        self.committed: dict[TopicPartition, Position] = {}
        self._partitions = partitions
        self._clock = clock
        self._deliver = deliver
        self._turns: dict[str, count[int]] = defaultdict(count)

    def send(self, records: Sequence[Outgoing]) -> None:
        for topic, key, value, timestamp, headers, route in records:
            if route is None:
                route = key
            if route is None:
                route = next(self._turns[topic]) % self._partitions[topic]
            place = (topic, route if isinstance(route, int) else murmur2(route, self._partitions[topic]))
            offset = self.ends[place]
            self.ends[place] = offset + 1
            stamp = self._clock() if timestamp is None else timestamp
            self._deliver(LogRecord(place, offset, key, value, stamp, headers))

    def send_changes(self, changelog: TopicPartition, rows: Sequence[Row]) -> None:
        self.ends[changelog] += len(rows)

    def commit(self, positions: Mapping[TopicPartition, Position]) -> Mapping[TopicPartition, int]:
        self.committed |= positions
        return self.ends
