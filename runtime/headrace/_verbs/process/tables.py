"""The tables that a processor reads. Their own steps write them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from headrace._compile.graph.nodes import Node, Stateful
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_key, encode_key
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.event_time import NO_TIME
from headrace._state.store import Store
from headrace._state.versions import keys_with_versions
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.lookups import LookupAt, global_lookup, lookup_at, lookup_for
from headrace._verbs.kit.routing import home_of_keys
from headrace._verbs.process.verb import Process

Partitioners = Mapping[str, Callable[[bytes, int], int]]


class TableReader:
    """What users know as TableStore. `time` is that of the record at hand."""

    def __init__(self, name: str, store: Store, lookup: LookupAt, time: Callable[[], int]) -> None:
        self._name = name
        self._store = store
        self._lookup = lookup
        self._time = time

    def get(self, key: Any, default: Any = None) -> Any:
        value, _ = self._lookup(key, self._time())
        return default if value is None else deep_copy(value)

    def range(self, low: Any = None, high: Any = None, *, reverse: bool = False) -> Iterator[tuple[Any, Any]]:
        start = b"" if low is None else encode_key(low)
        end = AFTER_ALL_KEYS if high is None else encode_key(high) + AFTER_ALL_KEYS
        for row_key in self._row_keys(start, end, reverse):
            value, _ = self._lookup(key := decode_key(row_key), self._time())
            if value is not None:
                yield key, deep_copy(value)

    def put(self, *_: Any) -> NoReturn:
        raise ValueError(f"{self._name!r} is a table, which a processor can only read")

    delete = put

    def _row_keys(self, start: bytes, end: bytes, reverse: bool) -> Iterator[bytes]:
        return (row_key for row_key, _ in self._store.scan(start, end, reverse))


class _VersionsReader(TableReader):
    def _row_keys(self, start: bytes, end: bytes, reverse: bool) -> Iterator[bytes]:
        # A row that has been deleted since the record's time is only among the versions.
        return keys_with_versions(self._store, start, end, reverse)


def table_readers(
    node: Process, context: Context, time: Callable[[], int], partitioners: Partitioners
) -> dict[str, TableReader]:
    readers = {
        name: TableReader(name, context.global_stores[name], global_lookup(name, context), time)
        for name in node.global_stores
    }
    # The plan may have put a copy in a table's place.
    for name, table in zip(node.tables, context.plan.graph.parents(node)[1:], strict=True):
        assert isinstance(table, Stateful)
        lookup = _only_at_home(name, _lookup_at_any_time(table, context), node, context, partitioners)
        kind = TableReader if table.history is None else _VersionsReader
        readers[name] = kind(name, context.stores[table.store], lookup, time)
    return readers


def _lookup_at_any_time(table: Node, context: Context) -> LookupAt:
    """Before its first record a processor has no time, and reads the current rows."""
    current, timed = lookup_for(table, context), lookup_at(table, context)
    return lambda key, time: current(key) if time == NO_TIME else timed(key, time)


def _only_at_home(
    name: str, lookup: LookupAt, node: Node, context: Context, partitioners: Partitioners
) -> LookupAt:
    """A key of another partition would seem to have no row."""
    plan = context.plan
    feed = plan.feeds(node)[0]
    group, count = plan.key_group(feed), context.partition_counts[plan.topics_of(feed)[0]]
    # The rows of an earlier release lie wherever their producer put them.
    if count == 1 or group is None or plan.has_old_keys(group):
        return lookup
    home, chosen = home_of_keys(plan, group), plan.partitioner(group)
    hashes = [partitioners[chosen]] if chosen else partitioners.values()

    def checked(key: Any, time: int) -> tuple[Any, int]:
        row = lookup(key, time)
        if (
            row[0] is None
            and key is not None
            and all(h(home(key), count) != context.partition for h in hashes)
        ):
            raise ValueError(
                f"the key {key!r:.80} of the table {name!r} is in another partition, which this task cannot "
                "read. Make it the record's key with selectKey before this step, or use a globalTable"
            )
        return row

    return checked
