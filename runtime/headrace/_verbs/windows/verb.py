"""The options of window. It adds no node: the aggregation that follows takes it."""

from typing import Annotated, Any

from pydantic import WithJsonSchema

from headrace._api.windows import ResultTime, WindowType
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.verb import Verb
from headrace.model.base import Duration, Model, TopicName

# The window's type decides which is meant, so the builder checks it.
DurationOrCount = Annotated[
    Any, WithJsonSchema({"$comment": "duration or integer", "x-kubernetes-int-or-string": True})
]


class WindowOptions(Model):
    type: WindowType
    """The kind of window."""
    size: DurationOrCount = None
    """A duration, or a number of records for a count window. A session has none."""
    advance: DurationOrCount = None
    """How far apart hopping windows, or overlapping count windows, start."""
    gap: Duration | None = None
    """The inactivity that ends a session."""
    grace: Duration | None = None
    """How long a window stays open after its end. With no grace and no watermark it never closes."""
    late_topic: TopicName | None = None
    """The topic that takes records whose windows have all closed."""
    time_zone: str | None = None
    """An IANA name, such as Europe/Berlin. Tumbling and hopping windows align to its clocks, not to UTC."""
    offset: Duration | None = None
    """Starts tumbling and hopping windows this much later: with 6h, a day runs from 06:00."""
    result_time: ResultTime = "latest"
    """A result's timestamp: that of the window's latest record, or with end, its last millisecond."""


def _window(scope: Scope, options: WindowOptions) -> Any:
    return scope.grouped_stream().window(**dict(options))


VERBS = [
    Verb("window", WindowOptions, _window, "After groupBy: aggregates each window of each key on its own.")
]
