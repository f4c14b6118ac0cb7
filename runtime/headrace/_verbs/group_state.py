"""mapGroupsWithState and flatMapGroupsWithState.

A key's row is [state, timeout, timestamp of its last record]. Timeouts are also rows of a timeline. One
that is set in the past waits for time to move again: it is filed under the event time at which it was set,
which is then a fourth item of the key's row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from headrace._api.upgrades import Shape
from headrace._api.user_code.functions import Function, as_constant
from headrace._compile.graph.draft import Tip, check_choice
from headrace._compile.graph.nodes import Stateful
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, NUMBER_SIZE, decode_key, encode_key, encode_number
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.event_time import END_OF_TIME, NO_TIME, to_timestamp
from headrace._state.row_format import Values
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.codegen import evaluate_callable
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.fan_out import FanOut
from headrace._verbs.kit.layouts import Entry, Layout, keyed_as, layout_of
from headrace._verbs.kit.rows import Rows, rows_of
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.upgrades import UpgradeOptions, upgrade_arguments, values_of
from headrace._verbs.kit.verb import StoreOptions, Verb, build
from headrace.model.base import Expr, TopicName
from headrace.model.durations import parse_duration
from headrace.model.signatures import Traits

_STATE = b"K"
# No key starts with this, so these come first at their time.
_OVERDUE = b"\x00"


TimeoutType = Literal["none", "processingTime", "eventTime"]


class GroupStateOptions(UpgradeOptions, StoreOptions):
    function: Expr
    """A function of (key, values, state), usually a name in spec.code."""
    timeout: TimeoutType = "none"
    """The clock of the timeouts that the function sets. eventTime needs a watermark."""
    output_mode: Literal["update", "append"] = "update"
    """Whether results replace earlier ones of their key. Every result is written in both modes."""
    late_topic: TopicName | None = None
    """With eventTime: the topic that takes records that are behind the watermark."""


@dataclass(frozen=True, kw_only=True)
class WithGroupState(Stateful):
    function: Function
    """Gives the user's function when it is called with no arguments."""
    flat: bool
    timeout: TimeoutType

    stored_as = "groupState"

    @property
    def follows_time(self) -> bool:
        return True

    @property
    def row_traits(self) -> Traits:
        return {} if self.timeout == "none" else {"timeout": self.timeout}


def _group_state(method: str) -> Callable[[Scope, Any], Any]:
    return lambda scope, options: getattr(scope.grouped_stream(), method)(
        **dict(options) | {"function": scope.over(options.function)} | upgrade_arguments(scope, options)
    )


def add_group_state(
    tip: Tip,
    function: object,
    store: str,
    flat: bool,
    timeout: TimeoutType,
    late_topic: str | None,
    shape: Shape | None,
) -> Tip:
    if check_choice("a timeout", timeout, TimeoutType) == "eventTime" and tip.node.delay is None:
        raise ValueError("an eventTime timeout needs a watermark on the stream, or it would never fire")
    if late_topic is not None and timeout != "eventTime":
        raise ValueError("lateTopic needs `timeout: eventTime`, without which no record is late here")
    node = WithGroupState(
        store=store,
        function=as_constant(function),
        flat=flat,
        timeout=timeout,
        late_topic=late_topic,
        shape=shape,
    )
    return tip.partitioned(store).then(node)


class _State:
    """What users know as GroupState."""

    def __init__(self, owner: "GroupStateProcessor", value: Any, timestamp: int, timed_out: bool) -> None:
        self.value = value
        self.timeout: int | None = None
        self.timestamp = timestamp
        self.has_timed_out = timed_out
        self.processing_time = owner.context.wall_clock
        self.watermark = owner.now if owner.node.delay is not None and owner.now > NO_TIME else None
        self._clock = owner.node.timeout

    @property
    def exists(self) -> bool:
        return self.value is not None

    def get(self, default: Any = None) -> Any:
        return default if self.value is None else deep_copy(self.value)

    def update(self, value: Any) -> None:
        if value is None:
            raise ValueError("the state cannot be None: call remove()")
        self.value = deep_copy(value)

    def remove(self) -> None:
        self.value = None

    def set_timeout_duration(self, duration: Any) -> None:
        if self._clock == "none":
            raise ValueError("to set a timeout, give the step `timeout: processingTime` or `eventTime`")
        milliseconds = duration if type(duration) is int else parse_duration(duration)
        if milliseconds <= 0:
            raise ValueError("a timeout's duration must be more than 0")
        self.timeout = (self.timestamp if self._clock == "eventTime" else self.processing_time) + milliseconds

    def set_timeout_timestamp(self, timestamp: Any) -> None:
        if self._clock != "eventTime":
            raise ValueError("to set a timeout's timestamp, give the step `timeout: eventTime`")
        # Once the input has ended, a timeout can no longer fire, whatever time it is given.
        self.timeout = None if self.watermark == END_OF_TIME else to_timestamp(timestamp)


class GroupStateProcessor(StatefulProcessor):
    def __init__(self, node: WithGroupState, context: Context, forward: Forward) -> None:
        super().__init__(node, context)
        self.node = node
        self._forward = forward
        self._function = evaluate_callable(context, node.step, node.function)
        self._timeouts = self.timeline(b"T")
        self._ticked_at = NO_TIME
        self._fan_out = FanOut(node.step, context)

    def inputs(self) -> list[Callable[..., None]]:
        return [self._process]

    def tick(self, wall_clock: int) -> None:
        if self.node.timeout == "processingTime" and self._timeouts.first_before(wall_clock + 1):
            self._ticked_at = wall_clock
            self.context.unfinished = True

    def work(self) -> bool:
        return super().work() or self._timeouts.take_page(self._ticked_at + 1, self._time_out, 1)

    def catch_up(self) -> bool:
        return self.node.timeout == "eventTime" and self._timeouts.take_page(self.now, self._time_out, 1)

    @property
    def waits_for_wall_clock(self) -> bool:
        return self.node.timeout == "processingTime" and any(self._timeouts.rows())

    @property
    def waits_for_event_time(self) -> bool:
        return self.node.timeout == "eventTime" and any(self._timeouts.rows())

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        rows = self.store.scan(_STATE, _STATE + AFTER_ALL_KEYS)
        return ((decode_key(key, 1), row[0]) for key, row in rows if row[0] is not None)

    def _process(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if key is None:
            self.context.ignore(self.step)
        elif self.node.timeout == "eventTime" and timestamp < self.now:
            self.late(key, value, timestamp, headers)
        else:
            self._call(key, [value], timestamp, headers)

    def _time_out(self, _filed_at: int, suffix: bytes, _row: bool) -> None:
        key_bytes = suffix[1 + NUMBER_SIZE :] if suffix.startswith(_OVERDUE) else suffix
        value, due, last, *_ = self.store.get(_STATE + key_bytes)
        self.store.put(_STATE + key_bytes, None if value is None else [value, None, last])
        if self.node.timeout != "eventTime":
            due = max(last, self.now if self.now < END_OF_TIME else 0)
        self.context.guarded_result(self._call, decode_key(key_bytes), [], due, None)

    def _file(self, key_bytes: bytes, timeout: int, filed_at: list[int], row: bool | None) -> None:
        if filed_at:
            self._timeouts.put(filed_at[0], _OVERDUE + encode_number(timeout) + key_bytes, row)
        else:
            self._timeouts.put(timeout, key_bytes, row)

    def _call(self, key: Any, values: list[Any], timestamp: int, headers: Headers) -> None:
        key_bytes = encode_key(key)
        value, timeout, _, *filed_at = self.store.get(_STATE + key_bytes) or (None, None, None)
        state = _State(self, value, timestamp, timed_out=not values)
        try:
            returned = self._function(key, values, state)
            if self.node.flat and isinstance(returned, dict | str):
                raise TypeError(f"return a list of results, or yield them, not a {type(returned).__name__}")
        except Exception as error:
            raise StepError(self.step) from error
        # All are drawn first, since a generator may change the state until it ends.
        results = self._fan_out.all(returned) if self.node.flat else () if returned is None else (returned,)
        if timeout != state.timeout:
            if timeout is not None:
                self._file(key_bytes, timeout, filed_at, None)
            filed_at = []
            if state.timeout is not None:
                if self.node.timeout == "eventTime" and state.timeout < self.now:
                    filed_at = [self.now]
                self._file(key_bytes, state.timeout, filed_at, True)
        is_empty = state.value is None and state.timeout is None
        self.put(_STATE + key_bytes, None if is_empty else [state.value, state.timeout, timestamp, *filed_at])
        for result in results:
            self._forward(key, result, timestamp, headers)


@layout_of.register
def _layout(node: WithGroupState, store: str) -> Layout:
    return keyed_as(
        node, Layout("keyValue", lambda key, row, _: [Entry(decode_key(key), row[0], row[2])], b"K")
    )


@rows_of.register
def _rows(node: WithGroupState, store: str) -> Rows:
    def key_start(row_key: bytes) -> int:
        after_time = 1 + NUMBER_SIZE
        return 2 * after_time if row_key.startswith(_OVERDUE, after_time) else after_time

    return Rows({_STATE: 1, b"T": key_start})


VERBS = [
    Verb(
        "mapGroupsWithState",
        GroupStateOptions,
        _group_state("map_groups_with_state"),
        "After groupBy: calls a function with each record and its key's state, for at most one result.",
    ),
    Verb(
        "flatMapGroupsWithState",
        GroupStateOptions,
        _group_state("flat_map_groups_with_state"),
        "After groupBy: calls a function with each record and its key's state, for any number of results.",
    ),
]
build.register(WithGroupState, GroupStateProcessor)
values_of.register(WithGroupState, lambda node, store: {_STATE: Values(1, ((0,),))})
