"""How many threads a load needs, and whether those that it has are enough."""

import bisect
import heapq
import math

from headrace_operator.autoscale.load import Load, SlotLoad
from headrace_operator.autoscale.policy import Policy
from headrace_operator.size import Size

# About how long new threads take to start and be given their slots.
_HANDOVER_SECONDS = 10
# A thread with more to do than this has no room for noise.
_CROWDED = 0.92
# A share of a thread that is not worth another.
_CRUMBS = 0.05
# Threads take their slots in turns, so one that is too much for a thread leaves the others about this much.
_BESIDE_A_HOT_SLOT = 0.5


def slot_needs(load: Load, policy: Policy) -> list[float]:
    """In threads, largest first: input over utilization, plus backlog over the catch-up time, up to one."""

    def needs(pause: float) -> list[float]:
        return [
            min(
                1,
                slot.demand / policy.utilization
                + (slot.backlog + slot.demand * pause) / policy.catch_up_time,
            )
            for slot in load.slots
        ]

    found = needs(0)
    if (steady := sum(found)) > len(load.threads):
        # Growing adds to the backlog: input goes on arriving while new threads start and warm their slots.
        moving = 1 - len(load.threads) / steady
        found = needs(moving * (_HANDOVER_SECONDS + restore_seconds(load, math.ceil(steady))))
    return sorted(found, reverse=True)


def restore_seconds(load: Load, threads: int) -> float:
    """How long the threads that gain slots would restore, after a change to this many."""
    records, now = sum(slot.changelog_records for slot in load.slots), len(load.threads)
    each = records / threads if threads > now else records / threads - records / now
    return each / load.restore_rate


def busiest(needs: list[float], threads: int) -> float:
    """What the busiest of this many threads would carry, with slots placed by their load."""
    carried = [0.0] * threads
    for need in needs:
        heapq.heapreplace(carried, carried[0] + need)
    return max(carried)


def threads_for(needs: list[float]) -> int:
    """The fewest of which the busiest is not overloaded. A slot cannot be split, so some room is lost."""
    least = max(1, math.ceil(sum(needs) - _CRUMBS))
    counts = range(least, min(2 * least, len(needs)))
    return least + bisect.bisect_left(counts, True, key=lambda n: busiest(needs, n) <= 1 + _CRUMBS)


def relieves(needs: list[float], old: Size, new: Size) -> bool:
    return busiest(needs, new.total) < busiest(needs, old.total) - _CRUMBS


def _contenders(load: Load, held: list[SlotLoad]) -> tuple[list[SlotLoad], float]:
    """The slots of a thread that more threads could help, and how much of the thread they can count on."""
    hot = next((slot for slot in held if slot.partition in load.hot), None)
    return ([slot for slot in held if slot is not hot], _BESIDE_A_HOT_SLOT) if hot else (held, 1)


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


def most_threads_for_cpu(load: Load, policy: Policy) -> int:
    if policy.cpu_limit is None or not load.cpu_per_busy_thread:
        return policy.most.threads
    return max(1, round(policy.cpu_limit / load.cpu_per_busy_thread))


def shape(total: int, least: Size, most: Size) -> Size:
    """Threads first: the fewest instances that can hold this many, or else the largest size."""
    instances = min(max(math.ceil(total / most.threads), least.instances), most.instances)
    return Size(instances, min(max(math.ceil(total / instances), least.threads), most.threads))
