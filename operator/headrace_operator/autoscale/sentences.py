"""The numbers behind a decision, for people."""

from headrace.model.report import Problem
from headrace_operator.autoscale.load import Load
from headrace_operator.autoscale.policy import Policy
from headrace_operator.size import Size

PARTITION_LIMIT = Problem(
    "PartitionLimit", "The app is falling behind, and more threads would not relieve its busiest partition"
)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def change(policy: Policy, verb: str, old: Size, new: Size) -> str:
    return f"Advising {new}" if policy.advice_only else f"{verb} from {old} to {new}"


def growth(load: Load, policy: Policy, needed: float, enough: int) -> str:
    rate = load.processed / load.busy if load.busy else 0
    return (
        f"{load.arriving:,.0f} records/s arrive and {load.waiting_records:,} wait, "
        f"{duration(load.seconds_behind)} behind. A busy thread handles {rate:,.0f}/s, so running "
        f"{policy.utilization:.0%} busy and catching up in {duration(policy.catch_up_time)} takes "
        f"{needed:.1f} threads, or {enough} to share {len(load.slots)} partitions well"
    )


def surplus(load: Load, peak: int, delay: float) -> str:
    return (
        f"{load.arriving:,.0f} records/s arrive and keep {load.busy:.1f} threads busy, "
        f"and the last {duration(delay)} never needed more than {peak}"
    )


def hot_partition(load: Load) -> Problem:
    slot = max(load.hot.values(), key=lambda each: each.demand)
    return Problem(
        "HotPartition",
        f"Partition {slot.partition} of {slot.topic} brings more work than one thread can do, "
        "and cannot be shared. Spread its keys, or make its records cheaper",
    )


def at_maximum(size: Size) -> Problem:
    bounds = "spec.autoscale and spec.resources allow"
    return Problem("AtMaximum", f"The app is falling behind at {size}, the most that {bounds}")
