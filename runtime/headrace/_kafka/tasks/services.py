"""What a thread's tasks share."""

from collections.abc import Callable, Generator
from functools import cached_property

from confluent_kafka import Consumer
from confluent_kafka.admin import AdminClient

from headrace._engine.witness import Witness
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.fetcher import Fetcher
from headrace._kafka.client.offsets import pause
from headrace._kafka.resizing.watch import ResizeWatch
from headrace._kafka.tasks.chosen_topics import ChosenTopics
from headrace._kafka.tasks.global_tables import GlobalTables
from headrace._kafka.tasks.horizons import Horizons
from headrace._kafka.tasks.ledger.log import Ledger
from headrace._kafka.tasks.ledger.store_moves import StoreMoves
from headrace._kafka.tasks.restore import Restorer
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.topics import Topics
from headrace._outside.outside import Outside
from headrace._state.directory import StateDirectory
from headrace._state.store import Store


class TaskServices:
    consumer: Consumer
    """The group's member. It joins as soon as it is made, so the thread makes it last."""
    clear_generation: Callable[[], bytes | None]
    """See Ownership."""

    def __init__(
        self,
        topics: Topics,
        after: Topics,
        settings: ClientSettings,
        state: StateDirectory,
        admin: AdminClient,
        witness: Witness | None,
        lineage: LineageLog,
        outside: Outside,
    ) -> None:
        self.plan = topics.plan
        self.topics = topics
        self.settings = settings
        self.state = state
        self.admin = admin
        self.witness = witness
        self.outside = outside
        self.ran_as_version_1 = lineage.has_version_1
        self.is_transactional = settings.exactly_once or bool(self.plan.stores)
        """State is always written in transactions."""
        self.global_tables = GlobalTables(self.plan, topics, settings, state, admin)
        self.committed = CommittedOffsets(settings)
        self.unsettled = CommittedOffsets(settings, stable=False)
        """For what cannot wait until an open transaction has ended."""
        self.watch = ResizeWatch(admin, topics, after, lineage, settings, self.unsettled)
        self.restorer = Restorer(settings)
        self.horizons = Horizons(admin, topics, self.unsettled)
        self.ledger = Ledger(admin, topics, settings)
        self.chosen_topics = ChosenTopics(admin, topics, settings)
        self.moves = StoreMoves(self.ledger, settings.queue_bytes // 8)

    @cached_property
    def fetcher(self) -> Fetcher:
        return Fetcher(self.consumer)

    @property
    def slots(self) -> tuple[tuple[int, ...], int]:
        """The sub-topologies' widths, and how many slots have stores. A resize's new partitions count too."""
        widths = tuple(map(max, self.topics.layout.widths, (self.watch.after or self.topics).layout.widths))
        parts = zip(self.plan.sub_topologies, widths, strict=True)
        return widths, max((width for part, width in parts if part.stores), default=0)

    def open_stores(self, names: list[str], partition: int) -> Generator[None, None, dict[str, Store]]:
        while True:
            try:
                return self.state.open(names, partition, self.plan.kept_as)
            except BlockingIOError:
                # Another thread of this instance has yet to let go of the task, or of its copy.
                yield from pause()

    def close(self) -> None:
        self.watch.close()
        for client in (self.horizons, self.committed, self.unsettled, self.restorer, self.global_tables):
            client.close()
