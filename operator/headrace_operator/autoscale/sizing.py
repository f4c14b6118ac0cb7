"""How many threads a load needs, and whether those that it has are enough."""

import math
from collections.abc import Iterator

from headrace_operator.autoscale.load import Load, SlotLoad
from headrace_operator.autoscale.policy import Policy
from headrace_operator.size import Size

# About how long new threads take to start and be given their slots.
_HANDOVER_SECONDS = 10
# A thread with more to do than this has no room for noise.
_CROWDED = 0.92
# What other slots may take from the thread of one that fills it nearly alone.
_CRUMBS = 0.05
# Threads take their slots in turns, so one that is too much for a thread leaves the others about this much.
_BESIDE_A_HOT_SLOT = 0.5


def threads_needed(load: Load, policy: Policy) -> float:
    """Input over utilization, plus the backlog over the catch-up time, and at most a thread for each slot."""

    def total(pause: float) -> float:
        return sum(
            min(
                1,
                slot.demand / policy.utilization
                + (slot.backlog + slot.demand * pause) / policy.catch_up_time,
            )
            for slot in load.slots
        )

    steady = total(0)
    if steady <= len(load.threads):
        return steady
    # Growing adds to the backlog: input goes on arriving while slots move and restore.
    moving = 1 - len(load.threads) / steady
    return total(moving * (_HANDOVER_SECONDS + restore_seconds(load, math.ceil(steady))))


def restore_seconds(load: Load, threads: int) -> float:
    """How long the threads that gain slots would restore, after a change to this many."""
    records, now = sum(slot.changelog_records for slot in load.slots), len(load.threads)
    each = records / threads if threads > now else records / threads - records / now
    return each / load.restore_rate


def even_threads(load: Load, needed: float) -> int:
    """The fewest threads of which the busiest is not overloaded.

    The group shares out slots by their number alone. So a count helps only if it takes a slot from the
    threads that hold most, and those that divide the slots evenly come out best.
    """
    slots = len(load.slots)
    by_average = math.floor(slots / needed + 1e-9) if needed else slots
    return math.ceil(slots / max(1, min(by_average, *_room(load))))


def _room(load: Load) -> Iterator[int]:
    """For each thread, how many slots it could hold, given how heavy its own are."""
    slots = len(load.slots)
    usual = (load.demand - sum(slot.demand for slot in load.hot.values())) / max(1, slots - len(load.hot))
    yield slots
    for held in filter(None, load.threads):
        own, capacity = _contenders(load, held)
        demands = [min(1, slot.demand) for slot in own]
        # A slot cannot be split, so only the others can make room.
        kept = max(demands) if len(own) == len(held) else 0
        spare = max(_CROWDED * capacity, kept + _CRUMBS) - sum(demands)
        each = usual if spare >= 0 else (sum(demands) - kept) / (len(held) - 1)
        if each > 0:
            yield len(held) + math.floor(min(slots, spare / each))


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
