"""What a task asks of a processor that has state, or that follows time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from headrace._compile.graph.nodes import Stateful
from headrace._meters.hot_keys import Sample
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_key
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._state.row_format import encode_row
from headrace._state.row_size import row_over_the_limit
from headrace._state.store import Store
from headrace._state.timeline import Timeline
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.topic_writer import topic_sink
from headrace._verbs.kit.updates import HeldUpdates

TIME_ROW = AFTER_ALL_KEYS + b"time"
DUE_ROW = AFTER_ALL_KEYS + b"due"


class TaskProcessor:
    step: str
    now = NO_TIME
    """The event time that it has been told of. It never goes back."""

    def inputs(self) -> list[Callable[..., None]]:
        """What takes the records of each parent."""
        raise NotImplementedError

    def short_cut(self, entrance: Forward, sample: Sample | None) -> Forward:
        """What may take the usual records past `entrance`, which spells their keys for `inputs`."""
        return entrance

    def restore_time(self, now: int) -> None:
        """The time that its inputs had at the last commit, for a processor that does not store its own."""

    def start(self) -> None:
        """Called once the task is wired and its time is restored."""

    def advance(self, now: int) -> None:
        """Event time has moved on, after the record that moved it was processed. `work` follows."""
        self.now = now

    def watches_clock(self, read: Callable[[], tuple[int, bool]]) -> bool:
        """Offers its event time, where no other step depends on when it hears of that.

        If it accepts, it is told of time after each batch, whatever its `wake_at`.
        """
        return False

    def work(self) -> bool:
        """Do one small piece of what time, or an earlier record, has left to do. False if nothing is left.

        The task takes no record until then, but it may commit between two pieces, and be opened again
        from that commit. So what is left to do must follow from the store and from `now`.
        """
        return False

    @property
    def wake_at(self) -> int:
        """Until event time gets here, it does not need to hear that time moves."""
        return NO_TIME

    @property
    def output_time(self) -> int:
        """No result that it is still holding back will be stamped earlier."""
        return END_OF_TIME

    @property
    def waits_for_wall_clock(self) -> bool:
        """Whether a timeout or a punctuation is set by the wall clock."""
        return False

    @property
    def waits_for_event_time(self) -> bool:
        """Whether event time moving on would make it emit, with no further record."""
        return False

    @property
    def held_bytes(self) -> int:
        """The memory of what it holds back for the commit, outside any store."""
        return 0

    def tick(self, wall_clock: int) -> None:
        """Called between batches, and when there are none."""

    def flush(self) -> None:
        """Send what was held back for the commit."""

    def close(self) -> None:
        pass

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        """A store's keys and values, as its user thinks of them."""
        raise NotImplementedError


class StatefulProcessor(TaskProcessor):
    """Has one store. Unless a subclass says otherwise, a row is [value, timestamp] under its key."""

    updates: HeldUpdates | None = None

    def __init__(self, node: Stateful, context: Context) -> None:
        self.context = context
        self.step = node.step
        self.store = context.stores[node.store]
        self.put = writer_for(self.store, node.step, context)
        # Stored, so that a window that has closed stays closed wherever the task goes.
        self.now = self._stored_time = self.store.get(TIME_ROW) or NO_TIME
        self._is_due = self._stored_due = bool(self.store.get(DUE_ROW))
        late_sink = context.plan.late_sink(node)
        self._write_late = topic_sink(late_sink, context) if late_sink else None

    def advance(self, now: int) -> None:
        self.now = now
        self._is_due = True

    def work(self) -> bool:
        # Only after time has moved. A row that a record puts in the past waits for the next move.
        if self._is_due:
            self._is_due = self.catch_up()
        return self._is_due

    def catch_up(self) -> bool:
        """Close, expire or fire a little of what `now` has made due. False if nothing is left."""
        return False

    def timeline(self, prefix: bytes) -> Timeline:
        return Timeline(self.store, prefix, self.put)

    def late(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        self.context.counts["late", self.step] += 1
        if self._write_late is not None:
            self._write_late(key, value, timestamp, headers)

    def flush(self) -> None:
        if self.updates is not None:
            self.updates.flush()
        if self._stored_time < self.now < END_OF_TIME:
            self._stored_time = self.now
            self.store.put(TIME_ROW, self.now)
        if self._stored_due != self._is_due:
            self._stored_due = self._is_due
            self.store.put(DUE_ROW, self._is_due or None)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        return table_contents(self.store)


def table_contents(store: Store) -> Iterator[tuple[Any, Any]]:
    return ((decode_key(key), row[0]) for key, row in store.scan(b"", AFTER_ALL_KEYS))


def writer_for(store: Store, step: str, context: Context) -> Callable[[bytes, Any], None]:
    limit = context.plan.settings.max_record_bytes
    return store.put if store.journal is None else partial(_put_checked, store, step, limit)


def _put_checked(store: Store, step: str, limit: int, row_key: bytes, value: Any) -> None:
    # At the commit it would be too late to skip the record that brought a value we cannot store.
    try:
        row = encode_row(value)
    except Exception as error:
        raise StepError(step, "cannot store the value") from error
    if (size := len(row_key) + len(row)) > limit:
        raise StepError(step, row_over_the_limit(store.name, row_key, size, limit))
    store.put(row_key, value)
