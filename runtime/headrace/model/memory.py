"""How much memory a StreamApp gives each of its instances, and each of their threads."""

from typing import TYPE_CHECKING

from headrace.model.workload import parse_quantity

if TYPE_CHECKING:
    from headrace.model.app import StreamAppSpec

MIB = 1 << 20
# Python, librdkafka and RocksDB with nothing in them, with room for a batch and for user code.
_SUPERVISOR, _THREAD = 64 * MIB, 112 * MIB
_WITHOUT_A_LIMIT, _LEAST = 192 * MIB, 24 * MIB
# Python's objects can only be estimated, and freed memory is not always given back.
_USABLE = 0.7


def memory_limit(spec: "StreamAppSpec") -> int | None:
    """The limit in the spec, or with none its request. A limit that the container really has comes first."""
    given = spec.resources and {**(spec.resources.requests or {}), **(spec.resources.limits or {})}
    if not given or "memory" not in given:
        return None
    return int(parse_quantity(given["memory"]))


def thread_budget(limit: int | None, threads: int) -> int:
    """The bytes that one thread may fill with decoded rows, RocksDB's blocks and Kafka's queues."""
    if limit is None:
        return _WITHOUT_A_LIMIT
    return max(_LEAST, int(((limit - _SUPERVISOR) / max(threads, 1) - _THREAD) * _USABLE))


def is_too_small(limit: int | None, threads: int) -> bool:
    return limit is not None and limit < _SUPERVISOR + threads * (_THREAD + _LEAST)
