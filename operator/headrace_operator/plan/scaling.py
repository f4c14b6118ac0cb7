"""Brings pods and threads to the wanted size.

A pod is drained before it stops: told to run no threads, which makes it hand over its tasks and leave the
group. Unlike a pod that is deleted, it may take as long as that needs, and can be called back.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from headrace.model.app import StreamAppSpec
from headrace.model.report import HALT
from headrace_operator.kinds import (
    DRAINING_SINCE_ANNOTATION,
    PINS_ANNOTATION,
    POD,
    REMINDED_AT_ANNOTATION,
    THREADS_ANNOTATION,
)
from headrace_operator.observed import Instance, Observed, annotations_of
from headrace_operator.plan.actions import Action, Event, Patch
from headrace_operator.size import Size
from headrace_operator.status import Decision

DRAIN_TIMEOUT = timedelta(seconds=60)
_REMIND_EVERY_S = 5


def wanted_size(spec: StreamAppSpec, decision: Decision | None) -> Size:
    size = Size(spec.parallelism.instances, spec.parallelism.threads)
    if decision and spec.autoscale and not spec.autoscale.advice_only:
        size = decision.size
    return Size(0, size.threads) if spec.suspend else size


def applied_size(observed: Observed) -> Size:
    """The size that the StatefulSet has, which is what holds while the spec cannot be applied."""
    threads = annotations_of(observed.template).get(THREADS_ANNOTATION, "")
    instances = min(observed.replicas, observed.surge.ordinal) if observed.surge else observed.replicas
    return Size(instances, int(threads) if threads.isdecimal() else 1)


def replicas_for(observed: Observed, size: Size, now: datetime) -> int:
    """The StatefulSet keeps a surplus pod until it has drained."""
    # When every pod stops, there is no hand-over to wait for.
    progress_at = observed.progress_at if size.instances else None
    draining = [
        instance.ordinal + 1
        for instance in observed.instances
        if size.instances <= instance.ordinal < observed.replicas and not may_stop(instance, progress_at, now)
    ]
    return max([size.instances, *draining])


def may_stop(instance: Instance, progress_at: datetime | None, now: datetime) -> bool:
    """Whether its drain is over, or has stood still for too long."""
    if instance.terminating or not instance.running:
        return True
    if instance.draining_since is None:
        return False
    report = instance.report
    has_left = report is not None and report.wanted_threads == 0 and not report.threads
    still_since = instance.draining_since
    if progress_at and not instance.has_old_runtime:
        still_since = max(still_since, progress_at)
    return has_left or now - still_since >= DRAIN_TIMEOUT


def set_threads(
    observed: Observed, size: Size, now: datetime, drain: Collection[str] = (), halt: Collection[str] = ()
) -> list[Action]:
    """Drain the surplus pods and those named, and give all others their count, which ends a drain.

    A pod that is halted does not work on until its tasks are warm elsewhere.
    """
    actions: list[Action] = []
    for instance in observed.instances:
        outgoing = instance.ordinal >= size.instances or instance.name in (*drain, *halt)
        threads = str(HALT if instance.name in halt else 0 if outgoing else size.threads)
        draining = instance.draining_since is not None
        if instance.terminating:
            continue
        if (instance.threads_annotation, draining) == (threads, outgoing):
            actions += _remind(instance, now)
            continue
        if not outgoing and not draining and _is_needed_meanwhile(instance, observed, size):
            continue
        annotations = {
            THREADS_ANNOTATION: threads,
            DRAINING_SINCE_ANNOTATION: now.isoformat() if outgoing else None,
        }
        if instance.name in halt:
            event = Event(
                "Halting", f"Pod {instance.name} stops its threads, since the rollout has failed", True
            )
        elif outgoing:
            event = Event("Draining", f"Pod {instance.name} is handing over its tasks before it stops")
        else:
            change = f"from {instance.threads_annotation} to {threads}"
            event = Event("ThreadsChanged", f"Changed the threads of pod {instance.name} {change}")
        actions.append(Patch(POD, instance.name, {"uid": instance.uid, "annotations": annotations}, event))
    return actions


def _remind(instance: Instance, now: datetime) -> list[Action]:
    """A pod can miss an annotation until the kubelet next syncs it: in a minute or so, or when it changes."""
    told = "0" if instance.is_halted else instance.threads_annotation
    if (report := instance.report) is None:
        return []
    has_missed_pins = report.pins is not None and PINS_ANNOTATION in annotations_of(instance.pod)
    if str(report.wanted_threads) == told and not has_missed_pins:
        return []
    moment = str(int(now.timestamp()) // _REMIND_EVERY_S * _REMIND_EVERY_S)
    if annotations_of(instance.pod).get(REMINDED_AT_ANNOTATION) == moment:
        return []
    return [Patch(POD, instance.name, {"uid": instance.uid, "annotations": {REMINDED_AT_ANNOTATION: moment}})]


def _is_needed_meanwhile(instance: Instance, observed: Observed, size: Size) -> bool:
    """When the autoscaler spreads threads over more pods, old pods keep theirs until the new ones run."""
    decision, threads = observed.status.autoscale, instance.threads_annotation or ""
    if decision is None or (decision.reason, decision.size) != ("ScaledUp", size):
        return False
    started = sum(each.pod["status"].get("phase") == "Running" for each in observed.instances)
    return started < size.instances and threads.isdecimal() and int(threads) > size.threads
