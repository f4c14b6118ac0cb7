"""Runs a plan over the files of --input and --records."""

import contextlib
import heapq
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from headrace._cli.input_files import read_records, read_values
from headrace._data.event_time import wall_clock
from headrace._data.records import Outgoing
from headrace._engine.decoding import decoder_for
from headrace._errors import InvalidInputError
from headrace._log.embedded.runner import EmbeddedRunner
from headrace._log.embedded.topics import LogRecord
from headrace._log.embedded.user_records import UserRecords
from headrace._processors.context import NO_NODES, Context
from headrace._state.directory import StateDirectory
from headrace._topology.analysis import feeds_only_tables
from headrace._topology.nodes import GlobalSource
from headrace._topology.plan import Plan


@dataclass(frozen=True)
class FileRun:
    inputs: list[str]
    records: Path | None
    partitions: int = 1
    cached: bool = True
    keep_open: bool = False

    def run(
        self, plan: Plan, output: Callable[[LogRecord], None], compacted: Collection[str] = ()
    ) -> EmbeddedRunner:
        """Return the closed runner, for its figures."""
        now = wall_clock()
        with tempfile.TemporaryDirectory(prefix="headrace-") as directory:
            state = StateDirectory(Path(directory))
            runner = EmbeddedRunner(plan, state, output, now, self.partitions, self.cached, compacted)
            with contextlib.closing(runner):
                runner.feed(self._read(plan, now))
                (runner.commit if self.keep_open else runner.close_windows)()
        return runner

    def _read(self, plan: Plan, now: int) -> Iterator[Outgoing]:
        """Global tables first; then the files of --input by event time, tables first at ties."""
        coder = UserRecords(plan)
        files = [_topic_and_file(given, coder) for given in self.inputs]
        files.sort(key=lambda file: not feeds_only_tables(plan, plan.readers[file[0]]))
        untimed = [file for file in files if len(files) == 1 or _loads_first(plan, file[0])]
        context = Context(plan, NO_NODES, 0, {}, {}, now)
        decoders = {topic: decoder_for(plan.readers[topic], context) for topic, _ in files}

        def event_time(record: Outgoing) -> int:
            topic, key, value, *_ = record
            return decoders[topic]([LogRecord((topic, 0), 0, key, value, now, None)])[0][2]

        timed = [read_values(*file, coder) for file in files if file not in untimed]
        return chain(
            *(read_values(*file, coder) for file in untimed),
            heapq.merge(*timed, key=event_time),
            read_records(self.records, coder) if self.records else (),
        )


def _loads_first(plan: Plan, topic: str) -> bool:
    """A file's lines have no time of their own, so a table that names none is there from the start."""
    reader = plan.readers[topic]
    return isinstance(reader, GlobalSource) or (reader.timestamp is None and feeds_only_tables(plan, reader))


def _topic_and_file(given: str, coder: UserRecords) -> tuple[str, Path]:
    topic, _, file = given.partition("=")
    if not file:
        raise InvalidInputError(f"--input takes TOPIC=FILE, not {given!r}")
    try:
        coder.source(topic)
    except ValueError as error:
        raise InvalidInputError(f"--input: {error}") from None
    return topic, Path(file).expanduser()
