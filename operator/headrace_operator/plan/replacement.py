"""Drains and replaces the pods of old revisions, one at a time, and stops at an unhealthy new pod."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from headrace_operator.kinds import CONFIG_MAP, POD
from headrace_operator.observed import Instance, Observed, revision_of
from headrace_operator.plan.actions import Action, Delete, Event
from headrace_operator.plan.faults import fault_of
from headrace_operator.plan.scaling import may_stop
from headrace_operator.rollouts.course import Gate
from headrace_operator.size import Size

# A revision that fails on its first records is ready for a moment before it does.
MIN_READY = timedelta(seconds=5)


class Replacement(NamedTuple):
    drain: list[str]
    """The pods that should run no threads. The drain of any other is called off."""
    deletions: list[Action]


class _Step(NamedTuple):
    drain: Sequence[Instance] = ()
    replace: Sequence[Instance] = ()


def plan_replacement(
    observed: Observed, revision: str, size: Size, now: datetime, gate: Gate, kept: str | None
) -> Replacement:
    """`size` includes a pod that is added for the rollout. Pods of the revision `kept` stay."""
    if gate == "closed":
        return Replacement([], [])
    stale = [
        instance
        for instance in observed.instances
        if instance.revision not in (revision, kept or revision)
        and instance.ordinal < size.instances
        and not instance.terminating
    ]
    step = _all_at_once(observed, stale, revision, now) or _one_at_a_time(
        observed, stale, revision, size, now, gate
    )
    if revision_of(observed.template) != revision or not observed.template_in_effect:
        return Replacement([each.name for each in step.drain if each.draining_since], [])
    down = [instance for instance in stale if _is_down(instance, now)]
    drain = [each.name for each in step.drain if each.draining_since or not down]
    return Replacement(drain, [_replace(instance, revision) for instance in down or step.replace])


def _all_at_once(observed: Observed, stale: list[Instance], revision: str, now: datetime) -> _Step | None:
    """New threads run nothing until the last of the old runtime has left, so those leave together.

    No fault calls this off: an old thread cannot start again once a new one has.
    """
    old = [each for each in stale if each.has_old_runtime]
    new = [each for each in observed.instances if each.revision == revision and each.hands_over]
    warm = any(
        each.ready and (each.works or any(t.awaits_older_threads for t in each.threads)) for each in new
    )
    if not old or not (warm or (new and any(each.draining_since for each in old))):
        return None
    return _Step(old, old if all(may_stop(each, None, now) for each in old) else ())


def _one_at_a_time(
    observed: Observed, stale: list[Instance], revision: str, size: Size, now: datetime, gate: Gate
) -> _Step:
    staying = [instance.ordinal for instance in observed.instances if not instance.terminating]
    if not stale or staying != list(range(size.instances)):
        return _Step()
    current = [each for each in observed.instances if each.revision == revision]
    healthy = all(each.ready_since is not None and now - each.ready_since >= MIN_READY for each in current)
    # A canary that has no task shows nothing, so it is given those of the next pod.
    healthy &= gate == "open" or not any(each.works for each in current)
    pod = min(stale, key=lambda each: (each.draining_since is None, each.ready, -each.ordinal))
    if pod.draining_since:
        # Being unready is no reason to call it off: a pod may be so while it warms the tasks that it takes.
        if any(not each.running or fault_of(each) for each in current):
            return _Step()
        return _Step([pod], [pod] if healthy and may_stop(pod, observed.progress_at, now) else ())
    if not healthy:
        return _Step()
    return _Step(drain=[pod]) if pod.hands_over and pod.works and size.instances > 1 else _Step(replace=[pod])


def _is_down(instance: Instance, now: datetime) -> bool:
    """Such a pod does no work, so nothing is lost by not waiting.

    Being unready is not enough: a good old pod is unready while it restores a bad new pod's tasks.
    """
    waiting = instance.container_status.get("state", {}).get("waiting", {})
    phase: str | None = instance.pod["status"].get("phase")
    has_stopped = instance.is_halted and may_stop(instance, None, now)
    return has_stopped or phase == "Pending" or waiting.get("reason") == "CrashLoopBackOff"


def _replace(instance: Instance, revision: str) -> Delete:
    message = f"Replacing pod {instance.name} to move it from revision {instance.revision} to {revision}"
    return Delete(POD, instance.name, instance.uid, Event("ReplacingPod", message))


def delete_unused_config_maps(observed: Observed, kept: set[str]) -> list[Action]:
    in_use = {*kept, revision_of(observed.template), *(each.revision for each in observed.instances)}
    owner_uid = observed.resource["metadata"]["uid"]
    return [
        Delete(CONFIG_MAP, config_map["metadata"]["name"], config_map["metadata"]["uid"])
        for config_map in observed.config_maps
        if revision_of(config_map) not in in_use
        and any(owner["uid"] == owner_uid for owner in config_map["metadata"].get("ownerReferences", ()))
    ]
