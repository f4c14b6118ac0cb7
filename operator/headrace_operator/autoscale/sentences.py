"""The numbers behind a decision, for people."""

from datetime import datetime

from headrace.model.report import PARTITIONS, Problem
from headrace_operator.autoscale.load import Load, ServiceLoad
from headrace_operator.autoscale.policy import Policy
from headrace_operator.autoscale.sizing import Needs, partitions_wanted
from headrace_operator.size import Size


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def change(policy: Policy, verb: str, old: Size, new: Size) -> str:
    return f"Advising {new}" if policy.advice_only else f"{verb} from {old} to {new}"


def growth(load: Load, policy: Policy, needs: Needs, counts_cpu_wait: bool) -> str:
    capacity = load.capacity if counts_cpu_wait else load.room
    rate = capacity * load.processed / load.work if load.work else 0
    waits = f", waiting for a CPU for {load.cpu_wait / load.busy:.0%} of the time" if counts_cpu_wait else ""
    if load.service:
        waits += f", as {load.service.step} allows"
    shared = f", or {needs.threads} to share {len(load.slots)} partitions" * (needs.threads > needs.total + 1)
    return (
        f"{load.arriving:,.0f} records/s arrive and {load.waiting_records:,} wait, "
        f"{duration(load.seconds_behind)} behind. A busy thread handles {rate:,.0f}/s{waits}, so running "
        f"{policy.utilization:.0%} busy and catching up in {duration(policy.catch_up_time)} takes "
        f"{needs.total:.1f} threads{shared}"
    )


def surplus(load: Load, peak: int, delay: float) -> str:
    return (
        f"{load.arriving:,.0f} records/s arrive and keep {load.work:.1f} threads busy, "
        f"and the last {duration(delay)} never needed more than {peak}"
    )


def hot_partition(load: Load) -> Problem:
    slot = max(load.hot.values(), key=lambda each: each.demand)
    return Problem(
        "HotPartition",
        f"Partition {slot.partition} of {slot.topic} brings more work than one thread can do, "
        "and cannot be shared. Spread its keys, or make its records cheaper",
    )


def partition_limit(load: Load, policy: Policy) -> Problem:
    topic = max(load.slots, key=lambda slot: slot.demand).topic
    have = load.partitions[topic]
    limit = f"The app is falling behind, and more threads would not relieve the {have} partitions of {topic}"
    if load.is_resizing:
        return Problem("PartitionLimit", f"{limit}. A move to other partitions is under way")
    # Pods of an earlier release name no edit.
    edit = load.widenings.get(topic, f"Give it {PARTITIONS} partitions")
    wanted = partitions_wanted(load, policy, have)
    return Problem("PartitionLimit", f"{limit}. {edit.replace(PARTITIONS, str(wanted))}")


def service_limit(service: ServiceLoad) -> Problem:
    sign = "gets no answer" if service.is_silent else "has to try many calls again"
    return Problem(
        "ServiceLimit",
        f"The app is falling behind, and {service.step} {sign}. More threads would only press its service "
        "harder",
    )


def held_by_ceiling(most: Size, until: datetime, service: ServiceLoad | None) -> Problem:
    stays = f"stays within {most} until {until:%H:%M} UTC"
    if service is None:
        return Problem("GrowthDidNotHelp", f"The app {stays}")
    return Problem("ServiceLimit", f"More threads got no more out of {service.step}, so the app {stays}")


def at_maximum(size: Size) -> Problem:
    bounds = "spec.autoscale and spec.resources allow"
    return Problem("AtMaximum", f"The app is falling behind at {size}, the most that {bounds}")
