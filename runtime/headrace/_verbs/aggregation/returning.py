"""An aggregation with a ttl whose groups have members, which take many pieces of work to delete."""

from collections.abc import Callable
from typing import Any

from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import encode_key
from headrace._verbs.aggregation.aggregators import StreamAggregator
from headrace._verbs.aggregation.node import Aggregate
from headrace._verbs.kit.backlog import Backlog
from headrace._verbs.kit.context import Context, ForwardUpdate


class ReturningGroups(StreamAggregator):
    """A record that finds its group expired is put off until the old members have gone."""

    def __init__(self, node: Aggregate, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        (self._take,) = super().inputs()
        self._put_off = Backlog(self.store, self.put, context)
        self._may_put_off = node.ttl is not None and self.has_members

    def inputs(self) -> list[Callable[..., None]]:
        return [self._receive if self._may_put_off else self._take]

    def work(self) -> bool:
        if not self._put_off:
            return super().work()
        key, _, timestamp, _ = job = self._put_off.first
        if not self.sweeper.work() and self._makes_way(key, timestamp):
            self._put_off.guarded(self._take, *job)
            self._put_off.finish_first()
        return True

    def _receive(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        if not self._put_off and self._makes_way(key, timestamp):
            return self._take(key, value, timestamp, headers)
        return self._put_off.add([key, self.context.copy(value), timestamp, headers])

    def _makes_way(self, key: Any, timestamp: int) -> bool:
        if key is None:
            return True
        self.expire_if_over(group := encode_key(key), timestamp)
        return not self.sweeper.is_sweeping(group)
