"""Runs a plan over the files of --input and --records."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace._cli.files.feed import Feed
from headrace._cli.files.options import InputFile
from headrace._compile.graph.nodes import Call, Export
from headrace._compile.plan.plan import Plan
from headrace._embedded.runner import EmbeddedRunner
from headrace._embedded.topics import LogRecord
from headrace._errors import HeadraceError, RecordFailedError, ServiceUnavailable
from headrace._serdes.records import Outgoing
from headrace._serdes.values.event_time import wall_clock
from headrace._state.directory import StateDirectory


@dataclass(frozen=True)
class FileRun:
    inputs: list[InputFile]
    records: Path | None
    decimal_mark: str | None = None
    partitions: int = 1
    cached: bool = True
    keep_open: bool = False

    @property
    def topics(self) -> list[str]:
        """Those of --input."""
        return [file.topic for file in self.inputs]

    def feed(self, plan: Plan) -> Feed:
        return Feed(plan, self.inputs, self.records, self.decimal_mark, wall_clock())

    def run(
        self, plan: Plan, feed: Feed, output: Callable[[LogRecord], None], **options: Any
    ) -> EmbeddedRunner:
        """Return the closed runner, for its figures."""
        with self.opened(plan, feed, output, **options) as runner:
            self.drive(runner, feed, feed)
        return runner

    @contextlib.contextmanager
    def opened(
        self, plan: Plan, feed: Feed, output: Callable[[LogRecord], None], **options: Any
    ) -> Iterator[EmbeddedRunner]:
        with tempfile.TemporaryDirectory(prefix="headrace-") as directory:
            state = StateDirectory(Path(directory))
            runner = EmbeddedRunner(plan, state, output, feed.now, self.partitions, self.cached, **options)
            with contextlib.closing(runner):
                yield runner

    def drive(self, runner: EmbeddedRunner, feed: Feed, records: Iterable[Outgoing]) -> None:
        """`records` are the feed's."""
        try:
            runner.feed(records)
            (runner.commit if self.keep_open else runner.close_windows)()
        except (RecordFailedError, ServiceUnavailable) as error:
            # With calls or sinks, the failed record may have been read long before.
            is_at_once = not runner.plan.graph.of_type(Call) and not runner.plan.graph.of_type(Export)
            reading = f" (while reading {feed.current.place})" if feed.current and is_at_once else ""
            # Nothing is left to wait, so a script must be able to catch an outage too.
            kind = RecordFailedError if isinstance(error, RecordFailedError) else HeadraceError
            raise kind(f"{error}{reading}") from error.__cause__
