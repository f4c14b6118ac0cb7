"""table and toTable, which hold their rows as they are given."""

from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import Stateful, ToTable
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.layouts import layout_of, table_layout
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.sources import SourceOptions, source_arguments
from headrace._verbs.kit.updates import Updates
from headrace._verbs.kit.verb import StoreOptions, Verb, build
from headrace.model.base import Name, TopicName


class TableOptions(SourceOptions):
    topic: TopicName
    """The topic to read."""
    store: Name
    """The name of the store that holds the rows."""


def _table(scope: Scope, options: TableOptions) -> Any:
    return scope.topology.table(options.topic, store=options.store, **source_arguments(scope, options))


def _to_table(scope: Scope, options: StoreOptions) -> Any:
    return scope.stream().to_table(store=options.store)


class StoredTable(StatefulProcessor):
    def __init__(self, node: Stateful, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context)
        self.updates = Updates(node, context, forward)
        self._send = self.updates.send

    def inputs(self) -> list[Callable[..., None]]:
        return [self.write]

    def write(
        self, key: Any, value: Any, timestamp: int, headers: Headers, quiet_if_absent: bool = False
    ) -> None:
        if key is None:
            return self.context.ignore(self.step)
        row_key = encode_key(key)
        old, _ = self.store.get(row_key) or (None, 0)
        if quiet_if_absent and value is None and old is None:
            return None
        value = self.context.copy(value)
        self.put(row_key, None if value is None else [value, timestamp])
        return self._send(row_key, key, value, timestamp, headers, old)


VERBS = [
    Verb(
        "table",
        TableOptions,
        _table,
        "Reads a topic as a table, in which each record replaces the row of its key.",
        is_source=True,
    ),
    Verb(
        "toTable",
        StoreOptions,
        _to_table,
        "Turns a stream into a table, in which each record replaces the row of its key.",
    ),
]
build.register(ToTable, StoredTable)
layout_of.register(ToTable, table_layout)
