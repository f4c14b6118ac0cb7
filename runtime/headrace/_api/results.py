"""What an app with no broker has written, as its user reads it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from headrace._serdes.values.windowed import Windowed
from headrace.model.spelling import suggestion


@dataclass(frozen=True)
class OutputRecord:
    key: Any
    """A Windowed, if the result is windowed."""
    value: Any
    timestamp: int
    headers: Mapping[str, str | None] = field(default_factory=dict)
    partition: int = 0


class Results:
    """`results[topic]` gives an output topic's records, in the order in which they were written."""

    def __init__(self, records: Mapping[str, list[OutputRecord]], takes_any_topic: bool = False) -> None:
        self._records = records
        self._takes_any_topic = takes_any_topic

    def __getitem__(self, topic: str) -> list[OutputRecord]:
        if not self._takes_any_topic:
            check_known("output topic", topic, list(self._records))
        return self._records.get(topic, [])

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __repr__(self) -> str:
        sizes = (f"{topic}: {len(each):,} records" for topic, each in self._records.items())
        return f"Results({', '.join(sizes)})"

    def values(self, topic: str) -> list[Any]:
        return [record.value for record in self[topic]]

    def table(self, topic: str) -> dict[Any, Any]:
        """The last value of each key, less the keys that were deleted."""
        rows = {hashable(record.key): record.value for record in self[topic]}
        return {key: value for key, value in rows.items() if value is not None}


def check_known(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise ValueError(f"the topology has no {kind} {name!r}{suggestion(name, tuple(known))}")


def hashable(key: Any) -> Any:
    """Lists become tuples, and objects tuples of their sorted items."""
    if isinstance(key, Windowed):
        return Windowed(hashable(key.key), key.start, key.end)
    if isinstance(key, dict):
        return tuple(sorted((name, hashable(item)) for name, item in key.items()))
    return tuple(map(hashable, key)) if isinstance(key, list | tuple) else key
