"""Divides an instance's memory among its threads, and a thread's among its caches and queues."""

from dataclasses import dataclass

MIB = 1 << 20
# Python, librdkafka and RocksDB with nothing in them, with room for a batch and for user code.
_SUPERVISOR, _THREAD = 64 * MIB, 112 * MIB
_WITHOUT_A_LIMIT, _LEAST = 192 * MIB, 24 * MIB
_MOST_FOR_QUEUES = 64 * MIB
# Python's objects can only be estimated, and freed memory is not always given back.
_USABLE = 0.7


def thread_budget(limit: int | None, threads: int) -> int:
    """The bytes that one thread may fill with decoded rows, RocksDB's blocks and Kafka's queues."""
    if limit is None:
        return _WITHOUT_A_LIMIT
    return max(_LEAST, int(((limit - _SUPERVISOR) / max(threads, 1) - _THREAD) * _USABLE))


def is_too_small(limit: int | None, threads: int) -> bool:
    return limit is not None and limit < _SUPERVISOR + threads * (_THREAD + _LEAST)


@dataclass(frozen=True)
class Shares:
    queues: int
    stores: int

    @classmethod
    def of(cls, budget: int, queues: int | None = None) -> "Shares":
        """Clients cannot be resized, so a running thread keeps its `queues`, and its stores give way."""
        queues = min(_MOST_FOR_QUEUES, budget // 3) if queues is None else queues
        return cls(queues, budget - queues)
