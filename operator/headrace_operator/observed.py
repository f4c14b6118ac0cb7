"""Everything that planning knows about one app, as plain data."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from headrace.model.app import StreamApp
from headrace.model.report import HALT, InstanceReport, Outcome, Problem, ThreadReport
from headrace.model.revisions import RESTARTED_AT_ANNOTATION
from headrace.model.signatures import Signature
from headrace_operator.kinds import (
    DRAINING_SINCE_ANNOTATION,
    FINALIZER,
    REVISION_LABEL,
    SURGE_ANNOTATION,
    THREADS_ANNOTATION,
    ZONE_ANNOTATION,
    AppKey,
    Json,
)
from headrace_operator.status import Attempt, Counts, Status, is_on_trial
from headrace_operator.surge import Surge

CONTAINER_NAME = "headrace"


@dataclass(frozen=True)
class Instance:
    """A pod, and what it says of itself if it could be asked."""

    pod: Json
    report: InstanceReport | None = None

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.pod["metadata"]["uid"])

    @property
    def ordinal(self) -> int:
        return int(self.name.rpartition("-")[2])

    @property
    def revision(self) -> str | None:
        return revision_of(self.pod)

    @property
    def created_at(self) -> datetime:
        return datetime.fromisoformat(self.pod["metadata"]["creationTimestamp"])

    @property
    def image(self) -> str | None:
        return container_in(self.pod["spec"]).get("image")

    @property
    def limits(self) -> dict[str, str]:
        """The container's, wherever they came from: the spec, a podTemplate, a LimitRange or a resize."""
        return dict(container_in(self.pod["spec"]).get("resources", {}).get("limits", {}))

    @property
    def is_halted(self) -> bool:
        return self.threads_annotation == str(HALT)

    @property
    def outcomes(self) -> dict[str, Outcome]:
        return (self.report and self.report.outcomes) or {}

    @property
    def node(self) -> str | None:
        return self.pod["spec"].get("nodeName") or None

    @property
    def zone(self) -> str | None:
        return annotations_of(self.pod).get(ZONE_ANNOTATION)

    @property
    def threads_annotation(self) -> str | None:
        return annotations_of(self.pod).get(THREADS_ANNOTATION)

    @property
    def draining_since(self) -> datetime | None:
        try:
            return datetime.fromisoformat(annotations_of(self.pod)[DRAINING_SINCE_ANNOTATION]).astimezone()
        except (KeyError, ValueError):
            return None

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.pod["metadata"]

    @property
    def container_status(self) -> Json:
        statuses = self.pod["status"].get("containerStatuses", ())
        return next((each for each in statuses if each["name"] == CONTAINER_NAME), {})

    @property
    def running(self) -> bool:
        return "running" in self.container_status.get("state", {})

    @property
    def ready_since(self) -> datetime | None:
        """The kubelet's probe lags behind the pod's own report, so both must agree."""
        probed = self.pod_condition("Ready")
        if self.terminating or probed.get("status") != "True" or not (self.report and self.report.ready):
            return None
        return datetime.fromisoformat(probed["lastTransitionTime"])

    @property
    def ready(self) -> bool:
        return self.ready_since is not None

    @property
    def unschedulable_since(self) -> datetime | None:
        scheduled = self.pod_condition("PodScheduled")
        if scheduled.get("reason") != "Unschedulable":
            return None
        return datetime.fromisoformat(scheduled["lastTransitionTime"])

    @property
    def threads(self) -> list[ThreadReport]:
        return self.report.threads if self.report else []

    @property
    def hands_over(self) -> bool:
        """Whether it is known to work on until its tasks are warm elsewhere."""
        return self.report is not None and self.report.version >= 2

    @property
    def has_old_runtime(self) -> bool:
        """Whether it is known not to."""
        return self.report is not None and not self.hands_over

    @property
    def works(self) -> bool:
        return any(task.state == "running" for thread in self.threads for task in thread.tasks)

    @property
    def can_take_over(self) -> bool:
        """It need not be ready: a thread with no task is unready while it warms its first."""
        joined = any(each.state in ("running", "restoring") and not each.problem for each in self.threads)
        return joined or self.works

    def pod_condition(self, condition_type: str) -> Json:
        conditions = self.pod["status"].get("conditions", ())
        return next((each for each in conditions if each["type"] == condition_type), {})


@dataclass(frozen=True)
class Observed:
    resource: Json
    """The StreamApp as the API server holds it."""
    app: StreamApp | Problem
    """The checked spec, or what is wrong with it."""
    stateful_set: Json | None = None
    service: Json | None = None
    disruption_budget: Json | None = None
    network_policy: Json | None = None
    config_maps: tuple[Json, ...] = ()
    instances: tuple[Instance, ...] = ()
    """In the order of their ordinals."""
    pod_refusal: str | None = None
    """Why the StatefulSet controller cannot create a missing pod."""
    claims: tuple[Json, ...] = ()
    clean_up_job: Json | None = None
    working_stores: dict[str | None, list[Signature] | None] = field(default_factory=dict)
    """By revision, what the pods that have tasks store. None where only they know, as with an entrypoint."""
    wanted_stores: list[Signature] | None = None
    """The same for the spec, while any pod has tasks."""
    zones: dict[str, str] = field(default_factory=dict)
    """By node, where a pod has yet to be told."""
    progress_at: datetime | None = None
    """When the drains or the rollout under way last came closer to their end."""
    recent_outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By task, what the last good revision has made of its records of late."""
    concurrent_outcomes: tuple[dict[str, Outcome], ...] = ()
    """The same by stage, since a new revision took its first record, and in the last seconds."""
    before_canary: Counts = field(default_factory=dict)
    """Where the first of those two spans begins. It moves on until that record comes."""

    def instance(self, ordinal: int) -> Instance | None:
        return next((each for each in self.instances if each.ordinal == ordinal), None)

    def pod_name(self, ordinal: int) -> str:
        return f"{self.key.name}-{ordinal}"

    @property
    def key(self) -> AppKey:
        return AppKey(self.resource["metadata"]["namespace"], self.resource["metadata"]["name"])

    @property
    def generation(self) -> int:
        return int(self.resource["metadata"]["generation"])

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.resource["metadata"]

    @property
    def has_finalizer(self) -> bool:
        return FINALIZER in self.resource["metadata"].get("finalizers", ())

    @property
    def restarted_at(self) -> str | None:
        return annotations_of(self.resource).get(RESTARTED_AT_ANNOTATION)

    @cached_property
    def status(self) -> Status:
        return Status.model_validate(self.resource.get("status", {}))

    def with_status(self, status: Status) -> "Observed":
        return replace(self, resource={**self.resource, "status": status.as_json()})

    def with_rollouts(self, rollouts: list[Attempt]) -> "Observed":
        return self.with_status(self.status.model_copy(update={"rollouts": rollouts}))

    @property
    def replicas(self) -> int:
        return int(self.stateful_set["spec"]["replicas"]) if self.stateful_set else 0

    @property
    def surge(self) -> Surge | None:
        text = annotations_of(self.stateful_set).get(SURGE_ANNOTATION) if self.stateful_set else None
        return Surge.decode(text) if text else None

    @property
    def over_quota(self) -> bool:
        return "exceeded quota" in (self.pod_refusal or "")

    @property
    def template(self) -> Json:
        """The pod template that the StatefulSet has now."""
        return (
            dict(self.stateful_set["spec"]["template"]) if self.stateful_set else {"metadata": {}, "spec": {}}
        )

    @property
    def is_rolling(self) -> bool:
        """Whether the latest rollout is unfinished, and pods are wanted that it could make."""
        rollout = self.status.rollout
        if rollout is None or not rollout.is_under_way:
            return False
        return self.replicas > 0 and revision_of(self.template) == rollout.revision

    @property
    def is_trying(self) -> bool:
        """Whether that rollout is being judged."""
        return self.is_rolling and is_on_trial(self.status.rollouts or ())

    def config_map(self, revision: str) -> Json | None:
        name = f"{self.key.name}-{revision}"
        return next((each for each in self.config_maps if each["metadata"]["name"] == name), None)

    @property
    def template_in_effect(self) -> bool:
        """Whether the StatefulSet controller has seen the template, and so would make pods from it."""
        live = self.stateful_set
        return live is not None and live["status"].get("observedGeneration") == live["metadata"]["generation"]


def labels_of(resource: Json) -> dict[str, str]:
    return dict(resource["metadata"].get("labels", {}))


def annotations_of(resource: Json) -> dict[str, str]:
    return dict(resource["metadata"].get("annotations", {}))


def container_in(pod_spec: Json) -> Json:
    """The app's. A podTemplate that the API server has yet to refuse may have left anything here."""
    containers = pod_spec.get("containers")
    for each in containers if isinstance(containers, list) else ():
        if isinstance(each, dict) and each.get("name") == CONTAINER_NAME:
            return each
    return {}


def revision_of(resource: Json) -> str | None:
    return labels_of(resource).get(REVISION_LABEL)
