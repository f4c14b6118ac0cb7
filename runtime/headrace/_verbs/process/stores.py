"""The stores that a user's processor sees. Each copies values on the way in and on the way out."""

from collections.abc import Iterator
from typing import Any

from headrace._api.processors import StoreSpec
from headrace._api.windows import optional_duration
from headrace._serdes.stored.keys import (
    AFTER_ALL_KEYS,
    NUMBER_SIZE,
    decode_key,
    decode_number,
    encode_key,
    encode_number,
)
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME
from headrace._serdes.values.windowed import Windowed
from headrace._state.lifetimes import FormerLifetimes, Lifetimes
from headrace._state.store import Store
from headrace._state.timeline import Timeline
from headrace._verbs.kit.base import writer_for
from headrace._verbs.kit.context import Context
from headrace._verbs.process.user_keys import UserKeys
from headrace.model.durations import parse_duration

_ROWS = b"K"


class UserStore:
    time = NO_TIME
    """The event time of the call that a processor is in."""

    def __init__(self, spec: StoreSpec, store: Store, step: str, context: Context) -> None:
        self._store = store
        self._put = writer_for(store, step, context)
        self._retention = optional_duration(spec.retention)
        self._expiries = Timeline(store, b"X", self._put)
        is_old = store.name in context.plan.placement.old_stores
        self._keys = UserKeys(store, _ROWS, spec.type != "keyValue", is_old)

    def note_record(self, keys: tuple[Any, ...]) -> None:
        self._keys.own = keys

    def items(self) -> Iterator[tuple[Any, Any]]:
        return self._scan(b"", AFTER_ALL_KEYS)

    def expire(self, now: int) -> bool:
        """Delete some of the rows that are past their retention. Returns whether more may be left."""
        return self._retention is not None and self._expiries.take_page(now - self._retention, self._forget)

    def work(self, now: int) -> bool:
        """Do a piece of what a ttl, or one that was removed, has left to do. False if nothing is left."""
        return False

    def _forget(self, _time: int, row_key: bytes, _row: bool) -> None:
        self._store.put(_ROWS + row_key, None)

    def _is_there(self, row_key: bytes, value: Any) -> bool:
        return value is not None

    def _read(self, row_key: bytes, default: Any) -> Any:
        value = self._store.get(_ROWS + row_key)
        return deep_copy(value) if self._is_there(row_key, value) else default

    def _write(self, row_key: bytes, value: Any, time: int = 0) -> None:
        self._put(_ROWS + row_key, deep_copy(value))
        if self._retention is not None:
            self._expiries.put(time, row_key, None if value is None else True)

    def _scan(self, low: bytes, high: bytes, reverse: bool = False) -> Iterator[tuple[Any, Any]]:
        rows = self._store.scan(_ROWS + low, _ROWS + high, reverse)
        for row_key, value in rows:
            if self._is_there(row_key[1:], value):
                yield self._user_key(row_key[1:]), deep_copy(value)

    def _user_key(self, row_key: bytes) -> Any:
        return decode_key(row_key)


class _KeyValueStore(UserStore):
    def __init__(self, spec: StoreSpec, store: Store, step: str, context: Context) -> None:
        super().__init__(spec, store, step, context)
        self._former = FormerLifetimes(store)

    def work(self, now: int) -> bool:
        return self._former.work()

    def get(self, key: Any, default: Any = None) -> Any:
        return self._read(self._keys.find(key), default)

    def put(self, key: Any, value: Any) -> None:
        self._write(self._keys.find(key, adds=value is not None), value)

    def delete(self, key: Any) -> None:
        self.put(key, None)

    def range(self, low: Any = None, high: Any = None, *, reverse: bool = False) -> Iterator[tuple[Any, Any]]:
        end = AFTER_ALL_KEYS if high is None else encode_key(high) + b"\x00"
        return self._scan(b"" if low is None else encode_key(low), end, reverse)


class _ExpiringStore(_KeyValueStore):
    def __init__(self, spec: StoreSpec, store: Store, step: str, context: Context) -> None:
        super().__init__(spec, store, step, context)
        self._context = context
        self._now = NO_TIME
        self._lifetimes = Lifetimes(store, parse_duration(spec.ttl), _ROWS, lambda _: NO_TIME)

    def work(self, now: int) -> bool:
        self._now = max(now, self._now)
        return self._lifetimes.work(now, lambda row_key, _: self._write(row_key, None))

    def _is_there(self, row_key: bytes, value: Any) -> bool:
        return value is not None and not self._lifetimes.is_over(row_key, value, self.time)

    def _write(self, row_key: bytes, value: Any, time: int = 0) -> None:
        self._lifetimes.note(row_key, self._store.get(_ROWS + row_key), value, self.time)
        super()._write(row_key, value)
        if value is not None and self.time + self._lifetimes.ttl <= self._now:
            self._context.unfinished = True


class _WindowStore(UserStore):
    def get(self, key: Any, time: int, default: Any = None) -> Any:
        return self._read(_at(self._keys.find(key), time), default)

    def put(self, key: Any, time: int, value: Any) -> None:
        self._write(_at(self._keys.find(key, adds=value is not None), time), value, time)

    def delete(self, key: Any, time: int) -> None:
        self.put(key, time, None)

    def range(
        self, key: Any, earliest: int | None = None, latest: int | None = None, *, reverse: bool = False
    ) -> Iterator[tuple[int, Any]]:
        low, high = NO_TIME if earliest is None else earliest, END_OF_TIME if latest is None else latest
        key = self._keys.find(key)
        return ((time, value) for (_, time), value in self._scan(_at(key, low), _at(key, high + 1), reverse))

    def _user_key(self, row_key: bytes) -> Any:
        return decode_key(row_key), decode_number(row_key[-NUMBER_SIZE:])


class _SessionStore(UserStore):
    def get(self, session: Windowed[Any], default: Any = None) -> Any:
        return self._read(_span(self._keys.find(session.key), session), default)

    def put(self, session: Windowed[Any], value: Any) -> None:
        self._write(_span(self._keys.find(session.key, adds=value is not None), session), value, session.end)

    def delete(self, session: Windowed[Any]) -> None:
        self.put(session, None)

    def range(
        self, key: Any, earliest: int | None = None, latest: int | None = None
    ) -> Iterator[tuple[Windowed[Any], Any]]:
        key = self._keys.find(key)
        sessions = self._scan(_at(key, NO_TIME if earliest is None else earliest), _at(key, END_OF_TIME))
        return ((session, value) for session, value in sessions if latest is None or session.start <= latest)

    def _user_key(self, row_key: bytes) -> Any:
        end, start = (decode_number(row_key[-n * NUMBER_SIZE :]) for n in (2, 1))
        return Windowed(decode_key(row_key), start, end)


def user_store(spec: StoreSpec, store: Store, step: str, context: Context) -> UserStore:
    kinds = {"keyValue": _KeyValueStore, "window": _WindowStore, "session": _SessionStore}
    return (kinds[spec.type] if spec.ttl is None else _ExpiringStore)(spec, store, step, context)


def _at(key: bytes, time: int) -> bytes:
    return key + encode_number(time)


def _span(key: bytes, session: Windowed[Any]) -> bytes:
    return _at(key, session.end) + encode_number(session.start)
