"""Chooses which of a task's inputs to read next: the one whose next record has the smallest time.

An input with no record at hand may have an earlier one on its way. So a record passes it only when a
survey that began after that record was written has shown that it has none. There is no time limit, since
giving up would make the answer depend on the brokers' speed.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice

from headrace._engine.decoding import Decoded
from headrace._engine.inputs import Input
from headrace._serdes.values.event_time import END_OF_TIME

Run = tuple[Input, Iterator[Decoded], int, int]
"""An input and its decoded records, then the time and the offset before which its undecoded ones follow."""


class Arrivals:
    """For a task whose records come in the right order as it is."""

    awaited: Input | None = None
    """The input that must be fetched, or surveyed, before the task can go on."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = inputs

    def next_run(self, limit: int) -> Run | None:
        """An input and its records up to another's turn, or None if there are none or they must wait."""
        for source in self._inputs:
            if source.queue or source.undecoded:
                records = islice(iter(source.queue.popleft, None), min(limit, len(source.queue)))
                return source, records, END_OF_TIME, sys.maxsize
        return None


class InputMerger(Arrivals):
    """Of equal times, that of the input given first is taken first."""

    def next_run(self, limit: int) -> Run | None:
        heads = [source.head() for source in self._inputs]
        ranked = [(head[0], rank, head[1]) for rank, head in enumerate(heads) if head]
        if not ranked:
            self.awaited = None
            return None
        time, first, offset = min(ranked)
        chosen, until = self._inputs[first], END_OF_TIME
        below, survey = chosen.written_before(offset)
        for rank, (source, head) in enumerate(zip(self._inputs, heads, strict=True)):
            earliest = source.earliest_unfetched(survey)
            if head and rank != first:
                earliest = min(earliest, head[0])
            until = min(until, earliest + (first <= rank))
            if until <= time:
                self.awaited = source
                return None
        self.awaited = None
        return chosen, islice(chosen.take(until, below, survey), limit), until, below
