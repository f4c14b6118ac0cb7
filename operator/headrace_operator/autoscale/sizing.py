"""How many threads a load needs, and whether those that it has are enough."""

import bisect
import heapq
import math
from typing import NamedTuple

from headrace_operator.autoscale.load import Load, SlotLoad
from headrace_operator.autoscale.policy import Policy
from headrace_operator.size import Size

# A thread with more to do than this has no room for noise.
_CROWDED = 0.92
# A share of a thread that is not worth another.
_CRUMBS = 0.05
# Threads take their slots in turns, so one that is too much for a thread leaves the others about this much.
_BESIDE_A_HOT_SLOT = 0.5
_MOST_PARTITIONS = 10_000


class Needs(NamedTuple):
    """Of all slots, in threads. No slot counts for more than one."""

    total: float
    """To run at the target utilization."""
    least: list[float]
    """What each takes of a thread that is all but crowded, largest first."""

    @classmethod
    def of(cls, load: Load, policy: Policy, capacity: float) -> "Needs":
        """What a thread loses of its time comes out of the share that the target utilization leaves."""
        least, total = [], 0.0
        for slot in load.slots:
            catching_up = slot.backlog / policy.catch_up_time
            least.append(min(1, (slot.demand + catching_up) / (_CROWDED * capacity)))
            total += min(1, max(least[-1], slot.demand / policy.utilization + catching_up))
        return cls(total, sorted(least, reverse=True))

    @property
    def threads(self) -> int:
        """Any count will do that does not crowd the busiest. A slot cannot be split, so it may take more."""
        fewest = max(1, math.ceil(self.total - _CRUMBS))
        counts = range(fewest, min(2 * fewest, len(self.least)))
        return fewest + bisect.bisect_left(counts, True, key=lambda n: self._busiest(n) <= 1 + _CRUMBS)

    def are_relieved(self, old: Size, new: Size) -> bool:
        return self._busiest(new.total) < self._busiest(old.total) - _CRUMBS

    def _busiest(self, threads: int) -> float:
        """What the busiest of this many threads would carry, with slots placed by their load."""
        carried = [0.0] * threads
        for need in self.least:
            heapq.heapreplace(carried, carried[0] + need)
        return max(carried)


def _contenders(load: Load, held: list[SlotLoad]) -> tuple[list[SlotLoad], float]:
    """The slots of a thread that more threads could help, and how much work they can count on."""
    if hot := next((slot for slot in held if slot.partition in load.hot), None):
        return [slot for slot in held if slot is not hot], _BESIDE_A_HOT_SLOT * load.capacity
    return held, load.capacity


def is_falling_behind(load: Load, policy: Policy) -> bool:
    """Whether some thread is on course for the target lag, or will not be rid of its backlog in time."""
    for held in load.threads:
        own, capacity = _contenders(load, held)
        excess = sum(slot.demand for slot in own) - capacity
        horizon = policy.target_lag if excess > 0 else policy.catch_up_time
        if sum(slot.backlog for slot in own) + excess * horizon > capacity * policy.target_lag / 2:
            return True
    return False


def is_crowded(load: Load) -> bool:
    contenders = (_contenders(load, held) for held in load.threads)
    return any(sum(slot.demand for slot in own) > _CROWDED * capacity for own, capacity in contenders)


def is_catching_up(load: Load, policy: Policy) -> bool:
    """A hot slot is not: it stays behind at any size."""
    behind = policy.target_lag / 4
    return any(slot.seconds_behind > behind for slot in load.slots if slot.partition not in load.hot)


def partitions_wanted(load: Load, policy: Policy, now: int) -> int:
    """Enough for each to be one thread's work. With a multiple of the present count, none is merged."""
    busiest = max(slot.demand for slot in load.slots) / min(policy.utilization, _CROWDED * load.capacity)
    return now * max(2, min(math.ceil(busiest), _MOST_PARTITIONS // now))


def most_threads_for_cpu(load: Load, policy: Policy) -> int:
    if policy.cpu_limit is None or not load.cpu_per_busy_thread:
        return policy.most.threads
    return max(1, round(policy.cpu_limit / load.cpu_per_busy_thread))


def shape(total: int, least: Size, most: Size) -> Size:
    """Threads first: the fewest instances that can hold this many, or else the largest size."""
    instances = min(max(math.ceil(total / most.threads), least.instances), most.instances)
    return Size(instances, min(max(math.ceil(total / instances), least.threads), most.threads))
