"""How much memory the records take that wait to be sent."""

from collections.abc import Sequence

from headrace._serdes.records import Outgoing

_RECORD_OVERHEAD = 128
_FULL = 8 << 20


def weigh(records: Sequence[Outgoing]) -> int:
    size = _RECORD_OVERHEAD * len(records)
    for _, key, value, _, headers, _ in records:
        size += len(key or b"") + len(value or b"")
        if headers:
            size += sum(len(name) + len(content or b"") for name, content in headers)
    return size


class OutboxGauge:
    """Weighs each record once, however often it is asked, and notices when the outbox has been emptied."""

    def __init__(self, outbox: list[Outgoing]) -> None:
        self._outbox = outbox
        self._count = self._bytes = 0
        self._last: Outgoing | None = None

    def is_full(self) -> bool:
        """Whether it should be sent before more work is done."""
        outbox, count = self._outbox, self._count
        if count and (len(outbox) < count or outbox[count - 1] is not self._last):
            count = self._count = self._bytes = 0
        if len(outbox) > count:
            self._bytes += weigh(outbox[count:])
            self._count, self._last = len(outbox), outbox[-1]
        return self._bytes >= _FULL
