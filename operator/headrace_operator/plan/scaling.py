"""Brings pods and threads to the wanted size.

A pod that is merely stopped keeps its place in the group, and its tasks would wait out failoverTimeout.
So a surplus pod is first drained: told to run no threads, which makes it commit and leave the group.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from headrace._spec.app import StreamAppSpec
from headrace_operator.kinds import DRAINING_SINCE_ANNOTATION, POD, THREADS_ANNOTATION
from headrace_operator.observed import Instance, Observed, annotations_of
from headrace_operator.plan.actions import Action, Event, Patch

DRAIN_TIMEOUT = timedelta(seconds=60)


@dataclass(frozen=True)
class Size:
    instances: int
    threads: int


def wanted_size(spec: StreamAppSpec) -> Size:
    return Size(0 if spec.suspend else spec.parallelism.instances, spec.parallelism.threads)


def applied_size(observed: Observed) -> Size:
    """The size that the StatefulSet has, which is what holds while the spec cannot be applied."""
    threads = annotations_of(observed.template).get(THREADS_ANNOTATION, "")
    return Size(observed.replicas, int(threads) if threads.isdecimal() else 1)


def replicas_for(observed: Observed, size: Size, now: datetime) -> int:
    """The StatefulSet keeps a surplus pod until it has drained."""
    draining = [
        instance.ordinal + 1
        for instance in observed.instances
        if size.instances <= instance.ordinal < observed.replicas and not _may_stop(instance, now)
    ]
    return max([size.instances, *draining])


def _may_stop(instance: Instance, now: datetime) -> bool:
    if instance.terminating or not instance.running:
        return True
    if instance.draining_since is None:
        return False
    report = instance.report
    has_left = report is not None and report.wanted_threads == 0 and not report.threads
    return has_left or now - instance.draining_since >= DRAIN_TIMEOUT


def set_threads(observed: Observed, size: Size, now: datetime) -> list[Action]:
    """Give every pod its thread count. This also undoes the drain of a scale-in that was called off."""
    actions: list[Action] = []
    for instance in observed.instances:
        surplus = instance.ordinal >= size.instances
        threads = "0" if surplus else str(size.threads)
        draining = instance.draining_since is not None
        if instance.terminating or (instance.threads_annotation, draining) == (threads, surplus):
            continue
        annotations = {
            THREADS_ANNOTATION: threads,
            DRAINING_SINCE_ANNOTATION: now.isoformat() if surplus else None,
        }
        if surplus:
            event = Event("Draining", f"Pod {instance.name} is handing over its tasks before it stops")
        else:
            change = f"from {instance.threads_annotation} to {threads}"
            event = Event("ThreadsChanged", f"Changed the threads of pod {instance.name} {change}")
        actions.append(Patch(POD, instance.name, {"uid": instance.uid, "annotations": annotations}, event))
    return actions
