"""Copies of a resize's new partitions, on the threads that will run them, so that the switch finds them warm."""

import copy
from collections.abc import Collection, Generator
from typing import TYPE_CHECKING

from headrace._engine.bequest import legacies_in
from headrace._kafka.client.offsets import pause
from headrace._kafka.tasks.ledger.store_following import StoreFollowing
from headrace._state.directory import close_stores
from headrace._state.store import Store
from headrace._verbs.moving import conflict

if TYPE_CHECKING:
    from headrace._kafka.tasks.services import TaskServices


class _Successor:
    """All the new stores of one slot."""

    def __init__(self, services: "TaskServices", names: list[str], partition: int) -> None:
        self.stores: dict[str, Store] = {}
        self.following: StoreFollowing | None = None
        self.work = self._follow(services, names, partition)

    def close(self) -> None:
        self.work.close()
        if self.following is not None:
            self.following.close()
        close_stores(self.stores)

    def _follow(self, services: "TaskServices", names: list[str], partition: int) -> Generator[None]:
        self.stores = yield from services.open_stores(names, partition)
        while True:
            self.following = following = StoreFollowing(services, self.stores, partition)
            yield from following.look()
            yield from following.follow({}, in_doubt=False)
            yield from pause()
            following.close()


class Successors:
    def __init__(self, services: "TaskServices") -> None:
        self._counts = {}
        self._services = copy.copy(services)
        if (after := services.topics.next) is not None:
            self._services.topics, self._services.plan = after, after.plan
            changes = services.watch.resizes.changes
            self._counts = {change.name: change.after for change in changes if change.kind == "store"}
        self._slots: dict[int, _Successor] = {}

    @property
    def behind(self) -> int:
        return sum(each.following.remaining for each in self._slots.values() if each.following)

    def advance(self, slots: Collection[int]) -> None:
        """Takes the slots that the thread runs or follows."""
        for slot in self._slots.keys() - slots:
            self._slots.pop(slot).close()
        for slot in slots:
            if slot not in self._slots and (
                names := [n for n, count in self._counts.items() if slot < count]
            ):
                self._slots[slot] = _Successor(self._services, names, slot)
        for successor in self._slots.values():
            next(successor.work)

    def have_followed(self, slots: Collection[int], since: float) -> bool:
        """Whether these have read what was committed by then, and keep up."""
        followings = (each.following for slot, each in self._slots.items() if slot in slots)
        return all(each is not None and each.is_warm and each.has_read_since > since for each in followings)

    def conflict(self) -> str | None:
        """Why the rows of some old partitions cannot become one."""
        stores = (store for each in self._slots.values() for store in each.stores.values())
        causes = (conflict(self._services.plan, it.name, [*legacies_in(it).values()]) for it in stores)
        return next(filter(None, causes), None)

    def close(self) -> None:
        self.advance(())
