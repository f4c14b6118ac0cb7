"""What users subclass and are handed in the Processor API."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from headrace._api.upgrades import UpgradeFunction
from headrace._api.windows import Duration
from headrace._serdes.values.windowed import Windowed

StoreType = Literal["keyValue", "window", "session"]


@dataclass(frozen=True)
class StoreSpec:
    """A processor's store. Processors that name the same store share it."""

    name: str
    type: StoreType = "keyValue"
    retention: Duration | None = None
    """For a window or session store: how long rows are kept, in event time."""
    ttl: Duration | None = None
    """For a key-value store: how long after it was last put a row goes, in event time."""
    version: int | None = None
    """The version of its values' shape. Raise it when an edit changes that shape."""
    upgrade: UpgradeFunction | None = None
    """Gives an older value in the current shape: of (value), (value, version) or (key, value, version)."""


@dataclass(frozen=True, init=False)
class Record:
    key: Any
    value: Any
    timestamp: int
    headers: Mapping[str, str | None]
    topic: str | None = None
    """Where the task read the record that led to this one; None if time caused it."""
    partition: int | None = None
    offset: int | None = None

    def __init__(
        self,
        key: Any,
        value: Any,
        timestamp: int,
        headers: Mapping[str, str | None],
        topic: str | None = None,
        partition: int | None = None,
        offset: int | None = None,
    ) -> None:
        # A frozen class's own takes a slow call for each field.
        fields = self.__dict__
        fields["key"], fields["value"], fields["timestamp"] = key, value, timestamp
        fields["headers"], fields["topic"] = headers, topic
        fields["partition"], fields["offset"] = partition, offset


class KeyValueStore(Protocol):
    """Reads and writes copy the value, so a change counts only once it is put."""

    def get(self, key: Any, default: Any = None) -> Any: ...

    def put(self, key: Any, value: Any) -> None: ...

    def delete(self, key: Any) -> None: ...

    def range(self, low: Any = None, high: Any = None, *, reverse: bool = False) -> Iterator[tuple[Any, Any]]:
        """Rows in key order, both ends included. None leaves an end open."""


class TableStore(Protocol):
    """A table that the step lists in `tables`, as a join would see it at the record's time."""

    def get(self, key: Any, default: Any = None) -> Any:
        """Unless the table is global, the key must be of this partition, as the record's own is."""

    def range(self, low: Any = None, high: Any = None, *, reverse: bool = False) -> Iterator[tuple[Any, Any]]:
        """Rows in key order, both ends included. Unless the table is global, only this partition's."""


class WindowStore(Protocol):
    """Values by key and time. A row goes once its time is `retention` behind."""

    def get(self, key: Any, time: int, default: Any = None) -> Any: ...

    def put(self, key: Any, time: int, value: Any) -> None: ...

    def delete(self, key: Any, time: int) -> None: ...

    def range(
        self, key: Any, earliest: int | None = None, latest: int | None = None, *, reverse: bool = False
    ) -> Iterator[tuple[int, Any]]:
        """One key's rows in time order, both ends included."""

    def items(self) -> Iterator[tuple[tuple[Any, int], Any]]:
        """Every row, by key and then time."""


class SessionStore(Protocol):
    """Values by key and span of time. A row goes once its end is `retention` behind."""

    def get(self, session: Windowed[Any], default: Any = None) -> Any: ...

    def put(self, session: Windowed[Any], value: Any) -> None: ...

    def delete(self, session: Windowed[Any]) -> None: ...

    def range(
        self, key: Any, earliest: int | None = None, latest: int | None = None
    ) -> Iterator[tuple[Windowed[Any], Any]]:
        """One key's sessions that touch the span, in the order of their ends."""

    def items(self) -> Iterator[tuple[Windowed[Any], Any]]: ...


class Punctuation(Protocol):
    def cancel(self) -> None: ...


class ProcessorContext(Protocol):
    @property
    def partition(self) -> int: ...

    @property
    def stream_time(self) -> int | None:
        """The watermark, or without one the largest timestamp so far. None before the first record."""

    @property
    def wall_clock(self) -> int: ...

    def store(self, name: str) -> Any:
        """A KeyValueStore, WindowStore, SessionStore or TableStore that the step declares."""

    def forward(
        self,
        key: Any,
        value: Any,
        *,
        timestamp: int | None = None,
        headers: Mapping[str, str | bytes | None] | None = None,
        child: str | None = None,
    ) -> None:
        """Send a record to every child, or to the one named. By default it has the timestamp and headers
        of the record being processed, or the time of the punctuation."""

    def schedule(
        self,
        interval: Duration,
        callback: Callable[[int], object],
        *,
        clock: Literal["stream_time", "wall_clock"] = "stream_time",
    ) -> Punctuation:
        """Call back with the time, at most once for each interval. Missed intervals are not made up."""


class Processor:
    """One is made for each task. Keep in stores, not in attributes, what must survive a restart."""

    context: ProcessorContext

    def init(self, context: ProcessorContext) -> None:
        """Called once the task's stores are restored. `self.context` is already set."""

    def process(self, record: Record) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define process(self, record)")

    def close(self) -> None:
        """Called when the task ends here, to free resources. It may not forward or write stores."""
