"""The timeouts that follow from failoverTimeout and commitInterval."""

from headrace.model.app import StreamAppSpec
from headrace.model.durations import parse_duration

_LEAST_TRANSACTION_MS = 10_000


def transaction_timeout_ms(spec: StreamAppSpec) -> int:
    """A dead pod's open transaction holds up readers of its partitions for this long, so it is short.

    At the largest settings it is 15 minutes, the most that brokers allow by default.
    """
    return max(parse_duration(spec.failover_timeout) // 3, _LEAST_TRANSACTION_MS) + parse_duration(
        spec.commit_interval
    )


def hang_timeout_ms(spec: StreamAppSpec) -> int:
    """Longer than a thread can wait for the brokers: a commit, its abort, and a word from the group."""
    return 2 * transaction_timeout_ms(spec) + parse_duration(spec.failover_timeout)
