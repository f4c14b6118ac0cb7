"""Where a topology starts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, overload

from headrace._api.dsl.stream import Stream
from headrace._api.dsl.table import GlobalTable, Table
from headrace._api.processors import Processor, StoreSpec
from headrace._api.results import Results
from headrace._api.upgrades import UpgradeFunction
from headrace._api.windows import Duration, Watermark, optional_duration
from headrace._compile.graph.draft import AnySerde, Draft, Tip
from headrace._compile.graph.nodes import GlobalSource, Source
from headrace._serdes.cdc.connect import Envelope
from headrace._serdes.values.event_time import TimeUnit
from headrace._verbs.kit.sources import EventTime, reader_fields
from headrace._verbs.process.verb import add_process
from headrace.model.durations import parse_duration

Inputs = Mapping[str, Iterable[Any] | str | PathLike[str]]
"""By topic: a file's path, or items that are each a value, a (key, value) or a (key, value, timestamp)."""


class Topology:
    """The steps of a stream app. Call `run`, or name it in a StreamApp's `entrypoint`."""

    def __init__(self) -> None:
        self._draft = Draft()

    def stream(
        self,
        topic: str | Sequence[str] = (),
        *,
        key: AnySerde | None = None,
        value: AnySerde | None = None,
        timestamp: EventTime = None,
        timestamp_unit: TimeUnit | None = None,
        envelope: Envelope | None = None,
        watermark: Watermark | None = None,
        pattern: str | None = None,
    ) -> Stream[Any, Any]:
        """Read one topic, several, or all whose names match a regular expression, as a stream of records."""
        with self._draft.step("stream"):
            delay = None
            if watermark is not None:
                delay = parse_duration(watermark.delay)
                optional_duration(watermark.max_ahead)
                if optional_duration(watermark.idle_after) == 0:
                    raise ValueError("idleAfter must be more than 0")
            reading = reader_fields(topic, key, value, timestamp, timestamp_unit, envelope, pattern)
            source = Source(**reading, watermark=watermark, delay=delay)
            # A topic that appears later may have any number of partitions.
            return Stream(Tip(self._draft, self._draft.add(source), rekeyed=pattern is not None))

    def table(
        self,
        topic: str,
        *,
        store: str,
        key: AnySerde | None = None,
        value: AnySerde | None = None,
        timestamp: EventTime = None,
        timestamp_unit: TimeUnit | None = None,
        envelope: Envelope | None = None,
        ttl: Duration | None = None,
        history: Duration | None = None,
        late_topic: str | None = None,
        version: int | None = None,
        upgrade: UpgradeFunction | None = None,
    ) -> Table[Any, Any]:
        """Read a topic as a table, in which each record replaces the row of its key. See `to_table`."""
        with self._draft.step("table"):
            return self.stream(
                topic,
                key=key,
                value=value,
                timestamp=timestamp,
                timestamp_unit=timestamp_unit,
                envelope=envelope,
            ).to_table(
                store=store, ttl=ttl, history=history, late_topic=late_topic, version=version, upgrade=upgrade
            )

    def global_table(
        self,
        topic: str,
        *,
        store: str,
        key: AnySerde | None = None,
        value: AnySerde | None = None,
        timestamp: EventTime = None,
        timestamp_unit: TimeUnit | None = None,
        envelope: Envelope | None = None,
    ) -> GlobalTable[Any, Any]:
        """Read a whole topic into every thread before processing starts, for joins by any key."""
        with self._draft.step("global_table"):
            node = GlobalSource(
                **reader_fields(topic, key, value, timestamp, timestamp_unit, envelope), store=store
            )
            return GlobalTable(Tip(self._draft, self._draft.add(node)))

    def add_source(self, name: str, topic: str | Sequence[str] = (), **options: Any) -> "Topology":
        """A named source for the Processor API. It takes the options of `stream`."""
        with self._draft.step("source", name):
            self._draft.remember(name, self.stream(topic, **options))
        return self

    def add_processor(
        self,
        name: str,
        processor: Callable[[], Processor],
        *parents: str,
        stores: Sequence[str | StoreSpec] = (),
        tables: Sequence[str] = (),
    ) -> "Topology":
        """A named processor below named sources or processors. It repartitions only to read `tables`."""
        with self._draft.step("processor", name):
            tip = add_process(self._below(parents)._tip, processor, stores, tables, by_key=False)
            self._draft.remember(name, Stream(tip))
        return self

    def add_sink(
        self,
        name: str,
        topic: str,
        *parents: str,
        key: AnySerde | None = None,
        value: AnySerde | None = None,
    ) -> "Topology":
        """A named sink below named sources or processors."""
        with self._draft.step("sink", name):
            self._below(parents).to(topic, key=key, value=value)
            self._draft.remember(name, None)
        return self

    @overload
    def run(
        self, inputs: Inputs, *, key: str | Mapping[str, str] | None = None, partitions: int = 1, **spec: Any
    ) -> Results: ...

    @overload
    def run(
        self,
        *,
        bootstrap_servers: str | None = None,
        application_id: str | None = None,
        threads: int | None = None,
        state_dir: str | PathLike[str] = ...,
        http_port: int | None = None,
        **spec: Any,
    ) -> None: ...

    def run(self, inputs: Inputs | None = None, **options: Any) -> Results | None:
        """Run on lists or files and give the results; or with no inputs, run on Kafka until Ctrl-C.

        `key` names the field that is the key, for all inputs or by topic. Any field of a StreamApp's spec
        can be given too, in snake case.
        """
        from headrace._cli import in_code

        if inputs is not None:
            return in_code.run_on_inputs(self, inputs, **options)
        in_code.run_on_kafka(self, **options)
        return None

    def _below(self, parents: Sequence[str]) -> Stream[Any, Any]:
        if not parents:
            raise ValueError("name at least one parent")
        streams: list[Stream[Any, Any]] = [self._draft.look_up(parent) for parent in parents]
        first, *others = streams
        return first.merge(*others) if others else first
