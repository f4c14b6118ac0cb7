"""Which tasks have failed, and when each is tried again. It is given the time."""

from dataclasses import dataclass

from headrace.model.report import Problem

_FIRST_BACKOFF_S, _MAX_BACKOFF_S = 0.5, 30
FAILURES_FOR_LONGEST_BACKOFF = 7
_FAILURES_TO_GIVE_UP = 3
"""After this many in a row, other threads are asked to try."""
_FIRST_REST_S, _MAX_REST_S = 30, 600
# Once a slot may come back, the planner has this long to bring it, and so to show whether the fault is gone.
REMEMBERED_S = 30
_OUTAGE_RETRY_S = 1


def backoff_s(failures: int) -> float:
    """A first failure is retried at once."""
    return float(min(_MAX_BACKOFF_S, _FIRST_BACKOFF_S * (2 ** min(failures - 1, 10) - 1)))


def rest_s(failures: int) -> float:
    """For how long what has failed this often is left to other threads."""
    if failures < _FAILURES_TO_GIVE_UP:
        return 0
    return float(min(_MAX_REST_S, _FIRST_REST_S * 2 ** min(failures - _FAILURES_TO_GIVE_UP, 10)))


@dataclass(frozen=True)
class Failure:
    slot: int
    problem: Problem
    count: int
    """In a row. 0 for an outage of something that every thread needs."""
    at: float

    @property
    def retry_at(self) -> float:
        return self.at + (backoff_s(self.count) if self.count else _OUTAGE_RETRY_S)


class Parking:
    def __init__(self) -> None:
        self.failures: dict[str, Failure] = {}
        """By task. One stays, and is reported, until its task has got past the fault."""

    def note(self, task: str, slot: int, problem: Problem, now: float, is_outage: bool = False) -> Failure:
        before = self.failures[task].count if task in self.failures else 0
        self.failures[task] = Failure(slot, problem, 0 if is_outage else before + 1, now)
        return self.failures[task]

    def is_waiting(self, task: str, now: float) -> bool:
        return task in self.failures and now < self.failures[task].retry_at

    def failing_slots(self, now: float) -> frozenset[int]:
        return frozenset(each.slot for each in self.failures.values() if now < each.at + rest_s(each.count))

    def forget_others(self, slots: set[int], now: float) -> None:
        """A thread that has given away a failing slot is still not healthy, and a rollout must not go on."""
        self.failures = {
            task: each
            for task, each in self.failures.items()
            if each.slot in slots
            or (rest_s(each.count) and now < each.at + rest_s(each.count) + REMEMBERED_S)
        }
