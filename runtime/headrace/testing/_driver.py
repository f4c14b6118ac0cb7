"""The test driver."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from headrace._api.dsl.topology import Topology
from headrace._api.results import OutputRecord, Results, check_known, hashable
from headrace._api.sinks import Sink
from headrace._api.windows import Duration
from headrace._compile.evolution.signing import signatures
from headrace._compile.graph.nodes import Export
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._compile.yaml.loading import load_topology
from headrace._embedded.results import Collector
from headrace._embedded.runner import EmbeddedRunner
from headrace._embedded.shuffled import ShuffledRunner
from headrace._embedded.user_records import UserRecords
from headrace._errors import IncompatibleChangeError
from headrace._serdes.values import event_time
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.event_time import to_timestamp
from headrace._state.directory import DEFAULT_MEMORY, StateDirectory
from headrace._verbs.tables.global_table import shape_mark
from headrace.model.app import record_bytes
from headrace.model.base import SerdeName
from headrace.model.durations import parse_duration
from headrace.model.manifest import parse_app, read_manifest
from headrace.model.signatures import in_brief, misreadings

_PATIENCE_S = 2


class TestDriver:
    """Runs a Topology, a manifest's file, or a manifest as a mapping. Close it, or use it in `with`.

    Each piped record goes through the whole topology at once, but tables hold back updates and output
    stays hidden until a commit, as on Kafka. `cache=False` commits after every record. Options that are
    given replace the manifest's, and `sinks` replace sinks by their names. Records gather before a step that
    makes calls, until the next commit.

    With a seed in `shuffle`, tasks lag, batch, commit and restart at random, as they may on Kafka. Only a
    commit that the test asks for, or a read, waits for all that was piped.
    """

    __test__ = False

    def __init__(
        self,
        app: Topology | str | os.PathLike[str] | Mapping[str, Any],
        *,
        partitions: int = 1,
        cache: bool = True,
        cache_bytes: int = DEFAULT_MEMORY // 2,
        shuffle: int | None = None,
        wall_clock: Any = None,
        optimize: bool | None = None,
        on_error: Literal["fail", "skip"] | None = None,
        dead_letter_topic: str | None = None,
        key_serde: SerdeName | None = None,
        value_serde: SerdeName | None = None,
        max_record_size: int | str | None = None,
        sinks: Mapping[str, Callable[[], Sink]] | None = None,
    ) -> None:
        if partitions < 1:
            raise ValueError("partitions must be at least 1")
        topology, settings = _load(app)
        given = {
            "optimize": optimize,
            "on_error": "skip" if dead_letter_topic else on_error,
            "dead_letter_topic": dead_letter_topic,
            "key_serde": key_serde,
            "value_serde": value_serde,
            "max_record_bytes": None if max_record_size is None else record_bytes(max_record_size),
        }
        changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        self._changes = changes
        self._plan = Plan(topology, replace(settings, **changes))
        self._partitions = partitions
        self._coder = UserRecords(self._plan)
        self._collector = Collector(self._plan)
        for name in sinks or ():
            check_known("sink", name, [node.name for node in self._plan.graph.of_type(Export)])
        self._unread: dict[str, int] = defaultdict(int)
        self._directory = tempfile.TemporaryDirectory(prefix="headrace-")
        state = StateDirectory(Path(self._directory.name))
        state.cache_limit = cache_bytes
        now = event_time.wall_clock() if wall_clock is None else to_timestamp(wall_clock)
        runner = EmbeddedRunner if shuffle is None else partial(ShuffledRunner, shuffle)
        self._runner = runner(
            self._plan,
            state,
            self._collector.collect,
            now,
            partitions,
            cache,
            can_crash=True,
            stand_ins=sinks,
            patience_s=_PATIENCE_S,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def wall_clock(self) -> int:
        """It starts at the real time unless given, and moves only when it is advanced."""
        return self._runner.log.now

    def pipe(
        self,
        topic: str,
        key: Any,
        value: Any,
        timestamp: Any = None,
        *,
        headers: Mapping[str, str | bytes | None] | None = None,
        partition: int | None = None,
    ) -> None:
        """Write a record in the topic's serdes, or as it is if bytes. The default time is the clock's."""
        if partition is not None and not 0 <= partition < self._partitions:
            raise ValueError(f"there is no partition {partition}: the driver has {self._partitions}")
        timestamp = None if timestamp is None else to_timestamp(timestamp)
        self._runner.feed([self._coder.encode(topic, key, value, timestamp, headers, partition)])

    def pipe_all(self, topic: str, records: Iterable[tuple[Any, ...]]) -> None:
        """Pipe each (key, value) or (key, value, timestamp)."""
        for record in records:
            self.pipe(topic, *record)

    def commit(self) -> None:
        self._runner.commit()

    def read(self, topic: str, *, commit: bool = True) -> list[OutputRecord]:
        """The topic's committed records that have not been read yet."""
        records = self._written(commit)[topic]
        start, self._unread[topic] = self._unread[topic], len(records)
        return records[start:]

    def read_table(self, topic: str, *, commit: bool = True) -> dict[Any, Any]:
        """The last value of each key ever written to the topic, less the keys that were deleted."""
        return self._written(commit).table(topic)

    def store(self, name: str) -> dict[Any, Any]:
        """A copy of what a store holds in all partitions, committed or not."""
        check_known(
            "store", name, [*self._plan.stores, *(source.store for source in self._plan.global_sources)]
        )
        return {hashable(key): deep_copy(value) for key, value in self._runner.contents(name)}

    def counts(self, kind: Literal["late", "dropped", "duplicates", "errors"]) -> int:
        """How many records were late, ignored for a null, dropped as duplicates, or failed. Commits."""
        self.commit()
        return sum(count for (each, _), count in self._runner.counts.items() if each == kind)

    def advance_wall_clock(self, duration: Duration) -> None:
        """Fire processing-time timeouts and punctuation, let inputs go idle, and commit."""
        self._runner.advance_wall_clock(parse_duration(duration))

    def advance_event_time(self, timestamp: Any) -> None:
        """Move event time as a record with this timestamp in every input partition would, and commit."""
        self._runner.advance_event_time(to_timestamp(timestamp))

    def close_windows(self) -> None:
        """End event time, as the end of a file does."""
        self._runner.close_windows()

    def crash(self, partition: int | None = None, *, lose_state: bool = False) -> None:
        """Kill the tasks between commits, restore them, and process the uncommitted input again.

        With `lose_state`, the tasks of one partition, or of all, are rebuilt from their changelogs.
        """
        everything = range(2**31)
        self._runner.crash(wiped=(everything if partition is None else [partition]) if lose_state else ())

    def edit(self, app: Topology | str | os.PathLike[str] | Mapping[str, Any]) -> None:
        """Commit, and go on with another topology and the same state, as after a rollout.

        It must read the same topics and have the same global tables. It may drop stores.
        """
        topology, settings = _load(app)
        plan = Plan(topology, replace(settings, **self._changes))
        stored = {each.key: each for each in signatures(self._plan)}
        if refused := [*misreadings(stored, signatures(plan))]:
            raise IncompatibleChangeError(in_brief(refused))
        if _inputs(plan) != _inputs(self._plan):
            raise ValueError("the driver keeps no input, so an edit cannot change topics or global tables")
        self.commit()
        self._plan, self._coder = plan, UserRecords(plan)
        self._collector.follow(plan)
        self._runner.edit(plan)

    def close(self) -> None:
        self._runner.close()
        self._directory.cleanup()

    def _written(self, commit: bool) -> Results:
        if commit:
            self.commit()
        return self._collector.results


def _inputs(plan: Plan) -> object:
    tables = {(table.store, table.topics, shape_mark(table)) for table in plan.global_sources}
    return plan.settings.application_id, plan.sources.keys(), tables


def _load(app: Topology | str | os.PathLike[str] | Mapping[str, Any]) -> tuple[Topology, Settings]:
    if isinstance(app, Topology):
        return app, Settings("test")
    stream_app = parse_app(app) if isinstance(app, Mapping) else read_manifest(Path(app))
    return load_topology(stream_app.spec), Settings.of(stream_app.application_id, stream_app.spec)
