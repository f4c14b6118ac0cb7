"""Replaces the pods of old revisions, one at a time, and stops at a new pod that is not healthy."""

from datetime import datetime, timedelta

from headrace_operator.kinds import CONFIG_MAP, POD
from headrace_operator.observed import Instance, Observed, revision_of
from headrace_operator.plan.actions import Action, Delete, Event
from headrace_operator.size import Size

# A revision that fails on its first records is ready for a moment before it does.
MIN_READY = timedelta(seconds=5)


def replace_stale_pods(observed: Observed, revision: str, size: Size, now: datetime) -> list[Action]:
    if revision_of(observed.template) != revision or not observed.template_in_effect:
        return []
    stale = [
        instance
        for instance in observed.instances
        if instance.revision != revision and instance.ordinal < size.instances and not instance.terminating
    ]
    if down := [instance for instance in stale if _is_down(instance)]:
        return [_replace(instance, revision) for instance in down]
    if not stale or not _can_spare_a_pod(observed, revision, size, now):
        return []
    return [_replace(min(stale, key=lambda instance: (instance.ready, -instance.ordinal)), revision)]


def _is_down(instance: Instance) -> bool:
    """Such a pod does no work, so nothing is lost by not waiting.

    Being unready is not enough: a good old pod is unready while it restores a bad new pod's tasks.
    """
    waiting = instance.container_status.get("state", {}).get("waiting", {})
    phase: str | None = instance.pod["status"].get("phase")
    return phase == "Pending" or waiting.get("reason") == "CrashLoopBackOff"


def _can_spare_a_pod(observed: Observed, revision: str, size: Size, now: datetime) -> bool:
    staying = [instance.ordinal for instance in observed.instances if not instance.terminating]
    return staying == list(range(size.instances)) and all(
        instance.ready_since is not None and now - instance.ready_since >= MIN_READY
        for instance in observed.instances
        if instance.revision == revision
    )


def _replace(instance: Instance, revision: str) -> Delete:
    message = f"Replacing pod {instance.name} to move it from revision {instance.revision} to {revision}"
    return Delete(POD, instance.name, instance.uid, Event("ReplacingPod", message))


def delete_unused_config_maps(observed: Observed, revision: str) -> list[Action]:
    in_use = {revision, revision_of(observed.template), *(each.revision for each in observed.instances)}
    owner_uid = observed.resource["metadata"]["uid"]
    return [
        Delete(CONFIG_MAP, config_map["metadata"]["name"], config_map["metadata"]["uid"])
        for config_map in observed.config_maps
        if revision_of(config_map) not in in_use
        and any(owner["uid"] == owner_uid for owner in config_map["metadata"].get("ownerReferences", ()))
    ]
