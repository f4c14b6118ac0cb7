"""`version` and `upgrade`: the options, and what gives each store of a task its Upgrader.

A verb has only to put a Shape on its node, and to say with `values_of` where its rows have the user's values.
"""

from collections.abc import Callable, Mapping
from functools import singledispatch
from types import CoroutineType
from typing import Any

from pydantic import Field

from headrace._api.upgrades import HIGHEST_VERSION, Shape
from headrace._api.user_code.async_functions import refuse_result
from headrace._compile.graph.nodes import Node, Repartition, Stateful
from headrace._serdes.records import Headers
from headrace._serdes.values.copying import deep_copy
from headrace._state.row_format import EACH, Upgrader, Values
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.rows import KEY_FIRST
from headrace._verbs.kit.scope import Scope
from headrace.model.base import Expr, Model

Places = Mapping[bytes, Values]

TABLE_VALUES: Places = dict.fromkeys(KEY_FIRST, Values(0, ((0,),)))
"""For rows that are [value, timestamp] under their keys."""

_HEADER = "headrace.version."


class UpgradeOptions(Model):
    version: int | None = Field(None, ge=1, le=HIGHEST_VERSION)
    """The version of the stored values' shape. The default is 1. Raise it when an edit changes that shape."""
    upgrade: Expr | None = None
    """Expression over value, key and version that gives an older stored value in the current shape."""


def upgrade_arguments(scope: Scope, options: UpgradeOptions) -> dict[str, Any]:
    """For the builder."""
    return {
        "version": options.version,
        "upgrade": scope.over(options.upgrade, "value", "acc", "key", "version"),
    }


@singledispatch
def values_of(node: Node, store: str) -> Places:
    """By their prefix, the rows that have the user's values. A node that can have a Shape registers it."""
    raise NotImplementedError(type(node))


def set_upgraders(nodes: tuple[Node, ...], context: Context) -> None:
    for node in nodes:
        for store, shape in node.shapes.items():
            upgrade = _compile(node, shape, context)
            context.stores[store].upgrader = Upgrader(
                store, shape.version, shape.oldest, upgrade, values_of(node, store)
            )


def _compile(node: Node, shape: Shape, context: Context) -> Callable[[Any, Any, int], Any] | None:
    if shape.upgrade is None:
        return None
    writer = FunctionWriter(context, ("key", "value", "version"))
    writer.line("acc = value")
    writer.line(f"return {writer.bare_call(shape.upgrade, node.windowed and not node.runs_a_processor)}")
    function = writer.finish()

    def upgrade(key: Any, value: Any, version: int) -> Any:
        result = function(key, value, version)
        # It may give one object for many keys, which a step would then change in place.
        return refuse_result(result) if type(result) is CoroutineType else deep_copy(result)

    return upgrade


def _keepers(node: Repartition, context: Context) -> list[Stateful]:
    """The steps that store the records of a repartition topic as they are."""
    below = context.plan.graph.children(node)
    return [child for child in below if isinstance(child, Stateful) and child.stores_its_input]


def labelling(node: Repartition, context: Context, write: Forward) -> Forward:
    """A record on its way to a store is one of its values already, so a header gives its version."""
    shapes = {store: shape for keeper in _keepers(node, context) for store, shape in keeper.shapes.items()}
    if not (labels := [(_HEADER + store, b"%d" % shape.version) for store, shape in shapes.items()]):
        return write
    return lambda key, value, timestamp, headers: write(key, value, timestamp, [*(headers or ()), *labels])


def upgrading(parent: Node, child: Node, context: Context, receive: Forward) -> Forward:
    """Wraps what takes a parent's records, if they may come with such a header."""
    if not isinstance(parent, Repartition):
        return receive
    keepers = _keepers(parent, context)
    keeper = next((each for each in keepers if each.id == child.id), None)
    if keeper is None:
        if not any(each.shape for each in keepers):
            return receive
        return lambda key, value, timestamp, headers: receive(key, value, timestamp, _unlabelled(headers))
    upgrader, label = context.stores[keeper.store].upgrader, _HEADER + keeper.store
    # A table's update is [value to add, value to take out].
    path = (EACH,) if context.plan.graph[parent.parents[0]].cargo else ()
    # A store that has never been at version 1 may have been added to a topic that had records.
    unless_said = b"1" if upgrader.oldest == 1 else b"%d" % upgrader.version
    is_plain = keeper.shape is None

    def take(key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if is_plain and not headers:
            return receive(key, value, timestamp, headers)
        if (version := int(dict(headers or ()).get(label) or unless_said)) != upgrader.version:
            upgrader.check(version)
            value = value if key is None else upgrader.upgraded(key, deep_copy(value), version, path)
        return receive(key, value, timestamp, _unlabelled(headers))

    return take


def _unlabelled(headers: Headers) -> Headers:
    return [each for each in headers or () if not each[0].startswith(_HEADER)] or None
