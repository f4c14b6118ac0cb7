"""With onDelete: deleteTopics, a finalizer holds a deleted app until a Job has removed its internal topics.

The Job and its ConfigMap do not belong to the app, or a foreground deletion would remove them at once.
"""

from datetime import datetime
from typing import NamedTuple

from headrace.model.report import Problem
from headrace.model.revisions import MANIFEST_DIR, MANIFEST_FILE
from headrace.model.workload import PodMetadata
from headrace_operator.kinds import (
    CONFIG_MAP,
    FIELD_MANAGER,
    FINALIZER,
    JOB,
    REVISION_LABEL,
    STATEFUL_SET,
    STREAM_APP,
    Json,
    Kind,
)
from headrace_operator.observed import CONTAINER_NAME, Observed, revision_of
from headrace_operator.plan.actions import Action, Apply, Delete, Event, Patch
from headrace_operator.plan.pod_spec import pod_spec
from headrace_operator.plan.revision import Revision, digest
from headrace_operator.plan.scaling import replicas_for, set_threads
from headrace_operator.size import Size

_NOTHING = Size(0, 1)
# A pod that was killed stays in the group for failoverTimeout, and the Job fails until it has left.
_RETRIES = 6
_WAY_OUT = "Set spec.onDelete to keepTopics to finish without deleting them"


class Deletion(NamedTuple):
    actions: list[Action]
    state: Problem | None
    """None once the app is let go."""


def keep_finalizer(observed: Observed) -> list[Action]:
    """For an app that is not being deleted."""
    wanted = _deletes_topics(observed)
    return [] if wanted == observed.has_finalizer else [_set_finalizer(observed, wanted)]


def plan_deletion(observed: Observed, revision: Revision | Problem, now: datetime) -> Deletion:
    stateful_set, job = observed.stateful_set, observed.clean_up_job
    if not _deletes_topics(observed):
        return release(observed)
    if _leaves_pods_running(observed):
        return release(observed, Event("TopicsKept", "The pods are orphaned, so the topics stay"))
    if stateful_set or observed.instances:
        actions = set_threads(observed, _NOTHING, now)
        going = stateful_set is None or "deletionTimestamp" in stateful_set["metadata"]
        if stateful_set and not going and replicas_for(observed, _NOTHING, now) == 0:
            actions = [_delete(STATEFUL_SET, stateful_set)]
        return Deletion(actions, Problem("Deleting", "Stopping the pods, before the topics are deleted"))
    if isinstance(revision, Problem):
        return Deletion([], failure(f"the spec is not valid: {revision.message}"))
    return _run_job(observed, revision, job)


def _run_job(observed: Observed, revision: Revision, job: Json | None) -> Deletion:
    name, app = observed.key.clean_up_name, revision.app
    # An earlier app of this name may have left its Job behind.
    version = digest([observed.resource["metadata"]["uid"], revision.id])
    running = Problem("Deleting", f"Job {name} is deleting the internal topics")
    if job is None:
        return Deletion([Apply(JOB, _job(revision, name, version))], running)
    if not _is_ours(job):
        return Deletion([], failure(f"a Job named {name} exists and does not belong to this StreamApp"))
    if revision_of(job) != version:
        return Deletion([_delete(JOB, job)], running)
    ends = {each["type"] for each in job["status"].get("conditions", ()) if each["status"] == "True"}
    if "Complete" in ends:
        return release(
            observed, Event("TopicsDeleted", f"Deleted the internal topics of {app.application_id}")
        )
    if "Failed" in ends:
        return Deletion([], failure(f"see `kubectl logs job/{name}`, and delete that Job to try again"))
    return Deletion([Apply(CONFIG_MAP, _config_map(job, revision.manifest))], running)


def failure(cause: str) -> Problem:
    return Problem("CleanUpFailed", f"The topics cannot be deleted: {cause}. {_WAY_OUT}")


def release(observed: Observed, event: Event | None = None) -> Deletion:
    job = observed.clean_up_job
    removal = [_delete(JOB, job)] if job and _is_ours(job) else []
    return Deletion([*removal, _set_finalizer(observed, False, event)], None)


def _deletes_topics(observed: Observed) -> bool:
    # Not the checked spec: keepTopics must work whatever else is wrong.
    return bool(observed.resource["spec"].get("onDelete") == "deleteTopics")


def _leaves_pods_running(observed: Observed) -> bool:
    metadata, stateful_set = observed.resource["metadata"], observed.stateful_set
    owners = stateful_set["metadata"].get("ownerReferences", ()) if stateful_set else ()
    disowned = stateful_set is not None and all(owner["uid"] != metadata["uid"] for owner in owners)
    return disowned or "orphan" in metadata["finalizers"]


def _set_finalizer(observed: Observed, present: bool, event: Event | None = None) -> Patch:
    metadata = observed.resource["metadata"]
    finalizers = [each for each in metadata.get("finalizers", ()) if each != FINALIZER] + [
        FINALIZER
    ] * present
    change = {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}
    return Patch(STREAM_APP, observed.key.name, change, event)


def _delete(kind: Kind, live: Json) -> Delete:
    return Delete(kind, live["metadata"]["name"], live["metadata"]["uid"])


def _is_ours(job: Json) -> bool:
    return revision_of(job) is not None


def _job(revision: Revision, name: str, version: str) -> Json:
    """The app's own pod, for its image, credentials and network rules."""
    app, defaults = revision.app, revision.made_from.defaults
    pod = pod_spec(app.spec.model_copy(update={"storage": None}), defaults, config_map=name)
    # Any other container would keep the Job from ending.
    container = next(each for each in pod["containers"] if each["name"] == CONTAINER_NAME)
    container = {field: value for field, value in container.items() if not field.endswith("Probe")}
    container["args"] = ["reset", f"{MANIFEST_DIR}/{MANIFEST_FILE}", "--delete-topics", "--yes"]
    extra = (app.spec.pod_template and app.spec.pod_template.metadata) or PodMetadata()
    labels = {"app.kubernetes.io/name": app.metadata.name, "app.kubernetes.io/managed-by": FIELD_MANAGER}
    template = {
        "metadata": {"labels": labels | (extra.labels or {}), "annotations": extra.annotations or {}},
        "spec": {**pod, "containers": [container], "restartPolicy": "Never"},
    }
    return {
        "apiVersion": JOB.api_version,
        "kind": JOB.name,
        "metadata": {
            "namespace": app.metadata.namespace,
            "name": name,
            "labels": {**labels, REVISION_LABEL: version},
        },
        "spec": {"backoffLimit": _RETRIES, "activeDeadlineSeconds": 900, "template": template},
    }


def _config_map(job: Json, manifest: str) -> Json:
    namespace, name, uid = (job["metadata"][field] for field in ("namespace", "name", "uid"))
    owner = {"apiVersion": JOB.api_version, "kind": JOB.name, "name": name, "uid": uid}
    return {
        "apiVersion": CONFIG_MAP.api_version,
        "kind": CONFIG_MAP.name,
        "metadata": {"namespace": namespace, "name": name, "ownerReferences": [owner]},
        "data": {MANIFEST_FILE: manifest},
    }
