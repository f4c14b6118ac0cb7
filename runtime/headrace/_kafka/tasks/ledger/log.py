"""An app's own lasting record of what each task has committed, and on which topics.

Brokers forget a group's offsets, and tie them to no topic's id. So every commit also writes its positions,
and the ends of its stores, to a compacted topic. A task reads that only if the group's offsets leave a doubt.
"""

from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import partial

import msgspec
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.plan import Plan
from headrace._engine.commit import TopicPartition
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.offsets import OffsetQuery, answer
from headrace._kafka.tasks.ledger.records import PROGRESS, STARTS, Home, Progress, R, Start, decode, key_of
from headrace._kafka.tasks.ledger.topic_guard import TopicGuard
from headrace._kafka.tasks.restore import Restoration, Restorer
from headrace._kafka.topics.topics import Topics
from headrace._serdes.records import Outgoing, Position, RawRecord


class LedgerCopy:
    """What has been read of the ledger so far."""

    def __init__(self, admin: AdminClient, plan: Plan, slots_id: str, settings: ClientSettings) -> None:
        self.topic = plan.positions_topic
        self.start = Start(slots_id)
        self.outlived_slots = False
        """Whether the app ran with a slots topic that has since been deleted."""
        self._admin = admin
        self._settings = settings
        self._latest: dict[bytes | None, bytes | None] = {}
        self._read_to: dict[TopicPartition, int] = {}
        self._restorer: Restorer | None = None
        self._readers = 0

    def go_on_from(self, earlier: "LedgerCopy") -> None:
        """Takes what a copy of the very same topics has read."""
        self.start, self.outlived_slots = earlier.start, earlier.outlived_slots
        self._latest, self._read_to = earlier._latest, earlier._read_to

    def catch_up(self, partitions: Iterable[int] = (STARTS, PROGRESS)) -> Generator[None]:
        """Tasks that ask at the same time share one consumer."""
        places = [(self.topic, partition) for partition in partitions]
        ends = yield from answer(OffsetQuery.ends, self._admin, places)
        if not self._read_to.keys() >= ends.keys():
            self._read_to = (yield from answer(OffsetQuery.starts, self._admin, places)) | self._read_to
        self._readers += 1
        try:
            while behind := [place for place in places if self._read_to[place] < ends[place]]:
                self._restorer = self._restorer or Restorer(self._settings)
                if not self._restorer.busy:
                    for at in behind:
                        self._restorer.add(
                            Restoration(at, self._read_to[at], ends[at], partial(self._take, at))
                        )
                self._restorer.take_turn(0)
                yield
        finally:
            self._readers -= 1
            if self._restorer is not None and not self._readers:
                self._restorer.close()
                self._restorer = None

    def progress(self, place: TopicPartition) -> Progress | None:
        return self._get(key_of("input", *place), Progress)

    def home(self, store: str, partition: int) -> Home | None:
        return self._get(key_of("store", store, partition), Home) or self._get(
            key_of("left", store, partition), Home
        )

    def _get(self, key: bytes, kind: type[R]) -> R | None:
        return decode(data, kind, self.topic) if (data := self._latest.get(key)) else None

    def _take(self, place: TopicPartition, records: Sequence[RawRecord], reached: int) -> None:
        self._read_to[place] = reached
        if place[1] == PROGRESS:
            self._latest.update((record.key(), record.value()) for record in records)
            return
        for record in records:
            start = decode(record.value() or b"", Start, self.topic)
            if start.slots_id == self.start.slots_id:
                self.start = self.start.then(start)
            else:
                self.outlived_slots = True


class Ledger:
    """One thread's part in it."""

    def __init__(self, admin: AdminClient, topics: Topics, settings: ClientSettings) -> None:
        self.copy = LedgerCopy(admin, topics.plan, topics.slots_id, settings)
        self.guard = TopicGuard(admin, topics)
        self._topics = topics
        self._homes: dict[tuple[str, int], Home] = {}
        self._unwritten: dict[tuple[str, str, int], Home] = {}

    def follow(self, store: str, partition: int, home: Home, is_news: bool = True) -> None:
        """From now on, commits record how far the store's topic has got."""
        self._homes[store, partition] = home
        if is_news:
            self._unwritten["store", store, partition] = home

    def leave(self, store: str, partition: int, home: Home) -> None:
        """Record where a source stopped being the changelog of a store that another task now has."""
        self._unwritten["left", store, partition] = home

    def forget(self, stores: Iterable[str], partition: int) -> None:
        for store in stores:
            self._homes.pop((store, partition), None)
            for kind in ("store", "left"):
                self._unwritten.pop((kind, store, partition), None)

    def entries(
        self, positions: Mapping[TopicPartition, Position], changelog_ends: Mapping[TopicPartition, int]
    ) -> list[Outgoing]:
        """What a commit adds to the ledger."""
        ends = {place: at.offset for place, at in positions.items()} | dict(changelog_ends)
        for (store, partition), home in self._homes.items():
            if (end := ends.get((home.topic, partition), home.end)) != home.end and home.moving_to is None:
                self.follow(store, partition, msgspec.structs.replace(home, end=end))
        records: dict[tuple[str, str, int], Home | Progress] = {**self._unwritten}
        self._unwritten.clear()
        for place, at in positions.items():
            records["input", *place] = Progress(self._topics.info[place[0]].id, *at)
        return [
            (self.copy.topic, key_of(*key), msgspec.json.encode(record), None, None, PROGRESS)
            for key, record in records.items()
        ]
