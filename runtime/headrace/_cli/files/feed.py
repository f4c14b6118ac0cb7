"""The records of several files, in the order in which they go into the log."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from operator import itemgetter
from pathlib import Path

from headrace._cli.files.lines import Lines
from headrace._cli.files.options import InputFile
from headrace._cli.files.records import read_records
from headrace._cli.files.values import read_items, read_values
from headrace._compile.graph.nodes import GlobalSource
from headrace._compile.plan.analysis import feeds_only_tables, is_table_source
from headrace._compile.plan.plan import Plan
from headrace._embedded.topics import LogRecord
from headrace._embedded.user_records import UserRecords
from headrace._engine.decoding import Decoder, decoder_for
from headrace._errors import InvalidInputError
from headrace._instance.logs import command_log
from headrace._serdes.records import Outgoing
from headrace._serdes.values.event_time import END_OF_TIME, UNTIMED
from headrace._verbs.kit.context import NO_NODES, Context


class Feed:
    """Global tables first; then the files of --input by event time, tables first at ties; then --records."""

    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[InputFile],
        records: Path | None,
        decimal_mark: str | None,
        now: int,
    ) -> None:
        self._plan = plan
        self._decimal_mark = decimal_mark
        self.now = now
        self._coder = UserRecords(plan)
        for file in inputs:
            self._check(file)
        in_order = sorted(inputs, key=lambda file: not feeds_only_tables(plan, plan.readers[file.topic]))
        limit = plan.settings.max_record_bytes
        self._inputs = {Lines(file.path, limit): file for file in in_order}
        self._records = [Lines(records, limit)] if records else []
        self.files = [*self._inputs, *self._records]
        if sum(str(file.path) == "-" for file in self.files) > 1:
            raise InvalidInputError("only one file can be -, standard input")
        self.counts: Counter[Lines] = Counter()
        self.current: Lines | None = None
        """The file of the record that was given last, until all have been."""

    def __iter__(self) -> Iterator[Outgoing]:
        context = Context(self._plan, NO_NODES, 0, {}, {}, self.now)
        topics = [file.topic for file in self._inputs.values()]
        decoders = {topic: decoder_for(self._plan.readers[topic], context) for topic in topics}

        untimed = [each for each, file in self._inputs.items() if len(topics) == 1 or self._loads_first(file)]
        timed = [
            self._with_times(each, decoders[file.topic])
            for each, file in self._inputs.items()
            if each not in untimed
        ]
        merged = map(itemgetter(1), heapq.merge(*timed, key=itemgetter(0)))
        for lines, record in chain(*map(self._read, untimed), merged, *map(self._read, self._records)):
            self.current = lines
            self.counts[lines] += 1
            yield record
        self.current = None

    def _with_times(self, lines: Lines, decode: Decoder) -> Iterator[tuple[int, tuple[Lines, Outgoing]]]:
        """A record with no event time of its own goes just before the next of its file, as on Kafka."""
        waiting: list[tuple[Lines, Outgoing]] = []
        reader = self._plan.readers[self._inputs[lines].topic]
        # A table's items with no times are there from the start, as its file's lines would be.
        unstamped = 0 if reader.timestamp is None and feeds_only_tables(self._plan, reader) else self.now
        for entry in self._read(lines):
            waiting.append(entry)
            topic, key, value, given, *_ = entry[1]
            written_at = unstamped if given is None else given
            ((_, _, time, _),) = decode([LogRecord((topic, 0), 0, key, value, written_at, None)])
            if time != UNTIMED:
                yield from zip(repeat(time), waiting)
                waiting = []
        yield from zip(repeat(END_OF_TIME), waiting)

    def _read(self, lines: Lines) -> Iterator[tuple[Lines, Outgoing]]:
        if (file := self._inputs.get(lines)) is None:
            records = read_records(lines, self._coder)
        elif file.items is None:
            records = read_values(file, lines, self._plan, self._coder, self._decimal_mark)
        else:
            records = read_items(file, lines, self._coder)
        return ((lines, record) for record in records)

    def _check(self, file: InputFile) -> None:
        try:
            reader = self._coder.source(file.topic)
        except ValueError as error:
            raise InvalidInputError(f"--input: {error}") from None
        is_table = isinstance(reader, GlobalSource) or is_table_source(
            self._plan, self._plan.sources[file.topic]
        )
        if is_table and file.key_field is None and file.items is None:
            command_log.warning(
                "%s is a table, and its rows need keys: give --key %s=FIELD", *[file.topic] * 2
            )

    def _loads_first(self, file: InputFile) -> bool:
        """A file's lines have no time of their own, so a table that names none is there from the start."""
        reader = self._plan.readers[file.topic]
        has_no_times = reader.timestamp is None and file.items is None
        return isinstance(reader, GlobalSource) or (has_no_times and feeds_only_tables(self._plan, reader))
