"""The options and the node of process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from headrace._api.processors import StoreSpec, StoreType
from headrace._api.upgrades import Shape, checked_shape
from headrace._api.user_code.functions import Function, as_constant
from headrace._api.windows import optional_duration
from headrace._compile.graph.draft import Tip, check_choice
from headrace._compile.graph.nodes import GlobalSource, Node, Stateful, ToTable
from headrace._errors import BadValueError
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, decode_number
from headrace._state.disk import Disk
from headrace._state.row_format import Values
from headrace._verbs.joins.foreign_key import ForeignKeyJoin
from headrace._verbs.joins.tables import TableJoin
from headrace._verbs.kit.expiry import checked_ttl
from headrace._verbs.kit.layouts import Entry, Layout, layout_of
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.upgrades import UpgradeOptions, upgrade_arguments, values_of
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Duration, Expr, Model, Name
from headrace.model.signatures import Traits
from headrace.model.spelling import suggestion


class UserStoreOptions(UpgradeOptions):
    name: Name
    """The store's name. Processors that name the same store share it."""
    type: StoreType = "keyValue"
    """The kind of store."""
    retention: Duration | None = None
    """For a window or session store: how long rows are kept, in event time. The default is for ever."""
    ttl: Duration | None = None
    """For a keyValue store: how long after it was last put a row is deleted, in event time. The default is
    never."""


def _expand_store_name(store: Any) -> Any:
    return {"name": store} if isinstance(store, str) else store


class ProcessOptions(Model):
    processor: Expr
    """A subclass of headrace.Processor, or a function that makes one, usually a name in spec.code."""
    stores: list[
        Annotated[
            UserStoreOptions,
            BeforeValidator(_expand_store_name),
            WithJsonSchema({"$comment": "name or mapping", "x-kubernetes-preserve-unknown-fields": True}),
        ]
    ] = Field([], max_length=100)
    """Its stores: each a name, or {name, type: keyValue, window or session, retention, ttl, version,
    upgrade}."""
    tables: list[Name] = Field([], max_length=100)
    """The stores of earlier tables and global tables that it reads, by name."""


@dataclass(frozen=True, kw_only=True)
class Process(Node):
    processor: Function
    """Gives the user's class or factory when it is called with no arguments."""
    stores: tuple[StoreSpec, ...]
    by_key: bool = False
    """Whether equal keys must reach one task. If not, it takes each partition as it is."""
    tables: tuple[str, ...] = ()
    """The name by which it knows each parent after the first."""
    global_tables: tuple[str, ...] = ()

    runs_a_processor = True

    @property
    def global_stores(self) -> tuple[str, ...]:
        return self.global_tables

    @property
    def store_names(self) -> tuple[str, ...]:
        return tuple(store.name for store in self.stores)

    @property
    def claims(self) -> Mapping[str, object]:
        return {store.name: store for store in self.stores}

    @property
    def shapes(self) -> Mapping[str, Shape]:
        checked = {store.name: checked_shape(store.version, store.upgrade) for store in self.stores}
        return {name: shape for name, shape in checked.items() if shape}

    @property
    def follows_time(self) -> bool:
        return True

    @property
    def needs_keys_together(self) -> bool:
        return self.by_key

    def store_traits(self, store: str) -> Traits:
        return {"step": "process", "storeType": self.spec_of(store).type}

    def spec_of(self, store: str) -> StoreSpec:
        return next(spec for spec in self.stores if spec.name == store)


@dataclass(frozen=True, kw_only=True)
class ProcessWithTables(Process):
    looks_up = True


def _process(scope: Scope, options: ProcessOptions) -> Any:
    stores = [StoreSpec(**dict(store) | upgrade_arguments(scope, store)) for store in options.stores]
    return scope.stream().process(scope.over(options.processor), stores=stores, tables=options.tables)


def store_specs(stores: Sequence[str | StoreSpec]) -> tuple[StoreSpec, ...]:
    if isinstance(stores, str):
        raise ValueError(f"stores takes a list, such as [{stores!r}]")
    specs = tuple(dict.fromkeys(StoreSpec(store) if isinstance(store, str) else store for store in stores))
    if len({spec.name for spec in specs}) < len(specs):
        raise ValueError("two of its stores have the same name")
    for spec in specs:
        check_choice("a kind of store", spec.type, StoreType)
        checked_shape(spec.version, spec.upgrade)
        if optional_duration(spec.retention) is not None and spec.type == "keyValue":
            raise ValueError(f"{spec.name} is a keyValue store, which has no retention: give it a ttl")
        if checked_ttl(spec.ttl) is not None and spec.type != "keyValue":
            raise ValueError(f"{spec.name} is a {spec.type} store, which has no ttl: give it a retention")
    return specs


def add_process(
    tip: Tip, processor: object, stores: Sequence[str | StoreSpec], tables: Sequence[str], by_key: bool
) -> Tip:
    """With `by_key`, its own stores need equal keys in one task. A table that is not global always does."""
    specs, known = store_specs(stores), _tables_so_far(tip)
    if isinstance(tables, str):
        raise ValueError(f"tables takes a list, such as [{tables!r}]")
    for spec in specs:
        if spec.name in known:
            owner = f"the store {spec.name!r} already belongs to {known[spec.name].step}"
            raise BadValueError(f"{owner}. To read that table, list it in `tables`", spec.name)
    read = {name: _readable_table(name, known) for name in tables}
    local = {name: Tip(tip.draft, table) for name, table in read.items() if isinstance(table, Stateful)}
    node = (ProcessWithTables if local else Process)(
        processor=as_constant(processor),
        stores=specs,
        by_key=bool(local or (by_key and specs)),
        tables=tuple(local),
        global_tables=tuple(name for name in read if name not in local),
    )
    if node.by_key:
        tip = tip.partitioned(specs[0].name if specs else f"{min(local)}-readers", keeps_null_keys=True)
    return tip.then(node, *local.values(), rekeyed=True, windowed=False)


def _tables_so_far(tip: Tip) -> dict[str, Stateful | GlobalSource]:
    return {
        node.store: node
        for node in tip.draft.nodes
        if isinstance(node, GlobalSource) or (isinstance(node, Stateful) and _gives_a_table(node))
    }


def _gives_a_table(node: Stateful) -> bool:
    return node.folds or isinstance(node, ToTable | TableJoin | ForeignKeyJoin)


def _readable_table(name: object, known: Mapping[str, Stateful | GlobalSource]) -> Stateful | GlobalSource:
    if not isinstance(name, str):
        raise ValueError("tables takes the names of the tables' stores")
    if name not in known:
        raise BadValueError(f"no earlier table has the store {name!r}{suggestion(name, known)}", name)
    table = known[name]
    if isinstance(table, Stateful) and (
        (layout := layout_of(table, name)) is None or layout.type != "keyValue"
    ):
        raise BadValueError(f"{name!r} is a windowed table, whose rows go when their windows close", name)
    return table


def _of_a_processor(numbers: int) -> Callable[[bytes, Any, Disk], list[Entry]]:
    """Its keys end in nothing, in a window's time, or in a session's end and start."""

    def entries(key: bytes, value: Any, _: Disk) -> list[Entry]:
        span = [decode_number(key, len(key) - place * NUMBER_SIZE) for place in range(1, numbers + 1)]
        return [Entry(decode_key(key), value, None, *span)]

    return entries


_OF_PROCESSORS = {
    "keyValue": Layout("keyValue", _of_a_processor(0), b"K"),
    "window": Layout("window", _of_a_processor(1), b"K", has_times=True),
    "session": Layout("session", _of_a_processor(2), b"K", has_times=True),
}

VERBS = [
    Verb(
        "process", ProcessOptions, _process, "Runs a processor, which has stores, timers and named children."
    )
]
values_of.register(Process, lambda node, store: {b"K": Values(1, ((),))})
layout_of.register(Process, lambda node, store: _OF_PROCESSORS[node.spec_of(store).type])
