"""Adds the nodes of each kind of join, and refuses options that do not belong to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from headrace._api.upgrades import checked_shape
from headrace._api.user_code.expressions import Expression
from headrace._api.user_code.functions import VALUE, Function, Signatures, as_function
from headrace._api.windows import ResultTime, Window, optional_duration
from headrace._compile.graph.draft import Tip, check_choice
from headrace._compile.graph.nodes import Repartition, Stateful
from headrace._verbs.joins.foreign_key import ForeignKeyJoin, Subscribe, Subscriptions
from headrace._verbs.joins.joiner import JoinType, StreamsJoin
from headrace._verbs.joins.lookups import GlobalJoin, StreamTableJoin
from headrace._verbs.joins.streams import StreamJoin
from headrace._verbs.joins.tables import TableJoin
from headrace._verbs.joins.until import UntilJoin
from headrace._verbs.joins.windowed import WindowJoin
from headrace._verbs.tables.global_table import stored_table

_JOINER: Signatures = (("left", "right"), ("key", "left", "right"))
_WINDOW_OPTIONS = ("size", "offset", "time_zone")


@dataclass(frozen=True)
class JoinRequest:
    left: Tip
    right: Tip
    value: object
    type: JoinType
    store: str | None
    foreign_key: object = None
    before: object = None
    after: object = None
    grace: object = None
    late_topic: str | None = None
    until: object = None
    window: object = None
    result_time: ResultTime | None = None
    version: object = None
    upgrade: object = None

    def common(self, what: str, allowed: tuple[str, ...], outer: bool) -> dict[str, Any]:
        options = {
            "foreignKey": self.foreign_key,
            "before": self.before,
            "after": self.after,
            "grace": self.grace,
            "lateTopic": self.late_topic,
            "until": self.until,
            "window": self.window,
            "resultTime": self.result_time,
        }
        if extra := [name for name, given in options.items() if given is not None and name not in allowed]:
            hint = "; put selectKey before the join" if extra[0] == "foreignKey" else ""
            raise ValueError(f"a join {what} takes no {extra[0]}{hint}")
        if check_choice("a type of join", self.type, JoinType) == "outer" and not outer:
            raise ValueError(f"a join {what} is inner or left, not outer")
        if self.left.draft is not self.right.draft:
            raise ValueError("its inputs belong to different topologies")
        return {"type": self.type, "joiner": as_function(self.value, _JOINER)}

    def required_store(self) -> str:
        if self.store is None:
            raise ValueError("this join keeps state, so it needs a store")
        return self.store


def join_streams(request: JoinRequest) -> Tip:
    what, bounds, make_node = _bound_of(request)
    common = request.common(what, (*bounds, "grace", "lateTopic", "resultTime"), outer=True)
    store, grace = request.required_store(), optional_duration(request.grace)
    left, right = request.left, request.right
    if left.windowed != right.windowed:
        raise ValueError("only one of its streams has windowed keys: give it plain ones with selectKey")
    if grace is None and (left.node.delay, right.node.delay) != (None, None):
        grace = 0
    if grace is None:
        nulls = "" if request.type == "inner" else ", and it never writes a record that has no match"
        left.draft.warn(f"with no grace and no watermark its state grows without bound{nulls}")
    stamps_end = check_choice("a resultTime", request.result_time or "latest", ResultTime) == "end"
    if stamps_end and (left.node.delay, right.node.delay) == (None, None):
        left.draft.warn(
            "its results are stamped ahead, so with no watermark they may close windows below early"
        )
    node = make_node(**common, store=store, grace=grace, stamps_end=stamps_end, late_topic=request.late_topic)
    left = left.partitioned(f"{store}-left", keeps_null_keys=request.type != "inner")
    return left.then(node, right.partitioned(f"{store}-right", keeps_null_keys=request.type == "outer"))


def _bound_of(request: JoinRequest) -> tuple[str, tuple[str, ...], Callable[..., StreamsJoin]]:
    """What a join of two streams is called, the options that bound it, and what makes its node."""
    before, after = optional_duration(request.before), optional_duration(request.after)
    if request.window is not None:
        if request.left.windowed:
            raise ValueError("its keys already have windows: join them with `after: 0s`, or use selectKey")
        return "within a window", ("window",), partial(WindowJoin, window=_window(request.window))
    if request.until is not None:
        until = as_function(request.until, VALUE)
        if isinstance(until, Expression) and not until.variables:
            raise ValueError(
                "until is a time in each record, such as value.expires: for a duration, use after"
            )
        return "with until", ("until", "before"), partial(UntilJoin, until=until, before=before or 0)
    if before is None and after is None:
        raise ValueError(
            "a join of two streams needs before or after, until or window, to say which records match"
        )
    return "of two streams", ("before", "after"), partial(StreamJoin, before=before or 0, after=after or 0)


def _window(given: object) -> Window:
    if not isinstance(given, Mapping) or given.get("type") != "tumbling":
        raise ValueError("its window must be such as {'type': 'tumbling', 'size': '10s'}")
    if extra := sorted(given.keys() - {"type", *_WINDOW_OPTIONS}):
        raise ValueError(f"its window takes type, size, offset and time_zone, not {extra[0]}")
    options: dict[str, Any] = {name: given.get(name) for name in _WINDOW_OPTIONS}
    return Window.checked("tumbling", advance=None, grace=None, **options)


def join_stream_with_table(request: JoinRequest) -> Tip:
    common = request.common("of a stream with a table", (), outer=False)
    _refuse_windowed_table(request.right)
    name = request.store or f"{_nearest_store(request.right)}-join"
    left = request.left.partitioned(name, keeps_null_keys=request.type == "left")
    return left.then(StreamTableJoin(**common), request.right)


def join_stream_with_global_table(request: JoinRequest) -> Tip:
    common = request.common("with a global table", ("foreignKey",), outer=False)
    table = stored_table(request.right)
    foreign_key = None if request.foreign_key is None else _foreign_key(request)
    return request.left.then(GlobalJoin(**common, global_store=table.store, foreign_key=foreign_key))


def join_tables(request: JoinRequest) -> Tip:
    left, right = request.left, request.right
    _refuse_windowed_table(left)
    _refuse_windowed_table(right)
    shape = checked_shape(request.version, request.upgrade)
    if request.foreign_key is None:
        common = request.common("of two tables", (), outer=True)
        return left.then(TableJoin(**common, store=request.required_store(), shape=shape), right)

    common = request.common("on a foreign key", ("foreignKey",), outer=False)
    store, foreign_key = request.required_store(), _foreign_key(request)
    asked = left.then(Subscribe(foreign_key=foreign_key)).then(Repartition(name=f"{store}-requests"))
    answered = asked.then(Subscriptions(store=f"{store}-subscriptions"), right)
    answers = answered.then(Repartition(name=f"{store}-answers"))
    return left.then(ForeignKeyJoin(**common, store=store, foreign_key=foreign_key, shape=shape), answers)


def _foreign_key(request: JoinRequest) -> Function:
    return as_function(request.foreign_key, VALUE)


def _refuse_windowed_table(table: Tip) -> None:
    if table.windowed:
        raise ValueError("a windowed table's rows go when their windows close: use toStream, and join that")


def _nearest_store(table: Tip) -> str:
    node = table.node
    while not isinstance(node, Stateful):
        node = table.draft.nodes[node.parents[0]]
    return node.store
