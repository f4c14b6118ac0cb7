"""Divides a thread's memory among its caches and queues."""

from dataclasses import dataclass

_MOST_FOR_QUEUES = 64 << 20


@dataclass(frozen=True)
class Shares:
    queues: int
    stores: int

    @classmethod
    def of(cls, budget: int, queues: int | None = None) -> "Shares":
        """Clients cannot be resized, so a running thread keeps its `queues`, and its stores give way."""
        queues = min(_MOST_FOR_QUEUES, budget // 3) if queues is None else queues
        return cls(queues, budget - queues)
