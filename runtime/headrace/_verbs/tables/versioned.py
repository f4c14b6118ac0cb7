"""A table with a `history`. The steps below hear only of its latest rows."""

from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import ToTable
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._state.versions import Version, Versions
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.tables.stored import ExpiringTable


class VersionedTable(ExpiringTable):
    def __init__(self, node: ToTable, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        assert node.history is not None
        self._history, self._ttl = node.history, node.ttl
        self._versions = Versions(self.store, self.put)
        self._copies = context.copies[node.store]

    def inputs(self) -> list[Callable[..., None]]:
        return [self.expiring(self._copy_version if self.is_copy else self._take_unless_late)]

    def row_at(self, row_key: bytes, time: int) -> Any:
        if time < self.now - self._history:
            # As in Kafka Streams: before the history, only the current row is known.
            row = super().row_at(row_key, time)
            return row if row is not None and row[1] <= time else None
        version = self._versions.latest(row_key, time)
        return self.unless_over(row_key, version, time) if version and version.has_row_at(time) else None

    def catch_up(self) -> bool:
        return self._versions.work(self.now - self._history)

    def expire(self, row_key: bytes, key: Any, timestamp: int) -> None:
        value, changed = self.store.get(row_key)
        self._versions.keep(row_key, Version(value, changed, expired_at=timestamp), timestamp)
        super().expire(row_key, key, timestamp)

    def _take_unless_late(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            return self.context.ignore(self.step)
        # A deletion that came after it may have been forgotten.
        take = self.late if timestamp < self.now - self._history else self._take
        return take(key, value, timestamp, headers)

    def _copy_version(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        row = self.store.get(row_key := encode_key(key))
        if value is None and row is not None and timestamp - row[1] == self._ttl:
            return self.expire(row_key, key, timestamp)
        return self._take(key, value, timestamp, headers)

    def _take(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        versions, row_key = self._versions, encode_key(key)
        latest, has_row = versions.latest(row_key), self.store.get(row_key) is not None
        if latest is not None and timestamp < latest.timestamp:
            versions.keep(row_key, Version(self.context.copy(value), timestamp), latest.timestamp)
            versions.review_at(row_key, timestamp)
            self._tell_copies(key, Version(value, timestamp), headers)
            # A copy's clock may be ahead, so that it has forgotten how the row ended.
            return None if has_row else self._tell_copies(key, latest, headers)
        if latest is not None and latest.timestamp < timestamp:
            if has_row:
                versions.keep(row_key, latest, timestamp)
            else:
                versions.review_at(row_key, timestamp)
        elif latest is not None and not has_row:
            versions.drop(row_key, timestamp)
        if value is None:
            versions.keep(row_key, Version(None, timestamp), timestamp)
        return self.write(key, value, timestamp, headers)

    def _tell_copies(self, key: Any, version: Version, headers: Headers) -> None:
        for send in self._copies:
            send(key, version.value, version.timestamp, headers)
            if version.expired_at is not None:
                send(key, None, version.expired_at, headers)
