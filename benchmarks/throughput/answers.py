"""Each workload's batch answer. Shares no code with any system under test."""

import functools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from benchmarks.throughput.workloads import Workload, order

Output = Iterable[tuple[bytes, bytes | None]]
_WINDOW_MS, _GAP_MS = 60_000, 10_000


class _Order(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """Its hash does not depend on the order in which a system writes the fields."""

    id: int
    user: str
    amount: int
    currency: str
    item: str
    status: str
    region: str | msgspec.UnsetType = msgspec.UNSET


class _Window(msgspec.Struct, gc=False):
    key: str
    start: int


_decode_order = msgspec.json.Decoder(_Order).decode
_decode_window = msgspec.json.Decoder(_Window).decode


def is_right(workload: Workload, output: Output) -> bool:
    try:
        result = _result(workload, output)
    except (msgspec.DecodeError, ValueError):
        return False
    return result == _expected(workload)


def _result(workload: Workload, output: Output) -> Any:
    """A system's output, in the form of the answer."""
    if workload.name in ("map", "join"):
        return _digest((key, _decode_order(value or b"")) for key, value in output)
    totals = ((key, int(value)) for key, value in dict(output).items() if value is not None)
    if workload.name not in ("window", "session"):
        return dict(totals)
    windows, end = ((_decode_window(key), total) for key, total in totals), workload.end_time
    return {(window.key, window.start): total for window, total in windows if window.start <= end}


# A round has at most two workloads, and an answer can take hundreds of megabytes.
@functools.lru_cache(maxsize=2)
def _expected(workload: Workload) -> Any:
    return _ANSWERS[workload.name](workload)


def _digest(rows: Iterable[tuple[bytes, _Order]]) -> tuple[int, int]:
    """How many rows there are, and a sum that any changed, lost or repeated one would alter."""
    hashes = list(map(hash, rows))
    return len(hashes), sum(hashes)


def _mapped(workload: Workload) -> Any:
    return _digest(
        (b"user-%d" % user, _decode_order(order(number, user, amount * 100)))
        for number, user, amount, _ in workload.events()
        if amount >= 10
    )


def _joined(workload: Workload) -> Any:
    inputs = workload.inputs()
    regions = {key: json.loads(user)["region"] for key, user, _ in inputs["table"]}
    return _digest(
        (key, msgspec.structs.replace(_decode_order(value), region=regions[key]))
        for key, value, _ in inputs["input"]
    )


def _word_counts(workload: Workload) -> Any:
    counts: Counter[bytes] = Counter()
    for line, repeats in Counter(line for _, line, _ in workload.inputs()["input"]).items():
        for word in _words(line.decode()):
            counts[word.encode()] += repeats
    return dict(counts)


def _words(line: str) -> Iterator[str]:
    return (word for word in re.findall(r"\w+", line.lower()) if word != "the")


def _window_sums(workload: Workload) -> Any:
    sums: dict[tuple[str, int], int] = defaultdict(int)
    for _, user, amount, time in workload.events():
        sums[f"user-{user}", time - time % _WINDOW_MS] += amount
    return sums


def _session_counts(workload: Workload) -> Any:
    counts: dict[tuple[str, int], int] = defaultdict(int)
    sessions: dict[int, tuple[int, int]] = {}
    for _, user, _, time in workload.events():
        start, end = sessions.get(user, (time, time))
        sessions[user] = (start if time - end <= _GAP_MS else time, time)
        counts[f"user-{user}", sessions[user][0]] += 1
    return counts


_ANSWERS: dict[str, Callable[[Workload], Any]] = {
    "map": _mapped,
    "join": _joined,
    "wordcount": _word_counts,
    "window": _window_sums,
    "session": _session_counts,
    "bigstate": lambda workload: Counter(b"user-%d" % user for _, user, _, _ in workload.events()),
}
