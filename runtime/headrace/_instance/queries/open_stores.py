"""The stores that a thread can be asked about."""

from headrace._compile.plan import layout as topic_layout
from headrace._compile.plan.plan import Plan
from headrace._instance.queries.layouts import layout_for, layouts
from headrace._instance.queries.messages import (
    GLOBAL,
    Locate,
    Page,
    Read,
    Route,
    StoreInfo,
    Stores,
    unavailable,
)
from headrace._instance.queries.owner import Owner
from headrace._instance.queries.placement import likeliest_partition, partition_count
from headrace._instance.queries.scan import read_page
from headrace._state.disk import Disk


class OpenStores:
    """Only `read` is called in the main loop, and so only `disk` may touch tasks."""

    def __init__(self, plan: Plan, layout: topic_layout.Layout, me: Owner) -> None:
        self.plan = plan
        self.me = me
        self._layouts = layouts(plan)
        self._partitions = {name: partition_count(plan, layout, name) for name in self._layouts}

    def describe(self) -> Stores:
        found = sorted(self._layouts.items())
        return Stores([StoreInfo(name, layout.type, self._partitions[name]) for name, layout in found])

    def locate(self, locate: Locate) -> Route:
        query = locate.query
        if layout_for(query, self._layouts).type == "global":
            return Route({GLOBAL: self.me})
        count = self._partitions[query.store]
        return Route(self.owners(count), likeliest_partition(self.plan, query, count))

    def read(self, read: Read) -> Page:
        layout = layout_for(read.query, self._layouts)
        if read.count not in (None, self._partitions[read.query.store]):
            raise unavailable("Moving", f"the store {read.query.store!r} is changing its partition count")
        disks = {partition: self.disk(read.query.store, partition) for partition in read.partitions}
        return read_page(layout, disks, read.query)

    def owners(self, partitions: int) -> dict[int, Owner | None]:
        raise NotImplementedError

    def disk(self, store: str, partition: int) -> Disk:
        """Raises RefusedError if it cannot be read here just now."""
        raise NotImplementedError
