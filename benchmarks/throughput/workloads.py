"""Each workload's input. Shares no code with any system under test."""

import itertools
import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tests.samples import book_lines

Record = tuple[bytes, bytes, int]
_START = 1_700_000_040_000
_EVENTS_PER_SECOND = 2000
_HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Workload:
    name: str
    records: int
    keys: int = 10_000
    partitions: int = 4

    @property
    def label(self) -> str:
        return f"{self.name}-{self.records}-{self.keys}-{self.partitions}"

    @property
    def end_time(self) -> int:
        return _START + self.records * 1000 // self._events_per_second

    def scaled(self, factor: float) -> "Workload":
        """Fewer or more records, over the same keys."""
        return replace(self, records=int(self.records * factor))

    def warm_up(self) -> "Workload":
        """Enough to have the JVM compile the same code paths."""
        return replace(self, records=min(self.records, 1_500_000), keys=min(self.keys, 100_000))

    def inputs(self) -> dict[str, Iterable[Record]]:
        match self.name:
            case "wordcount":
                lines = itertools.cycle(line.encode() for line in book_lines() if line)
                return {"input": ((b"%d" % n, next(lines), _START + n) for n in range(self.records))}
            case "window" | "session":
                # An hour later each key has one more record, which closes its windows in every system.
                last = self.end_time + _HOUR_MS
                closing = ((b"user-%d" % key, order(0, key, 0), last) for key in range(self.keys))
                return {"input": itertools.chain(self._orders(), closing)}
            case "join":
                users = ((b"user-%d" % key, _user(key), _START - 1) for key in range(self.keys))
                return {"table": users, "input": self._orders()}
        return {"input": self._orders()}

    def events(self) -> Iterator[tuple[int, int, int, int]]:
        """The number, the user, the amount and the time of each order."""
        below, keys, rate = random.Random(1).randrange, self.keys, self._events_per_second
        is_scattered = self.name == "bigstate"
        for number in range(self.records):
            # A large prime visits every key once, in no useful order, before any is repeated.
            user = number * 2_654_435_761 % keys if is_scattered else below(keys)
            yield number, user, below(100), _START + number * 1000 // rate

    @property
    def _events_per_second(self) -> int:
        # With more keys, events come faster, so that a full window has 12 for each key. The input then spans
        # less time: 1.5 million records over 100,000 keys fill only one window and a quarter of the next.
        return _EVENTS_PER_SECOND * max(1, self.keys // 10_000)

    def _orders(self) -> Iterator[Record]:
        for number, user, amount, time in self.events():
            yield b"user-%d" % user, order(number, user, amount), time


def order(number: int, user: int, amount: int) -> bytes:
    """About 100 bytes."""
    shape = b'{"id":%d,"user":"user-%d","amount":%d,"currency":"EUR","item":"sku-%d","status":"accepted"}'
    return shape % (number, user, amount, number * 7919 % 100_000)


def _user(key: int) -> bytes:
    return json.dumps({"name": f"Customer {key}", "region": f"region-{key % 17}", "tier": key % 3}).encode()


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("map", 1_500_000),
        Workload("window", 1_500_000),
        Workload("wordcount", 400_000),
        Workload("join", 1_000_000, keys=100_000),
        Workload("session", 500_000),
        Workload("bigstate", 5_500_000, keys=5_000_000),
    )
}
