"""Adds a pod where working pods must go and no other could take their tasks, and removes it afterwards.

That is so for an app's only pod, and for the pods of a runtime that cannot hand over warm.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from headrace_operator.kinds import POD
from headrace_operator.observed import Instance, Observed
from headrace_operator.plan.actions import Action, Delete, Event
from headrace_operator.plan.faults import fault_of
from headrace_operator.plan.pod_spec import STATE_VOLUME
from headrace_operator.size import Size
from headrace_operator.surge import Surge

# Long enough for a cluster autoscaler to add a node.
WAIT_FOR_ROOM = timedelta(minutes=5)
# A pod that has been told to stop holds up whoever drains its node.
_WAIT_WHILE_STOPPING = timedelta(seconds=30)


def plan_surge(
    observed: Observed, revision: str, size: Size, now: datetime, *, rolls_to: str | None
) -> Surge | None:
    """`rolls_to` is the wanted image, or None while no pod may be replaced."""
    surge = observed.surge if observed.surge and observed.surge.ordinal == size.instances else None
    own = [each for each in observed.instances if each.ordinal < size.instances]
    outgoing = [each for each in own if each.terminating or each.revision != revision]
    if surge and (surge.stage, surge.revision) == ("givenUp", revision) and outgoing:
        return surge
    exists = surge is not None and surge.stage != "givenUp" and observed.replicas > surge.ordinal
    if _is_needed(own, outgoing, rolls_to, size) or (
        exists and (outgoing or _stands_in(observed, own, size))
    ):
        if surge is None or (surge.stage, surge.revision) != ("wanted", revision):
            new_claim = surge.new_claim if surge else not _has_claim(observed, size.instances)
            surge = Surge(size.instances, revision, now.replace(microsecond=0), new_claim=new_claim)
        return replace(surge, stage="givenUp") if _is_in_vain(observed, surge, outgoing, now) else surge
    if surge and (observed.replicas > surge.ordinal or observed.instance(surge.ordinal)):
        return replace(surge, stage="leaving") if surge.stage == "wanted" else surge
    return None


def with_surge(size: Size, surge: Surge | None) -> Size:
    """The pods that should run threads just now."""
    return Size(size.instances + 1, size.threads) if surge and surge.stage == "wanted" else size


def _is_needed(own: list[Instance], outgoing: list[Instance], image: str | None, size: Size) -> bool:
    working = [each for each in outgoing if each.works and (each.terminating or image is not None)]
    if size.instances == 1 and any(each.hands_over for each in working):
        return True
    # Only a pod of the new image can say which runtime that has.
    upgrading = any(each.has_old_runtime and each.image != image and not each.terminating for each in working)
    return upgrading and len(outgoing) == len(own)


def _stands_in(observed: Observed, own: list[Instance], size: Size) -> bool:
    """Whether the app still depends on the added pod, now that the outgoing ones have gone."""
    if sum(each.can_take_over for each in own) == size.instances:
        return False
    if any(each.unschedulable_since for each in own):
        return True
    added = observed.instance(size.instances)
    return added is not None and added.running and (added.works or fault_of(added) is None)


def _is_in_vain(observed: Observed, surge: Surge, outgoing: list[Instance], now: datetime) -> bool:
    """No other fault counts: it may be the revision's, which must not reach the pods that work."""
    added = observed.instance(surge.ordinal)
    current = added if added and added.revision == surge.revision else None
    if current and current.has_old_runtime and any(each.has_old_runtime for each in outgoing):
        return True
    stopping = any(each.terminating and each.works for each in outgoing)
    patience = _WAIT_WHILE_STOPPING if stopping else WAIT_FOR_ROOM
    if observed.over_quota:
        return now - surge.since >= patience
    since = current.unschedulable_since if current and outgoing else None
    return since is not None and now - since >= patience


def _has_claim(observed: Observed, ordinal: int) -> bool:
    name = f"{STATE_VOLUME}-{observed.key.name}-{ordinal}"
    claims = (each["metadata"] for each in observed.claims)
    return any(each["name"] == name and "deletionTimestamp" not in each for each in claims)


def discards_claim(observed: Observed, surge: Surge | None, replicas: int) -> bool:
    """Whether the one pod that the StatefulSet has to remove is the added one, with a claim made for it."""
    if surge is None or not surge.new_claim or replicas != surge.ordinal:
        return False
    return all(each.ordinal <= surge.ordinal for each in observed.instances)


def make_room(observed: Observed, surge: Surge | None, now: datetime) -> list[Action]:
    """The added pod may hold the very room that a replaced one needs.

    If that was not the cause, the added pod comes back. It is then the younger, so this is tried once.
    """
    added = observed.instance(surge.ordinal) if surge and surge.stage == "wanted" else None
    if added is None or added.terminating or added.node is None:
        return []
    for instance in observed.instances:
        since = instance.unschedulable_since
        if since and now - since >= WAIT_FOR_ROOM and added.created_at < instance.created_at:
            event = Event("MakingRoom", f"Stopping pod {added.name}, so that {instance.name} may fit", True)
            return [Delete(POD, added.name, added.uid, event)]
    return []


def awaiting_successor(observed: Observed, pods: Size, surge: Surge | None, now: datetime) -> list[Instance]:
    """The pods that have been told to stop, but should work on, since another will take their tasks."""
    # A new pod is unschedulable for a moment while its claim is bound.
    just_added = surge is not None and surge.stage == "wanted" and now - surge.since < _WAIT_WHILE_STOPPING
    makes_pods = (
        observed.stateful_set is not None and "deletionTimestamp" not in observed.stateful_set["metadata"]
    )

    def is_on_its_way(instance: Instance | None) -> bool:
        if instance is None:
            return makes_pods and observed.pod_refusal is None
        return not instance.terminating and (just_added or fault_of(instance) is None)

    leaving = [each for each in observed.instances if each.terminating and each.hands_over and each.works]
    expected = leaving and any(is_on_its_way(observed.instance(n)) for n in range(pods.instances))
    return leaving if expected else []


def surge_event(observed: Observed, surge: Surge | None, replicas: int) -> Event | None:
    if surge is None:
        return None
    name, before = observed.pod_name(surge.ordinal), observed.surge
    if surge.stage == "givenUp" and (before is None or before.stage != "givenUp"):
        added = observed.instance(surge.ordinal)
        old = added is not None and added.has_old_runtime
        why = "its runtime cannot hand over either" if old else "there is no room for it"
        return Event("SurgeGivenUp", f"Going on without pod {name}: {why}", warning=not old)
    if replicas > observed.replicas:
        return Event("AddingPod", f"Adding pod {name}, to stand in for pods that are replaced")
    if replicas < observed.replicas and replicas == surge.ordinal:
        return Event("RemovingPod", f"Removing the added pod {name}")
    return None
