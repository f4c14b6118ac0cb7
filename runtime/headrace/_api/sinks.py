"""What users subclass and are handed to write records outside Kafka."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from headrace._api.processors import Record
from headrace._api.windows import Duration


@dataclass(frozen=True)
class SinkBatch:
    """Some records of one partition of the sink's own topic, in order. Iterate over it to get them.

    A record has the same offset however often it is given, so a sink that stores `end` together with the
    data, and leaves out the records below it next time, writes each exactly once.
    """

    source: str
    """Names the series of offsets. It differs for each sink and partition, and after `headrace reset`."""
    start: int
    """The `end` of the batch that was written before this one."""
    end: int
    """Past the offset of its last record."""
    size: int
    read: Callable[[], Iterator[Record]] = field(repr=False)

    def __iter__(self) -> Iterator[Record]:
        return self.read()

    def __len__(self) -> int:
        return self.size


class RecordsRefused(Exception):
    """Raise it from `write`, with nothing of the batch written. Those records then follow onError.

    Give the cause by each record's offset. With one text, Headrace finds them by writing smaller batches.
    """

    def __init__(self, causes: Mapping[int, str] | str) -> None:
        super().__init__(causes)
        self.causes = causes


class Sink:
    """Each thread makes one, and calls it from one background thread.

    Any exception but RecordsRefused means that the target is away. The sink is then closed, and a new one
    is given the batch again.
    """

    roll_after: Duration | None = None
    """If set, records are gathered for this long, and a batch that is given again has the same records."""
    roll_size: int = 32 << 20
    """With `roll_after`: the bytes at which a batch is written sooner."""

    def open(self) -> None:
        """Connect."""

    def write(self, batch: SinkBatch) -> None:
        """Return once the records are stored for good. Only then is the batch's offset committed."""
        raise NotImplementedError

    def close(self) -> None:
        """Disconnect."""
