"""dropDuplicates. Each identity has a sorted list of the timestamps of its records that were kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from headrace._api.user_code.functions import KEY_AND_VALUE, Function, as_function
from headrace._api.windows import optional_duration
from headrace._compile.graph.draft import Tip
from headrace._compile.graph.nodes import Node, Stateful
from headrace._serdes.records import Headers
from headrace._serdes.stored.keys import NUMBER_SIZE, decode_key, encode_key
from headrace._state.sorted_lists import SortedLists
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.kit.codegen import compile_function
from headrace._verbs.kit.context import Context, Forward
from headrace._verbs.kit.rows import Rows, rows_of
from headrace._verbs.kit.scope import Scope
from headrace._verbs.kit.verb import StoreOptions, Verb, build
from headrace.model.base import Duration, Expr, TopicName


class DropDuplicatesOptions(StoreOptions):
    by: Expr = "key"
    """Expression for what makes two records the same."""
    within: Duration | None = None
    """How close in event time a duplicate is to the record that was kept. The default is the
    watermark's delay, and with no watermark, for ever."""
    late_topic: TopicName | None = None
    """The topic that takes records that are behind the watermark."""


@dataclass(frozen=True, kw_only=True)
class Identify(Node):
    """Makes (identity,) the key of each record, and [key, value] its value, for a Deduplicate."""

    function: Function

    shown_as = "records under their identities"
    cargo = "identifiedRecords"
    carries_records = True


@dataclass(frozen=True, kw_only=True)
class Deduplicate(Stateful):
    within: int | None

    stored_as = "dropDuplicates"
    carries_records = True
    counted_events = (*Stateful.counted_events, "duplicates")

    @property
    def follows_time(self) -> bool:
        return self.within is not None or self.delay is not None

    @property
    def sees_order(self) -> bool:
        return True


def _drop_duplicates(scope: Scope, options: DropDuplicatesOptions) -> Any:
    return scope.stream().drop_duplicates(**dict(options) | {"by": scope.expression(options.by)})


def add_deduplication(tip: Tip, by: object, store: str, within: object, late_topic: str | None) -> Tip:
    node = Deduplicate(store=store, within=optional_duration(within), late_topic=late_topic)
    if tip.node.delay is None:
        if late_topic is not None:
            raise ValueError("lateTopic needs a watermark, without which no record is late here")
        if within is None:
            tip.draft.warn("its state grows without bound: give it `within`, or give its stream a watermark")
    identified = tip.then(Identify(function=as_function(by, KEY_AND_VALUE)), rekeyed=True, windowed=False)
    return identified.partitioned(store).then(node, rekeyed=True, windowed=tip.windowed)


@build.register
def identify(node: Identify, context: Context, forward: Forward) -> Forward:
    identity_of = compile_function(context, node.step, node.function, node.windowed)
    # In a tuple, None is an identity like any other, where a null key would be dropped.
    return lambda key, value, timestamp, headers: forward(
        (identity_of(key, value, timestamp, headers),), [key, value], timestamp, headers
    )


class Deduplicator(StatefulProcessor):
    def __init__(self, node: Deduplicate, context: Context, forward: Forward) -> None:
        super().__init__(node, context)
        self._forward = forward
        self._within = node.within
        self._watermarked = node.delay is not None
        self._lifetime = node.delay if node.within is None else node.within
        self._expiries = self.timeline(b"X")
        self._kept = SortedLists(self.store, b"K", self.put, int)

    def inputs(self) -> list[Callable[..., None]]:
        return [self._process]

    def catch_up(self) -> bool:
        return self._expiries.take_page(self.now - (self._lifetime or 0), self._forget)

    def contents(self, store: str) -> Iterator[tuple[Any, Any]]:
        for identity, rows in groupby(self._kept.rows(), lambda row: decode_key(row[0])):
            yield identity[0], max(kept[-1] for _, kept in rows)

    def _forget(self, timestamp: int, identity: bytes, _row: bool) -> None:
        self._kept.change(identity, [timestamp])

    def _process(self, identity: Any, record: Any, timestamp: int, headers: Headers) -> None:
        key, value = record
        if self._watermarked and timestamp < self.now:
            return self.late(key, value, timestamp, headers)
        identity = encode_key(identity)
        before = self._kept.up_to(identity, timestamp, 1)
        if (before and self._repeats(before[0], timestamp)) or (
            (after := self._kept.after(identity, timestamp)) is not None and self._repeats(after, timestamp)
        ):
            self.context.counts["duplicates", self.step] += 1
            return None
        expired = []
        if self._lifetime is not None:
            self._expiries.put(timestamp, identity, True)
            # While old records are replayed, time stands still and expires nothing.
            if before and before[0] < self.now - self._lifetime:
                expired = before
                self._expiries.put(before[0], identity, None)
        self._kept.change(identity, expired, timestamp)
        return self._forward(key, value, timestamp, headers)

    def _repeats(self, kept: int, timestamp: int) -> bool:
        if self._lifetime is None or abs(timestamp - kept) <= self._lifetime:
            return True
        # Spark forgets a record as soon as the watermark reaches the end of its delay.
        return self._within is None and kept + self._lifetime > self.now


VERBS = [
    Verb(
        "dropDuplicates",
        DropDuplicatesOptions,
        _drop_duplicates,
        "Keeps the first of the records that are the same, across partitions.",
    )
]
build.register(Deduplicate, Deduplicator)
rows_of.register(Deduplicate, lambda node, store: Rows({b"K": 1, b"X": 1 + NUMBER_SIZE}))
