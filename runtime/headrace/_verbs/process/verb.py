"""The options and the node of process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from headrace._api.processors import StoreSpec, StoreType
from headrace._api.user_code.functions import Function, as_constant
from headrace._api.windows import optional_duration
from headrace._compile.graph.draft import Tip, check_choice
from headrace._compile.graph.nodes import Node
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, decode_number
from headrace._state.disk import Disk
from headrace._verbs.kit.layouts import Entry, Layout, layout_of
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Duration, Expr, Model, Name
from headrace.model.signatures import Traits


class UserStoreOptions(Model):
    name: Name
    """The store's name. Processors that name the same store share it."""
    type: StoreType = "keyValue"
    """The kind of store."""
    retention: Duration | None = None
    """For a window or session store: how long rows are kept, in event time. The default is for ever."""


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
    """Its stores: each a name, or {name, type: keyValue, window or session, retention}."""


@dataclass(frozen=True, kw_only=True)
class Process(Node):
    processor: Function
    """Gives the user's class or factory when it is called with no arguments."""
    stores: tuple[StoreSpec, ...]
    by_key: bool = False
    """Whether equal keys must reach one task. If not, it takes each partition as it is."""

    runs_a_processor = True

    @property
    def store_names(self) -> tuple[str, ...]:
        return tuple(store.name for store in self.stores)

    @property
    def claims(self) -> Mapping[str, object]:
        return {store.name: store for store in self.stores}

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


def _process(scope: Scope, options: ProcessOptions) -> Any:
    stores = [StoreSpec(**dict(store)) for store in options.stores]
    return scope.stream().process(scope.over(options.processor), stores=stores)


def store_specs(stores: Sequence[str | StoreSpec]) -> tuple[StoreSpec, ...]:
    if isinstance(stores, str):
        raise ValueError(f"stores takes a list, such as [{stores!r}]")
    specs = tuple(dict.fromkeys(StoreSpec(store) if isinstance(store, str) else store for store in stores))
    if len({spec.name for spec in specs}) < len(specs):
        raise ValueError("two of its stores have the same name")
    for spec in specs:
        check_choice("a kind of store", spec.type, StoreType)
        if optional_duration(spec.retention) is not None and spec.type == "keyValue":
            raise ValueError(f"{spec.name} is a keyValue store, which has no retention")
    return specs


def add_process(tip: Tip, processor: object, stores: Sequence[str | StoreSpec], by_key: bool = False) -> Tip:
    node = Process(processor=as_constant(processor), stores=store_specs(stores), by_key=by_key)
    return tip.then(node, rekeyed=True, windowed=False)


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
layout_of.register(Process, lambda node, store: _OF_PROCESSORS[node.spec_of(store).type])
