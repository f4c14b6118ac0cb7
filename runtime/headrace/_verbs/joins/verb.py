"""The options of join."""

from typing import Any, Literal

from pydantic import Field

from headrace._api.user_code.expressions import RECORD_VARIABLES
from headrace._api.windows import ResultTime
from headrace._verbs.joins.joiner import JoinType
from headrace._verbs.kit.scope import Scope, as_records
from headrace._verbs.kit.upgrades import UpgradeOptions, upgrade_arguments
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Duration, Expr, Model, Name, TopicName


class JoinWindow(Model):
    type: Literal["tumbling"]
    """The kind of window."""
    size: Duration
    """How long each window is."""
    time_zone: str | None = None
    """An IANA name, such as Europe/Berlin. Windows align to its clocks, not to UTC."""
    offset: Duration | None = None
    """Starts each window this much later."""


class JoinOptions(UpgradeOptions):
    with_: Name = Field(alias="with")
    """The name of the stream, table or global table on the right."""
    type: JoinType = "inner"
    """Which sides give a result even when the other has no match."""
    value: Expr = "{'left': left, 'right': right}"
    """Expression over left and right for the result. A side with no match is None."""
    store: Name | None = None
    """The name of the join's state. A join of a stream with a table needs none."""
    before: Duration | None = None
    """For two streams: how much earlier than the left record the right one may be."""
    after: Duration | None = None
    """For two streams: how much later than the left record the right one may be."""
    grace: Duration | None = None
    """For two streams: how long to wait for records that are out of order."""
    late_topic: TopicName | None = None
    """For two streams: the topic that takes records whose window has closed."""
    foreign_key: Expr | None = None
    """For two tables, or a global table: expression over the left value for the right row's key."""
    until: Expr | None = None
    """For two streams: expression over the left record for the last time at which a right one matches."""
    window: JoinWindow | None = None
    """For two streams: records match if they lie in the same window."""
    result_time: ResultTime | None = None
    """For two streams: a result has the later of its two timestamps (latest, the default), or the last time
    at which its left record could match (end)."""


def _join(scope: Scope, options: JoinOptions) -> Any:
    left: Any = scope.records()
    right = scope.look_up(options.with_)
    if right._kind != "global table":
        as_records(right)
    variables = [name for name in RECORD_VARIABLES if name != "value"]
    variables += ["window"] if options.window else scope.window_variable
    joiner = scope.over(options.value, "left", "right", *variables)
    given = {
        name: getattr(options, name)
        for name in ("type", "store", "before", "after", "grace", "late_topic", "result_time")
    }
    given |= {
        "until": scope.expression(options.until, "left"),
        "window": options.window and dict(options.window),
    }
    foreign_key = scope.expression(options.foreign_key, "left")
    if left._kind == right._kind == "table":
        return left._join(
            right, joiner, foreign_key=foreign_key, **given, **upgrade_arguments(scope, options)
        )
    if left._kind == "table":
        raise ValueError(
            f"a table cannot be joined with a {right._kind}: put toStream before the join, or swap the sides"
        )
    if (options.version, options.upgrade) != (None, None):
        raise ValueError("version and upgrade are for a join of two tables, which stores its results")
    return left.join(right, joiner, foreign_key=foreign_key, **given)


VERBS = [Verb("join", JoinOptions, _join, "Joins with another stream, a table or a global table.")]
