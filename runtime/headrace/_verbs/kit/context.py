"""What the processors of one task share."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from headrace._api.user_code.functions import RecordContext
from headrace._compile.graph.nodes import Node, Sink, Writer
from headrace._compile.plan.plan import Plan, SubTopology
from headrace._errors import RecordFailedError
from headrace._outside.outside import Outside
from headrace._serdes.records import Headers, Origin, Outgoing, RawRecord, headers_as_text
from headrace._serdes.serde_choices import Serde
from headrace._serdes.stored.codec import SCALARS
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.event_time import NO_TIME
from headrace._state.journal import Journal, undo
from headrace._state.store import Store
from headrace._verbs.kit.failures import StepError, describe_failure, too_deep
from headrace._verbs.kit.letters import Way, dead_letter
from headrace._verbs.kit.outbox import OutboxGauge
from headrace._verbs.kit.topic_rules import TopicRules

Forward = Callable[[Any, Any, int, Headers], None]
"""Takes a stream's record: key, value, timestamp and headers."""
ForwardUpdate = Callable[[Any, Any, int, Headers, Any], None]
"""Takes a table's update: the same, and the value that it replaces."""

NO_NODES = SubTopology(-1, {}, ())
"""For a context that only decodes records."""

log = logging.getLogger(__name__)


def _may_mutate(node: Node) -> bool:
    has_own_serde = isinstance(node, Writer) and Serde in (type(node.key_serde), type(node.value_serde))
    return has_own_serde or any(function.may_mutate for function in node.functions())


class Context:
    outside: Outside
    """Set before a task is made, as is the next."""
    open_output: Callable[[Sink, int], bool]
    """Makes a topic that a record has chosen ready to be written. False if that many have been chosen."""

    def __init__(
        self,
        plan: Plan,
        sub_topology: SubTopology,
        partition: int,
        stores: dict[str, Store],
        global_stores: Mapping[str, Store],
        wall_clock: int,
        cached: bool = True,
    ) -> None:
        self.plan = plan
        self.sub_topology = sub_topology
        self.partition = partition
        self.stores = stores
        self.global_stores = global_stores
        self.wall_clock = wall_clock
        self.cached = cached
        """Whether a table may hold back updates until the commit."""
        self.in_order = False
        """Whether the log hands each record on at once, so that none may be held back past its time."""
        self.record: RawRecord | Origin | None = None
        """The input record that is being processed."""
        self.timeless: RawRecord | Origin | None = None
        """The last record that must not move stream time."""
        self.stamp = NO_TIME
        """The place in time of the record at hand: the largest timestamp that the task has merged so far."""
        self.written_at = NO_TIME
        """The same by Kafka's timestamps, of the records that it has sent in that order."""
        self.watermarks: dict[str, Callable[[], tuple[int, bool]]] = {}
        """By repartition topic: reads the watermark of what is sent now, and whether it is idle."""
        self.topic_rules: Mapping[str, TopicRules] = {}
        """By output topic, what its brokers would refuse. Set before the task is made."""
        self.partition_counts: Mapping[str, int] = {}
        """By topic. The task sets it before it makes its processors."""
        self.topic_ids: Mapping[str, str] = {}
        """Set before the task is made."""
        self.results: dict[str, Callable[..., None]] = {}
        """By store, how its step sends a result that time has made due."""
        self.rows_at: dict[str, Callable[[bytes, int], Any]] = {}
        """By the store of a table with a ttl or a history: gives the row that a row key has at a time."""
        self.copies: dict[str, list[Forward]] = defaultdict(list)
        """By a table's store, what takes the versions that only its copies are to hear of."""
        self.outside_seconds: dict[str, float] = defaultdict(float)
        """By step, for how long the task has had all of a step's calls, or its sink, to itself."""
        self.unfinished = True
        """Whether a processor may have `work` left. One sets it when a record or a tick leaves it some."""
        self.piece = object()
        """A new one for each piece of work."""
        self.is_rehearsing = False
        """Whether an update goes downstream only to see if it fails. It goes again at the commit."""
        self.watchers: list[Callable[[StepError], None]] = []
        """For each listener to the task's records, what hears of a failure."""
        self.outbox: list[Outgoing] = []
        self.outbox_is_full = OutboxGauge(self.outbox).is_full
        self.counts: Counter[tuple[str, str]] = Counter()
        """Events by kind and step, for metrics."""
        self.journal: Journal | None = [] if plan.settings.on_error == "skip" else None
        for store in stores.values():
            store.journal = self.journal
        self.isolates = not plan.has_only_plain_data and any(map(_may_mutate, sub_topology.nodes))
        """Whether user code might change a value in place, so that shared values must be copied."""
        self.copy: Callable[[Any], Any] = deep_copy if self.isolates else lambda value: value

    def isolated(self, forward: Callable[..., None]) -> Callable[..., None]:
        """Wrap a downstream step so that it cannot change what the caller keeps."""
        if not self.isolates:
            return forward
        return lambda *record: forward(*[it if type(it) in SCALARS else deep_copy(it) for it in record])

    def guarded(
        self, work: Callable[..., object], *arguments: Any, subject: tuple[Any, ...] = (), way: Way = None
    ) -> None:
        """Do a piece of work that onError treats as a whole."""
        changes, outputs = len(self.journal or ()), len(self.outbox)
        try:
            work(*arguments)
        except StepError as error:
            self.recover(error, changes, outputs, subject, way)
        except RecursionError:
            self.recover(too_deep(), changes, outputs, subject, way)

    def guarded_result(
        self, work: Callable[..., object], *arguments: Any, shown: bool = True, way: Way = None
    ) -> None:
        """Do work that time caused, and no record. If `shown`, its first arguments are a key and a value."""
        record, self.record, self.piece = self.record, None, object()
        self.guarded(work, *arguments, subject=arguments[:2] if shown else (), way=way)
        self.record = record

    def send_result(self, store: str, *arguments: Any) -> None:
        """The same for a result that the store no longer holds, and whose dead letter can be replayed."""
        given = self.copy(arguments) if self.plan.settings.dead_letter_topic else arguments
        self.guarded_result(self.results[store], *given, way=(store, self.partition, arguments))

    def guarded_rest(
        self, record: RawRecord | Origin | None, work: Callable[..., object], *arguments: Any
    ) -> None:
        """Do a piece of what a record left. After a restart the record is gone, and it is as with time."""
        current, self.record, self.piece = self.record, record, object()
        self.guarded(work, *arguments, subject=arguments[:2])
        self.record = current

    def recover(
        self, error: StepError, changes: int, outputs: int, subject: tuple[Any, ...] = (), way: Way = "whole"
    ) -> None:
        """Follow onError, going back to the given sizes of the journal and the outbox."""
        message = describe_failure(error, self.record, subject)
        self.counts["errors", error.step] += 1
        record = self.record
        place = None if record is None else f"{record.topic()}[{record.partition()}]@{record.offset()}"
        self.plan.meters.failures.note(error.step, error.__cause__, error.cause, place)
        for hear in self.watchers:
            hear(error)
        if self.journal is None:
            failure = RecordFailedError(message)
            failure.step = error.step
            raise failure from error.__cause__
        undo(self.journal, changes)
        del self.outbox[outputs:]
        if topic := self.plan.settings.dead_letter_topic:
            # Rows are held, and their records let go, only where nothing is skipped.
            assert not isinstance(self.record, Origin)
            internal = self.record is not None and self.record.topic() not in self.plan.readers
            self.outbox.append(dead_letter(topic, error, self.record, internal, subject, way))
        log.warning("Skipped: %s", message)

    def count_outside(self, step: str, records: int, retries: int, seconds: float) -> None:
        self.counts["outside_records", step] += records
        self.plan.meters.ended[step] += records
        self.counts["outside_retries", step] += retries
        self.counts["outside_microseconds", step] += round(seconds * 1e6)
        self.outside_seconds[step] += seconds

    def ignore(self, step: str, holds_time: bool = False) -> None:
        """Count a record that a step cannot use, because its key or value is null."""
        self.counts["dropped", step] += 1
        if holds_time:
            self.timeless = self.record

    def record_context(self, timestamp: int, headers: Headers) -> RecordContext:
        record = self.record
        topic, offset = (None, None) if record is None else (record.topic(), record.offset())
        return RecordContext(timestamp, headers_as_text(headers), topic, self.partition, offset)
