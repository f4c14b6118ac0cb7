"""The stores of a thread on Kafka, and the owners of the rest."""

from headrace._instance.queries.messages import GLOBAL, RefusedError, unavailable
from headrace._instance.queries.open_stores import OpenStores
from headrace._instance.queries.owner import Owner
from headrace._instance.queries.upgraded import committed_rows
from headrace._kafka.ownership.records import Table
from headrace._kafka.thread import StreamThread
from headrace._state.disk import Disk


class ThreadStores(OpenStores):
    def __init__(self, thread: StreamThread, me: Owner) -> None:
        super().__init__(thread.services.plan, thread.services.topics.layout, me)
        self._thread = thread

    def owners(self, partitions: int) -> dict[int, Owner | None]:
        # The table is replaced whole, and never changed.
        table = self._thread.ownership.table
        return {partition: _owner(table, partition) for partition in range(partitions)}

    def disk(self, store: str, partition: int) -> Disk:
        if partition == GLOBAL:
            tables = self._thread.services.global_tables
            if not tables.loaded:
                raise self._restoring(f"the store {store!r}", tables.remaining)
            return tables.stores[store].disk
        subject = f"partition {partition} of the store {store!r}"
        part = next(each for each in self.plan.sub_topologies if store in each.stores)
        owned = self._thread.tasks.find(part, partition)
        if owned is None:
            if partition in self._thread.tasks.hold.running:
                raise unavailable("NotRunning", f"the task that has {subject} has failed; /status says why")
            raise unavailable("Moving", f"{subject} is moving between threads")
        if owned.running is None:
            raise self._restoring(subject, owned.restore_remaining)
        return committed_rows(owned.running.stores[store])

    def _restoring(self, subject: str, remaining: int) -> RefusedError:
        progress = f", with {remaining} records to go" if remaining else ""
        return unavailable("Restoring", f"{subject} is being restored on {self.me}{progress}")


def _owner(table: Table, slot: int) -> Owner | None:
    name = table.slots[slot].owner if slot in table.slots else None
    profile = table.members[name].profile if name else None
    return Owner(profile.instance, profile.thread, *profile.address) if profile and profile.address else None
