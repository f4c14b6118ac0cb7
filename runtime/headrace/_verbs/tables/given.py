"""table and toTable, which hold their rows as they are given."""

from collections.abc import Callable
from typing import Any

from headrace._api.upgrades import Shape
from headrace._api.user_code.expressions import Expression
from headrace._api.windows import optional_duration
from headrace._compile.graph.draft import Tip
from headrace._compile.graph.nodes import Source, ToTable
from headrace._state.purge import Purge
from headrace._state.row_format import Values
from headrace._state.versions import ENDINGS, VERSIONS
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.expiry import checked_ttl
from headrace._verbs.kit.layouts import layout_of, table_layout
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.sources import SourceOptions, source_arguments
from headrace._verbs.kit.upgrades import TABLE_VALUES, UpgradeOptions, upgrade_arguments, values_of
from headrace._verbs.kit.verb import Built, StoreOptions, Verb, build
from headrace._verbs.tables.stored import ExpiringTable
from headrace._verbs.tables.versioned import VersionedTable
from headrace.model.base import Duration, Model, Name, TopicName


class _Expiry(Model):
    ttl: Duration | None = None
    """How long after its last change a row is deleted, in event time. Later steps get a tombstone. The
    default is never."""
    history: Duration | None = None
    """How long a row's earlier versions are kept, in event time. A stream's record is then joined with the
    row as it was at the record's time, and an older row never replaces a newer."""
    late_topic: TopicName | None = None
    """With history: the topic that takes records that are older than the history."""


class _Keeping(UpgradeOptions, _Expiry):
    def keeping(self, scope: Scope) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _Expiry.model_fields} | upgrade_arguments(scope, self)


class _TopicAndStore(SourceOptions):
    topic: TopicName
    """The topic to read."""
    store: Name
    """The name of the store that holds the rows."""


class TableOptions(_Keeping, _TopicAndStore):
    pass


class ToTableOptions(_Keeping, StoreOptions):
    pass


def _table(scope: Scope, options: TableOptions) -> Any:
    reading = source_arguments(scope, options)
    return scope.topology.table(options.topic, store=options.store, **reading, **options.keeping(scope))


def _to_table(scope: Scope, options: ToTableOptions) -> Any:
    return scope.stream().to_table(store=options.store, **options.keeping(scope))


def add_table(
    tip: Tip, store: str, ttl: object, history: object, late_topic: str | None, shape: Shape | None
) -> Tip:
    if late_topic is not None and history is None:
        raise ValueError("lateTopic needs history, without which no record is late here")
    stamp = tip.node.timestamp if isinstance(tip.node, Source) else None
    if isinstance(stamp, Expression) and not stamp.variables and (ttl, history) != (None, None):
        raise ValueError(
            f"ttl and history go by the rows' times, and `timestamp: {stamp.source}` gives all the same"
        )
    node = ToTable(
        store=store,
        ttl=checked_ttl(ttl),
        history=optional_duration(history),
        late_topic=late_topic,
        shape=shape,
    )
    return tip.partitioned(store).then(node)


class LatestTable(ExpiringTable):
    """Each record replaces the row of its key, whatever their times."""

    def __init__(self, node: ToTable, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._former_versions = Purge(self.store, VERSIONS, ENDINGS)

    def inputs(self) -> list[Callable[..., None]]:
        return [self.expiring(self.write)]

    def work(self) -> bool:
        return self._former_versions.work() or super().work()


@build.register
def _stored_table(node: ToTable, context: Context, forward: ForwardUpdate) -> Built:
    return (LatestTable if node.history is None else VersionedTable)(node, context, forward)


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
        ToTableOptions,
        _to_table,
        "Turns a stream into a table, in which each record replaces the row of its key.",
    ),
]
layout_of.register(ToTable, table_layout)
values_of.register(ToTable, lambda node, store: {**TABLE_VALUES, VERSIONS: Values(len(VERSIONS), ((0,),))})
