"""Copies of a resize's new partitions, on the threads that will run them, so that they start warm."""

import copy
from collections.abc import Generator

from headrace._engine.bequest import why_unfit
from headrace._kafka.client.offsets import OffsetQuery, answer, pause
from headrace._kafka.tasks.horizons import Horizons
from headrace._kafka.tasks.ledger.log import Ledger
from headrace._kafka.tasks.ledger.store_following import StoreFollowing
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.topics.topics import Topics
from headrace._state.directory import close_stores
from headrace._state.store import Store

# Before the sources stop, a second reading leaves only what came during the first.
_READINGS = {"following": 2, "vetting": 1}


class _Successor:
    """All the new stores of one slot."""

    def __init__(self, services: TaskServices, names: list[str], partition: int) -> None:
        self.following: StoreFollowing | None = None
        self.vetted_at = 0
        """The number of the last step after which it was read to its end, and found fit."""
        self.conflict: str | None = None
        self._services = services
        self._partition = partition
        self._stores: dict[str, Store] = {}
        self._works = [self._follow(names), self._vet()]

    def advance(self) -> None:
        for work in self._works:
            next(work)

    def close(self) -> None:
        for work in self._works:
            work.close()
        if self.following is not None:
            self.following.close()
        close_stores(self._stores)

    def _follow(self, names: list[str]) -> Generator[None]:
        self._stores = yield from self._services.open_stores(names, self._partition)
        while True:
            self.following = following = StoreFollowing(self._services, self._stores, self._partition)
            yield from following.look()
            yield from following.follow({}, in_doubt=False)
            yield from pause()
            following.close()

    def _vet(self) -> Generator[None]:
        services, judged = self._services, 0
        while True:
            yield
            step = services.watch.resizes.last
            if step.number != judged and step.stage in _READINGS and self._stores:
                for _ in range(_READINGS[step.stage]):
                    yield from self._read_to_the_end()
                causes = (why_unfit(services.plan, store) for store in self._stores.values())
                judged, self.conflict = step.number, next(filter(None, causes), None)
                self.vetted_at = 0 if self.conflict else judged

    def _read_to_the_end(self) -> Generator[None]:
        services, partition = self._services, self._partition
        stores = {(services.plan.changelog_topic(name), partition): it for name, it in self._stores.items()}
        ends = yield from answer(OffsetQuery.ends, services.admin, stores)
        for place, store in stores.items():
            while (
                store.disk.checkpoint.topic_id != services.topics.origin(place[0])
                or store.disk.checkpoint.offsets.get(partition, 0) < ends[place]
            ):
                yield


class Successors:
    def __init__(self, services: TaskServices, after: Topics) -> None:
        self._counts = {it.name: it.after for it in services.watch.resizes.changes if it.kind == "store"}
        self._services = own = copy.copy(services)
        own.topics, own.plan = after, after.plan
        own.horizons = Horizons(services.admin, after, services.unsettled)
        own.ledger = Ledger(services.admin, after, services.settings)
        self._slots: dict[int, _Successor] = {}

    @property
    def behind(self) -> int:
        return sum(each.following.remaining for each in self._slots.values() if each.following)

    @property
    def vetted(self) -> frozenset[int]:
        """Since the last step."""
        number = self._services.watch.resizes.last.number
        return frozenset(slot for slot, each in self._slots.items() if each.vetted_at == number)

    @property
    def conflict(self) -> str | None:
        return next((each.conflict for each in self._slots.values() if each.conflict), None)

    def advance(self, slots: frozenset[int]) -> None:
        """Takes the slots that the thread runs or follows."""
        for slot in self._slots.keys() - slots:
            self._slots.pop(slot).close()
        for slot in slots - self._slots.keys():
            if names := [name for name, count in self._counts.items() if slot < count]:
                self._slots[slot] = _Successor(self._services, names, slot)
        for successor in self._slots.values():
            successor.advance()
        self._services.horizons.poll()

    def close(self) -> None:
        self.advance(frozenset())
        self._services.horizons.close()
