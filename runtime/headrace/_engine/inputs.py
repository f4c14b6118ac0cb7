"""One input partition of a task: its waiting records, and how far it has been processed."""

from collections import deque
from collections.abc import Sequence

from headrace._data.records import RawRecord
from headrace._engine.decoding import Decoded, Decoder
from headrace._processors.context import Forward


class Input:
    def __init__(self, topic: str, decode: Decoder, forward: Forward) -> None:
        self.topic = topic
        self.forward = forward
        self.queue: deque[Decoded] = deque()
        self.caught_up = False
        """Whether the log has nothing more than what has been fetched."""
        self._decode = decode
        self._fetched_to: int | None = None

    def start_at(self, offset: int) -> None:
        self._fetched_to = offset

    def add(self, records: Sequence[RawRecord]) -> None:
        self.queue.extend(self._decode(records))
        self._fetched_to = records[-1].offset() + 1
        self.caught_up = False

    def reach_end(self, offset: int) -> None:
        # The end lies past transaction markers, which would otherwise look like lag for ever.
        self._fetched_to = max(offset, self._fetched_to or 0)
        self.caught_up = True

    @property
    def position(self) -> int | None:
        """The offset of the next record to process."""
        return self.queue[0][3].offset() if self.queue else self._fetched_to
