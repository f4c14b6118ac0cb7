"""Limits what one record can turn into at a step whose work cannot be split."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import length_hint
from typing import Any

from headrace._serdes.stored import codec
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError
from headrace._verbs.kit.outbox import weigh

MOST_RECORDS, MOST_BYTES = 500_000, 128 << 20
"""For each 512Mi of the memory limit, and for any less."""
_MEMORY_UNIT = 512 << 20
_CHUNK = 32
_MANY_RECORDS, _MANY_BYTES = 256, 1 << 20


class FanOut:
    """Counts what one step makes of the current record, and weighs what the steps below write for it."""

    def __init__(self, step: str, context: Context, pairs: bool = False) -> None:
        self._step = step
        self._context = context
        self._pairs = pairs
        scale = max(1, (context.plan.settings.memory_limit or 0) / _MEMORY_UNIT)
        self._most_records, self._most_bytes = int(MOST_RECORDS * scale), int(MOST_BYTES * scale)
        self._record: object = None
        self._piece: object = None
        self._records = self._weighed = self._bytes = self._check_at = 0

    def count(self, records: int = 1) -> None:
        """Call before these records are forwarded."""
        context = self._context
        if context.record is self._record and context.piece is self._piece:
            self._records += records
        else:
            self._record, self._piece = context.record, context.piece
            self._records, self._check_at = records, _CHUNK
            self._weighed, self._bytes = len(context.outbox), 0
        if self._records >= self._check_at:
            self._check()

    def each(self, items: Any) -> Iterable[Any]:
        """Counts the items that a user's function returned. Many are drawn only as they are needed."""
        if items is None:
            return ()
        if type(items) is list and len(items) < _CHUNK and not self._pairs:
            self.count(len(items))
            return items.copy()
        try:
            size = length_hint(items)
            # A copy, as the steps below may change what it came from.
            rest = iter([*items] if isinstance(items, (list, set, dict)) else items)
        except Exception as error:
            raise StepError(self._step) from error
        if size > self._most_records:
            raise self._too_many()
        first = self._draw(rest)
        return first if len(first) < _CHUNK else self._in_chunks(first, rest)

    def all(self, items: Any) -> Iterable[Any]:
        """The same, but every item is drawn before the first is given."""
        drawn = self.each(items)
        if isinstance(drawn, (list, tuple)):
            return drawn
        held: list[Any] = []
        size = 0
        for item in drawn:
            # Nothing is written meanwhile, so one item stands for the size of its chunk.
            if len(held) % _CHUNK == 0 and (size := size + _CHUNK * _size_of(item)) > self._most_bytes:
                raise self._too_large()
            held.append(item)
        self._records -= len(held)
        self._check_at = self._records
        return self.each(held)

    def _in_chunks(self, chunk: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
        while chunk:
            yield from chunk
            chunk = self._draw(rest)

    def _draw(self, items: Iterator[Any]) -> list[Any]:
        try:
            chunk = [*islice(items, _CHUNK)]
            for pair in chunk if self._pairs else ():
                if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                    raise TypeError(f"expected (key, value) pairs, and got {pair!r:.60}")
        except Exception as error:
            raise StepError(self._step) from error
        self.count(len(chunk))
        return chunk

    def _check(self) -> None:
        outbox = self._context.outbox
        self._bytes += weigh(outbox[self._weighed :])
        self._weighed = len(outbox)
        self._check_at = min(self._records + _CHUNK, self._most_records + 1)
        if self._records > self._most_records:
            raise self._too_many()
        if self._bytes > self._most_bytes:
            raise self._too_large()
        if self._records > _MANY_RECORDS or self._bytes > _MANY_BYTES:
            # This ends the task's run of records, so that such records do not add up.
            self._context.unfinished = True

    def _too_many(self) -> StepError:
        return self._refusal(f"{self._most_records:,} records")

    def _too_large(self) -> StepError:
        return self._refusal(f"{self._most_bytes >> 20} MiB of output")

    def _refusal(self, limit: str) -> StepError:
        advice = "make fewer at a time, or raise the memory limit in spec.resources"
        return StepError(self._step, f"it makes more than {limit} at once: {advice}")


def _size_of(item: Any) -> int:
    try:
        return len(codec.pack(item))
    except Exception:
        # It need not be storable, as a later step may turn it into something else.
        return sys.getsizeof(item)
