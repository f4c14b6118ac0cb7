"""Builds the observations that planning takes, shaped as the API server gives them."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from headrace.model.report import InstanceReport, Problem, TaskReport, ThreadReport
from headrace.model.revisions import AppDefaults
from headrace_operator.check_process import answer_to, parsed_app
from headrace_operator.defaults.waves import Waves
from headrace_operator.kinds import (
    DRAINING_SINCE_ANNOTATION,
    FIELD_MANAGER,
    POD,
    REVISION_LABEL,
    STATEFUL_SET,
    THREADS_ANNOTATION,
)
from headrace_operator.observed import Instance, Observed
from headrace_operator.plan.actions import Apply, Delete, Patch
from headrace_operator.plan.planner import plan
from headrace_operator.rollouts.course import steer

NOW = datetime(2030, 1, 1, tzinfo=UTC)
DEFAULTS = AppDefaults("headrace:test")
TOPOLOGY = [{"stream": {"topic": "in"}}, {"to": {"topic": "out"}}]


def checked_app(resource):
    answer = answer_to(resource)
    return answer if isinstance(answer, Problem) else parsed_app(resource)


def new_app(**spec):
    """An app with no children yet."""
    resource = {
        "apiVersion": "headrace.dev/v1alpha1",
        "kind": "StreamApp",
        "metadata": {
            "namespace": "shop",
            "name": "app",
            "uid": "app-uid",
            "generation": 1,
            "resourceVersion": "1",
        },
        "spec": {
            "kafka": {"bootstrapServers": "kafka:9092"},
            "topology": TOPOLOGY,
            "parallelism": {"instances": 2, "threads": 1},
            **spec,
        },
    }
    return Observed(resource, checked_app(resource))


def running_app(instances=2, **spec):
    """An app with nothing left to do, and one task on each instance."""
    observed = applied(new_app(parallelism={"instances": instances, "threads": 1}, **spec))
    return with_pods(observed, *(pod(n, revision(observed), total_tasks=instances) for n in range(instances)))


def edited(observed, **spec):
    metadata = {**observed.resource["metadata"], "generation": observed.generation + 1}
    resource = {**observed.resource, "metadata": metadata, "spec": {**observed.resource["spec"], **spec}}
    return replace(observed, resource=resource, app=checked_app(resource))


def applied(observed):
    """The observation after the plan's applies have gone through."""
    fields = {"StatefulSet": "stateful_set", "Service": "service", "PodDisruptionBudget": "disruption_budget"}
    for action in planned(observed).actions:
        if isinstance(action, Apply):
            live = stored(action.body)
            if action.kind.name in fields:
                observed = replace(observed, **{fields[action.kind.name]: live})
            else:
                observed = replace(observed, config_maps=(*observed.config_maps, live))
    return observed


def stored(body):
    entry = {"manager": FIELD_MANAGER, "operation": "Apply", "fieldsV1": _field_set(body)}
    metadata = {"uid": "child-uid", "resourceVersion": "7", "generation": 1, "managedFields": [entry]}
    return {**body, "metadata": body["metadata"] | metadata, "status": {"observedGeneration": 1}}


def _field_set(value):
    if isinstance(value, dict):
        return {f"f:{name}": _field_set(member) for name, member in value.items()}
    if isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in value):
        return {f"k:{json.dumps({'name': item['name']})}": _field_set(item) for item in value}
    return {}


def with_pods(observed, *instances):
    return replace(observed, instances=instances)


def pod(
    ordinal,
    revision,
    *,
    ready=True,
    ready_for=60,
    threads=1,
    annotation=None,
    draining_for=None,
    terminating=False,
    waiting=None,
    problem=None,
    task_state="running",
    total_tasks=2,
    lag=0,
    version=2,
    idle=False,
    image=DEFAULTS.image,
    age=600,
    unschedulable_for=None,
    **thread_fields,
):
    waiting = "ContainerCreating" if unschedulable_for is not None else waiting
    annotations = {THREADS_ANNOTATION: str(threads if annotation is None else annotation)}
    if draining_for is not None:
        annotations[DRAINING_SINCE_ANNOTATION] = ago(draining_for)
    name = f"app-{ordinal}"
    metadata = {
        "name": name,
        "uid": f"{name}-uid",
        "creationTimestamp": ago(age),
        "labels": {REVISION_LABEL: revision},
        "annotations": annotations,
        **({"deletionTimestamp": ago(0)} if terminating else {}),
    }
    ready = ready and not waiting and not problem
    state = {"waiting": {"reason": waiting}} if waiting else {"running": {}}
    status = {
        "phase": "Running" if waiting in (None, "CrashLoopBackOff") else "Pending",
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": ago(ready_for)}],
        "containerStatuses": [{"name": "headrace", "image": "app:1", "containerID": name, "state": state}],
    }
    spec = {"nodeName": f"node-{ordinal}", "containers": [{"name": "headrace", "image": image}]}
    if unschedulable_for is not None:
        spec["nodeName"] = None
        unfit = {
            "reason": "Unschedulable",
            "message": "no room.",
            "lastTransitionTime": ago(unschedulable_for),
        }
        status["conditions"].append({"type": "PodScheduled", "status": "False", **unfit})
    tasks = [] if idle or problem else [TaskReport(f"0_{ordinal}", task_state, lag)]
    state = "waiting" if problem else task_state
    reports = [
        ThreadReport(n, state, [] if n else tasks, total_tasks, problem, **thread_fields)
        for n in range(threads)
    ]
    report = None if waiting else InstanceReport(name, ready, threads, reports, version)
    return Instance({"metadata": metadata, "spec": spec, "status": status}, report)


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def steered(observed, now=NOW):
    return steer(observed, DEFAULTS, {}, Waves((), lambda _: None), now)


def planned(observed):
    return plan(observed, steered(observed), NOW)


def revision(observed):
    return planned(observed).revision


def applied_stateful_set(observed):
    actions = planned(observed).actions
    return next((a.body["spec"] for a in actions if isinstance(a, Apply) and a.kind == STATEFUL_SET), None)


def deleted(observed, kind=POD):
    return [a.name for a in planned(observed).actions if isinstance(a, Delete) and a.kind == kind]


def drained(observed):
    """The pods whose drain starts."""
    return [name for name, change in annotated(observed).items() if change.get(THREADS_ANNOTATION) == "0"]


def called_back(observed):
    """The pods whose drain is called off."""
    draining = [each.name for each in observed.instances if each.draining_since]
    return [
        name for name in draining if annotated(observed).get(name, {}).get(THREADS_ANNOTATION, "0") != "0"
    ]


def annotated(observed):
    actions = planned(observed).actions
    return {a.name: a.metadata["annotations"] for a in actions if isinstance(a, Patch) and a.kind == POD}
