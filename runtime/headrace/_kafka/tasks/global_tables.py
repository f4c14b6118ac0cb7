"""A thread's own copy of every global table. It is loaded before any task runs, and then kept current."""

from collections.abc import Generator
from functools import partial

from confluent_kafka.admin import AdminClient

from headrace._compile.plan.plan import Plan
from headrace._engine.order.spill import Room
from headrace._engine.source_rows import row_decoder
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.offsets import OffsetQuery, answer
from headrace._kafka.tasks.merged_load import MergedLoad
from headrace._kafka.tasks.restore import Restoration, Restorer, plan_restorations
from headrace._kafka.topics.topics import Topics
from headrace._serdes.values.event_time import wall_clock
from headrace._state.directory import StateDirectory, close_stores
from headrace._verbs.kit.context import NO_NODES, Context
from headrace._verbs.tables.global_table import shape_mark


class GlobalTables:
    def __init__(
        self, plan: Plan, topics: Topics, settings: ClientSettings, state: StateDirectory, admin: AdminClient
    ) -> None:
        self.loaded = not plan.global_sources
        self.stores = state.open(
            [source.store for source in plan.global_sources], f"global-{settings.thread}"
        )
        self._restorations: list[Restoration] = []
        self._merges: list[MergedLoad] = []
        self._is_merging = False
        self._room = Room(settings.queue_bytes // 8, state.root)
        self._decoding = Context(plan, NO_NODES, 0, {}, {}, wall_clock())
        self._restorer = None if self.loaded else Restorer(settings, follows=True)
        self._loading = self._load(plan, topics, admin)

    @property
    def remaining(self) -> int:
        return sum(restoration.remaining for restoration in self._restorations) + sum(
            each.waiting for each in self._merges
        )

    def step(self) -> int:
        """Returns how many rows were read."""
        if self._restorer is None:
            return 0
        next(self._loading, None)
        self._decoding.wall_clock = wall_clock()
        return 0 if self._is_merging else self._restorer.take_turn(0)

    def close(self) -> None:
        if self._restorer is not None:
            self._restorer.close()
        close_stores(self.stores)

    def _load(self, plan: Plan, topics: Topics, admin: AdminClient) -> Generator[None]:
        assert self._restorer is not None
        for source in plan.global_sources:
            info = topics.info[source.topics[0]]
            places = [(source.topics[0], partition) for partition in range(info.partitions)]
            starts = yield from answer(OffsetQuery.starts, admin, places)
            ends = yield from answer(OffsetQuery.ends, admin, places)
            spans = {place: (starts[place], ends[place]) for place in places}
            store = self.stores[source.store]
            to_rows = row_decoder(source, self._decoding, store)
            restorations = plan_restorations(store, topics, spans, to_rows, shape_mark(source))
            if len(restorations) > 1:
                self._merges.append(merged := MergedLoad(store, to_rows, self._room))
                for restoration in restorations:
                    restoration.take = partial(merged.take, restoration.place[1])
            for restoration in restorations:
                self._restorations.append(restoration)
                self._restorer.add(restoration)
        while any(restoration.remaining for restoration in self._restorations):
            yield
        self._is_merging = True
        for merged in self._merges:
            yield from merged.merge()
        self._is_merging = False
        self.loaded = True
