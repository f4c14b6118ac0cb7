"""Finds the fault, if any, that keeps an app's pods from working. Waiting to start is not one."""

from datetime import datetime, timedelta

from headrace.model.report import Problem
from headrace_operator.kinds import Json
from headrace_operator.observed import CONTAINER_NAME, Instance, Observed
from headrace_operator.plan.pod_spec import HTTP_PORT

_NORMAL_WAITS = ("ContainerCreating", "PodInitializing")
# The kubelet alternates between some of these, which would make the condition flap.
_IMAGE_FAULTS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_REPORT_GRACE = timedelta(seconds=10)
_MAX_LAST_WORDS = 500


def find_fault(observed: Observed, now: datetime) -> Problem | None:
    if observed.pod_refusal is not None:
        return Problem("PodRefused", observed.pod_refusal)
    for instance in observed.instances:
        if instance.terminating:
            continue
        if fault := fault_of(instance) or _silence(instance, now):
            return Problem(fault.reason, f"{instance.name}: {fault.message}")
    return None


def fault_of(instance: Instance) -> Problem | None:
    reported = next((thread.problem for thread in instance.threads if thread.problem), None)
    return _out_of_memory(instance, reported) or reported or _pod_fault(instance)


def _out_of_memory(instance: Instance, reported: Problem | None) -> Problem | None:
    """Only the kubelet knows why a whole container was killed, and only the pod on which record."""
    status = instance.container_status
    ended = status.get("state", {}).get("terminated") or status.get("lastState", {}).get("terminated", {})
    has_recovered = instance.running and not (reported and reported.reason == "InstanceKilled")
    if ended.get("reason") != "OOMKilled" or has_recovered:
        return None
    memory = f"its {instance.limits['memory']}" if "memory" in instance.limits else "the node's memory"
    said = f": {words}" if (words := reported.message if reported else _last_words(ended)) else ""
    return Problem("OutOfMemory", f"container {CONTAINER_NAME} was OOMKilled, since {memory} ran out{said}")


def _last_words(ended: Json) -> str:
    return str(ended.get("message", "")).strip()[-_MAX_LAST_WORDS:]


def memory_kills(observed: Observed) -> dict[str, str]:
    """By an id of its own, each kill of a container that the pods still show. It may be over in a second."""
    kills = {}
    for instance in observed.instances:
        ended = instance.container_status.get("lastState", {}).get("terminated", {})
        if ended.get("reason") == "OOMKilled":
            limit = instance.limits.get("memory", "no limit")
            kills[ended.get("containerID", "")] = (
                f"Pod {instance.name} ran out of memory at {ended.get('finishedAt')}, with {limit}"
            )
    return kills


def _pod_fault(instance: Instance) -> Problem | None:
    scheduled = instance.pod_condition("PodScheduled")
    if scheduled.get("reason") == "Unschedulable":
        return Problem("Unschedulable", scheduled.get("message", "no node fits"))
    status = instance.pod["status"]
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state = container.get("state", {})
        reason = state.get("waiting", {}).get("reason")
        if reason in _IMAGE_FAULTS:
            return Problem("ImagePullFailed", f"the image {container['image']} cannot be pulled")
        ended = container.get("lastState", {}).get("terminated") if reason == "CrashLoopBackOff" else None
        ended = ended or state.get("terminated")
        if ended and (ended["exitCode"] or reason):
            why = "" if ended.get("reason", "Error") == "Error" else f" ({ended['reason']})"
            exited = f"container {container['name']} exited with code {ended['exitCode']}{why}"
            return Problem("ContainerFailed", f"{exited}: {_last_words(ended)}".removesuffix(": "))
        if reason and reason not in _NORMAL_WAITS:
            return Problem("ContainerFailed", state["waiting"].get("message", reason))
    return None


def _silence(instance: Instance, now: datetime) -> Problem | None:
    probed = instance.pod_condition("Ready")
    if instance.report is not None or probed.get("status") != "True":
        return None
    if now - datetime.fromisoformat(probed["lastTransitionTime"]) < _REPORT_GRACE:
        return None
    return Problem(
        "InstanceUnreachable",
        f"the operator cannot read /status on port {HTTP_PORT}: check that network policies allow it",
    )
