"""Brings the app's requests to a thread's tasks. It reads in the background, and only when there are any."""

import contextlib
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._engine.commit import TopicPartition
from headrace._engine.replays import Replay
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import error_of, raise_if_lasting
from headrace._kafka.client.spans import read_spans, whole_spans
from headrace._kafka.requests.records import REPLAYS, SKIPS, ReplayRequest, Skip, read_request
from headrace._kafka.tasks.feeder import Feeder
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.tasks.task_set import TaskSet
from headrace._kafka.topics.monitor import Monitor
from headrace._kafka.topics.topics import Topics
from headrace._serdes.records import RecordCopy

_CREATE_TIME = 1
_MOST_REPLAYS, _MOST_BYTES = 5000, 2 << 20

_Skipped = dict[TopicPartition, set[int]]


def load_skips(admin: AdminClient, topics: Topics, settings: ClientSettings) -> bool:
    """Before a thread reads anything. Returns False if the brokers should be asked again."""
    try:
        ((_, end),) = whole_spans(admin, [(topics.plan.requests_topic, SKIPS)]).values()
        topics.plan.skips.offsets = _read_skips(topics, settings, end)
    except KafkaException as exception:
        raise_if_lasting(error_of(exception), f"let the app read {topics.plan.requests_topic}")
        return False
    return True


class Inbox:
    def __init__(self, services: TaskServices, tasks: TaskSet, feeder: Feeder, monitor: Monitor) -> None:
        self.places = [(services.plan.requests_topic, partition) for partition in (SKIPS, REPLAYS)]
        self._services = services
        self._tasks = tasks
        self._feeder = feeder
        self._monitor = monitor
        self._background = ThreadPoolExecutor(1)
        self._skips_read_to = 0
        self._skips: tuple[Future[_Skipped], int] | None = None
        self._replays: tuple[Future[tuple[list[Replay], int]], int] | None = None

    def poll(self) -> None:
        """Raises TransactionSpoiled."""
        skips_end, replays_end = (self._monitor.end_of(place) or 0 for place in self.places)
        try:
            if skips_end > self._skips_read_to:
                self._follow_skips(skips_end)
            if replays_end and not self._services.watch.resizes.is_switching:
                self._follow_replays(replays_end)
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), f"let the app read {self.places[0][0]}")

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def _follow_skips(self, end: int) -> None:
        services = self._services
        if self._skips is None:
            self._skips = self._background.submit(_read_skips, services.topics, services.settings, end), end
        elif self._skips[0].done():
            (reading, end), self._skips = self._skips, None
            known, services.plan.skips.offsets = services.plan.skips.offsets, reading.result()
            self._skips_read_to = end
            self._tasks.start_again([at for at, each in reading.result().items() if each != known.get(at)])

    def _follow_replays(self, end: int) -> None:
        # A task that still has some gets no more, so that they do not fill the memory.
        free = [owned for owned in self._tasks if owned.running and not owned.running.replays]
        if self._replays is None:
            if (start := min((it.running.replays.read_to for it in free if it.running), default=end)) < end:
                self._replays = self._background.submit(self._read_replays, start, end), start
        elif self._replays[0].done():
            (reading, start), self._replays = self._replays, None
            for owned in free:
                # One that began meanwhile may need earlier requests first.
                if owned.running and owned.running.replays.read_to >= start:
                    self._feeder.give_replays(owned, *reading.result())

    def _read_replays(self, start: int, end: int) -> tuple[list[Replay], int]:
        replays, size = [], 0
        with contextlib.closing(
            read_spans(self._services.settings, {self.places[REPLAYS]: (start, end)})
        ) as found:
            for message in found:
                if not (it := read_request(message, ReplayRequest)).sent:
                    content = (
                        message.key(),
                        message.value(),
                        (_CREATE_TIME, it.timestamp),
                        message.headers()[:-1] or None,
                    )
                    replays.append(
                        Replay(
                            message.offset(),
                            RecordCopy(it.topic, it.partition, it.offset, *content),
                            it.store,
                        )
                    )
                    if len(replays) == _MOST_REPLAYS or (size := size + len(message)) >= _MOST_BYTES:
                        return replays, message.offset() + 1
        return replays, end


def _read_skips(topics: Topics, settings: ClientSettings, end: int) -> _Skipped:
    skipped: _Skipped = defaultdict(set)
    for record in read_spans(settings, {(topics.plan.requests_topic, SKIPS): (0, end)}):
        skip = read_request(record, Skip)
        # In a topic that was made again, the offset is another record's.
        if skip.topic in topics.info and topics.info[skip.topic].id == skip.topic_id:
            skipped[skip.topic, skip.partition].add(skip.offset)
    return dict(skipped)
