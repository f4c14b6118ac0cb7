"""Divides a thread's memory among its caches and queues."""

from dataclasses import dataclass

_MOST_FOR_QUEUES = 64 << 20
_FEWEST_NEW_OBJECTS, _MOST_NEW_OBJECTS, _BUDGET_PER_NEW_OBJECT = 50_000, 500_000, 2000


@dataclass(frozen=True)
class Shares:
    queues: int
    stores: int

    @classmethod
    def of(cls, budget: int, queues: int | None = None) -> "Shares":
        """Clients cannot be resized, so a running thread keeps its `queues`, and its stores give way."""
        queues = min(_MOST_FOR_QUEUES, budget // 3) if queues is None else queues
        return cls(queues, budget - queues)


def collection_thresholds(budget: int) -> tuple[int, int, int]:
    """Most new objects go at the next commit, and few are in cycles, so a collection before it is wasted."""
    return min(max(_FEWEST_NEW_OBJECTS, budget // _BUDGET_PER_NEW_OBJECT), _MOST_NEW_OBJECTS), 20, 100
