"""Copies stores from their files to their changelogs, a part in each commit.

A store's task does not run meanwhile, so its rows stand still. Each commit records in the ledger how far the
copy has got, and until the last one the store's old home is the one that counts.
"""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from headrace._engine.commit import TopicPartition
from headrace._kafka.tasks.ledger.log import Ledger
from headrace._kafka.tasks.ledger.records import Home
from headrace._kafka.tasks.writer import KafkaWriter
from headrace._serdes.records import Position, RawRecord
from headrace._state.chain import PAST_ALL_ROWS
from headrace._state.disk import CHECKPOINT_KEY, Row
from headrace._state.store import Store

_FIRST_PAGE, _LARGEST_PAGE = 4, 512
# A row costs time as well as bytes, however small it is.
_ROW_OVERHEAD = 100
_FIRST_STEP_BYTES, _LEAST_STEP_BYTES = 256 << 10, 16 << 10
_QUICK_STEP_S = 0.25


@dataclass(eq=False)
class Move:
    store: Store
    kept_as: str
    changelog: TopicPartition
    home: Home
    """To record with the next commit. With no `moving_to`, that commit ends the move."""
    positions: Mapping[TopicPartition, Position]
    """Of the store's task. Committing them proves that the thread still has the task."""
    strays: set[bytes] = field(default_factory=set)
    """Keys that the changelog has from before, and the store has not."""
    copied: int = 0

    def note_strays(self, records: Sequence[RawRecord], _: int) -> None:
        for record in records:
            if record.value() is None:
                self.strays.discard(record.key())
            elif (key := record.key()) and self.store.disk.get(key) is None:
                self.strays.add(key)

    @property
    def has_rows(self) -> bool:
        return self.home.moving_to is not None and (bool(self.strays) or self.home.moved < PAST_ALL_ROWS)

    def next_rows(self, count: int) -> list[Row]:
        if self.strays:
            return [(self.strays.pop(), None) for _ in range(min(count, len(self.strays)))]
        rows = self.store.disk.page(self.home.moved, PAST_ALL_ROWS, count)
        self.home = replace(self.home, moved=rows[-1][0] + b"\x00" if len(rows) == count else PAST_ALL_ROWS)
        self.copied += len(rows)
        return [row for row in rows if row[0] != CHECKPOINT_KEY]


class StoreMoves:
    def __init__(self, ledger: Ledger, most_bytes: int) -> None:
        self._ledger = ledger
        self._most_bytes = most_bytes
        self._step_bytes = _FIRST_STEP_BYTES
        self._moves: list[Move] = []

    def carry_out(self, move: Move) -> Generator[None]:
        """Ends once its rows and its home are committed. If a commit fails, the thread closes the task."""
        self._moves.append(move)
        try:
            while move in self._moves:
                yield
        finally:
            if move in self._moves:
                self._moves.remove(move)

    def step(self, writer: KafkaWriter, commit: Callable[[], None]) -> None:
        if not self._moves:
            return
        started, size = time.monotonic(), self._step_bytes
        # The step after a slow or failed one is smaller, so that slow brokers cannot fail it for ever.
        self._step_bytes = max(_LEAST_STEP_BYTES, size // 2)
        room, finished = size, []
        for move in self._moves:
            room -= _send_rows(move, writer, room)
            self._ledger.follow(move.kept_as, move.changelog[1], move.home)
            writer.commit_also(move.positions)
            if move.has_rows:
                break
            finished.append(move)
        commit()
        self._moves = [move for move in self._moves if move not in finished]
        if time.monotonic() - started < _QUICK_STEP_S:
            self._step_bytes = min(self._most_bytes, size * 2 if room <= 0 else size)


def _send_rows(move: Move, writer: KafkaWriter, room: int) -> int:
    sent, count = 0, _FIRST_PAGE
    while sent < room and move.has_rows:
        rows = move.next_rows(count)
        writer.send_changes(move.changelog, rows)
        size = sum(_ROW_OVERHEAD + len(key) + len(value or b"") for key, value in rows)
        sent += size
        count = max(1, min(count * 2, _LARGEST_PAGE, (room - sent) * count // (size or 1)))
    return sent
