"""Each workload's input, and its batch answer. Shares no code with any system under test."""

import itertools
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from tests.samples import book_lines

Record = tuple[bytes, bytes, int]
_START = 1_700_000_040_000
_EVENTS_PER_SECOND = 2000
_WINDOW_MS, _GAP_MS, _HOUR_MS = 60_000, 10_000, 3_600_000


@dataclass(frozen=True)
class Workload:
    name: str
    records: int
    keys: int = 10_000
    partitions: int = 4

    @property
    def label(self) -> str:
        return f"{self.name}-{self.records}-{self.keys}-{self.partitions}"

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
                last = self._time(self.records) + _HOUR_MS
                closing = ((b"user-%d" % key, order(0, key, 0), last) for key in range(self.keys))
                return {"input": itertools.chain(self._orders(), closing)}
            case "join":
                users = ((b"user-%d" % key, _user(key), _START - 1) for key in range(self.keys))
                return {"table": users, "input": self._orders()}
        return {"input": self._orders()}

    def expected(self) -> Any:
        inputs = self.inputs()
        if self.name == "wordcount":
            lines = (line.decode().lower() for _, line, _ in inputs["input"])
            return Counter(word for line in lines for word in re.findall(r"\w+", line) if word != "the")
        orders = ((key.decode(), msgspec.json.decode(value), time) for key, value, time in self._orders())
        return _ANSWERS[self.name](orders, inputs)

    def result(self, output: Iterable[tuple[bytes, bytes | None]]) -> Any:
        """A system's output, in the form of `expected`."""
        if self.name in ("map", "join"):
            return _digest((key.decode(), msgspec.json.decode(value or b"")) for key, value in output)
        table = dict(output)
        if self.name not in ("window", "session"):
            return {key.decode(): int(value) for key, value in table.items() if value is not None}
        rows = ((msgspec.json.decode(key), int(value)) for key, value in table.items() if value is not None)
        end = self._time(self.records)
        return {(window["key"], window["start"]): total for window, total in rows if window["start"] <= end}

    def _time(self, number: int) -> int:
        # With more keys, events come faster, so that each key has as many in a window.
        return _START + number * 1000 // (_EVENTS_PER_SECOND * max(1, self.keys // 10_000))

    def _orders(self) -> Iterator[Record]:
        chance = random.Random(1)
        for number in range(self.records):
            # A large prime visits every key once, in no useful order, before any is repeated.
            key = (
                number * 2_654_435_761 % self.keys if self.name == "bigstate" else chance.randrange(self.keys)
            )
            yield b"user-%d" % key, order(number, key, chance.randrange(100)), self._time(number)


def order(number: int, user: int, amount: int) -> bytes:
    """About 100 bytes."""
    shape = b'{"id":%d,"user":"user-%d","amount":%d,"currency":"EUR","item":"sku-%d","status":"accepted"}'
    return shape % (number, user, amount, number * 7919 % 100_000)


def _user(key: int) -> bytes:
    return json.dumps({"name": f"Customer {key}", "region": f"region-{key % 17}", "tier": key % 3}).encode()


def _digest(rows: Iterable[tuple[str, Any]]) -> tuple[int, int]:
    """How many rows there are, and a sum that any changed, lost or repeated one would alter."""
    count = total = 0
    for row in rows:
        count += 1
        total += hash(msgspec.json.encode(row, order="sorted"))
    return count, total


Orders = Iterable[tuple[str, Any, int]]


def _mapped(orders: Orders, _: Any) -> Any:
    return _digest((key, o | {"amount": o["amount"] * 100}) for key, o, _ in orders if o["amount"] >= 10)


def _joined(orders: Orders, inputs: dict[str, Iterable[Record]]) -> Any:
    regions = {key.decode(): json.loads(user)["region"] for key, user, _ in inputs["table"]}
    return _digest((key, each | {"region": regions[key]}) for key, each, _ in orders)


def _window_sums(orders: Orders, _: Any) -> Any:
    sums: dict[tuple[str, int], int] = defaultdict(int)
    for key, each, time in orders:
        sums[key, time - time % _WINDOW_MS] += each["amount"]
    return sums


def _session_counts(orders: Orders, _: Any) -> Any:
    counts: Counter[tuple[str, int]] = Counter()
    sessions: dict[str, tuple[int, int]] = {}
    for key, _, time in orders:
        start, end = sessions.get(key, (time, time))
        sessions[key] = (start if time - end <= _GAP_MS else time, time)
        counts[key, sessions[key][0]] += 1
    return counts


_ANSWERS: dict[str, Callable[[Orders, Any], Any]] = {
    "map": _mapped,
    "join": _joined,
    "window": _window_sums,
    "session": _session_counts,
    "bigstate": lambda orders, _: Counter(key for key, _, _ in orders),
}

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("map", 1_500_000),
        Workload("window", 1_500_000),
        Workload("wordcount", 150_000),
        Workload("join", 1_000_000, keys=100_000),
        Workload("session", 500_000),
        Workload("bigstate", 5_500_000, keys=5_000_000),
    )
}
