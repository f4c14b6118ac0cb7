"""How far a thread's copies may read. One round of questions in the background serves them all."""

import time
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._engine.commit import TopicPartition
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery
from headrace._kafka.topics.monitor import asking_interval_s
from headrace._kafka.topics.topics import Topics, request_descriptions

_WHILE_MOVING_S = 0.25
_QUIET_AFTER_S = 5


@dataclass
class Round:
    places: set[TopicPartition] = field(default_factory=set)
    began_at: float = 0
    answer: Future[dict[TopicPartition, int]] | None = None


class Horizons:
    def __init__(self, admin: AdminClient, topics: Topics, committed: CommittedOffsets) -> None:
        self._admin = admin
        self._topics = topics
        self._committed = committed
        self._background = ThreadPoolExecutor(1)
        self._last, self._next = Round(), Round()
        self._known: dict[TopicPartition, int] = {}
        self._moved_at = 0.0

    def next(
        self, places: Iterable[TopicPartition]
    ) -> Generator[None, None, tuple[dict[TopicPartition, int], float]]:
        """The end of what is committed in each place, and when that was asked."""
        while True:
            (joined := self._next).places.update(places)
            while joined.answer is None or not joined.answer.done():
                yield
            if not isinstance(failure := joined.answer.exception(), KafkaException):
                return joined.answer.result(), joined.began_at
            raise_if_lasting(error_of(failure), "give the offsets of a standby's topics")

    def poll(self) -> None:
        now, last, due = time.monotonic(), self._last, self._next
        if not due.places or (last.answer is not None and not last.answer.done()):
            return
        is_quiet = now - self._moved_at > _QUIET_AFTER_S
        interval_s = asking_interval_s(len(due.places), is_quiet) if is_quiet else _WHILE_MOVING_S
        if now - last.began_at >= interval_s:
            self._last, self._next = due, Round()
            due.began_at, due.answer = now, self._background.submit(self._ask, due.places)

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def _ask(self, places: set[TopicPartition]) -> dict[TopicPartition, int]:
        sources = {place for place in places if place[0] in self._topics.plan.sources}
        ends = OffsetQuery.ends(self._admin, places - sources, stable=True).result()
        # In a source topic, what lies past the owner's offset is input that has not been processed.
        committed = self._committed.ask(sources).result() if sources else {}
        ends |= {place: committed[place].offset if place in committed else 0 for place in sources}
        if moved := {place[0] for place, end in ends.items() if self._known.get(place) != end}:
            self._moved_at = time.monotonic()
            # Rows of a topic that was made again must not reach the files of the old one.
            for topic, description in request_descriptions(self._admin, moved).items():
                if description.exception() or self._topics.is_replaced(topic, description):
                    raise KafkaException(KafkaError(KafkaError._UNKNOWN_TOPIC, f"{topic} may be another now"))
        self._known |= ends
        return ends
