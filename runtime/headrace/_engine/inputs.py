"""One input partition of a task: its waiting records, its time, and how far it has been processed."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec

from headrace._data.records import Position, RawRecord
from headrace._engine.clocks import StreamTime
from headrace._engine.decoding import Decoded, Decoder
from headrace._errors import StateUnreadableError
from headrace._processors.context import Forward

_FORMAT_KEY, _FORMAT = "headrace", 1
REUSED_BY = "store"
"""In an offset's metadata: the store for which this topic has been the changelog."""


def read_metadata(position: Position) -> dict[str, Any]:
    """Empty for an offset that another tool set."""
    try:
        saved = msgspec.json.decode(position.metadata, type=dict)
    except msgspec.DecodeError:
        return {}
    if saved.get(_FORMAT_KEY, _FORMAT) != _FORMAT:
        raise StateUnreadableError(
            f"the app's offsets have format {saved[_FORMAT_KEY]}, which needs a newer Headrace"
        )
    return saved if _FORMAT_KEY in saved else {}


class Input:
    def __init__(self, topic: str, decode: Decoder, forward: Forward, clock: StreamTime) -> None:
        self.topic = topic
        self.forward = forward
        self.clock = clock
        self.queue: deque[Decoded] = deque()
        self.caught_up = False
        """Whether the log had nothing more than what has been fetched, when it last said."""
        self.empty_at: int | None = None
        """The wall clock when the log last confirmed that. The input is idle only up to then."""
        self.notes: dict[str, Any] = {}
        """What else is committed with the offset."""
        self._decode = decode
        self._fetched_to: int | None = None

    def start_at(self, position: Position) -> None:
        self._fetched_to = position.offset
        self.clock.restore(read_metadata(position))

    def add(self, records: Sequence[RawRecord]) -> None:
        self.queue.extend(self._decode(records))
        self._fetched_to = records[-1].offset() + 1
        self.caught_up = False

    def reach_end(self, offset: int) -> None:
        # The end lies past transaction markers, which would otherwise look like lag for ever.
        self._fetched_to = max(offset, self._fetched_to or 0)
        self.caught_up = True

    @property
    def offset(self) -> int | None:
        """That of the next record to process."""
        return self.queue[0][3].offset() if self.queue else self._fetched_to

    def metadata(self) -> str:
        return msgspec.json.encode({_FORMAT_KEY: _FORMAT, **self.clock.save(), **self.notes}).decode()
