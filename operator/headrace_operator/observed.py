"""Everything that planning knows about one app, as plain data."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from headrace.model.app import StreamApp
from headrace.model.report import InstanceReport, Problem
from headrace.model.signatures import Signature
from headrace_operator.kinds import (
    DRAINING_SINCE_ANNOTATION,
    FINALIZER,
    RESTARTED_AT_ANNOTATION,
    REVISION_LABEL,
    THREADS_ANNOTATION,
    AppKey,
    Json,
)
from headrace_operator.status import Status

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

    @property
    def replicas(self) -> int:
        return int(self.stateful_set["spec"]["replicas"]) if self.stateful_set else 0

    @property
    def template(self) -> Json:
        """The pod template that the StatefulSet has now."""
        return dict(self.stateful_set["spec"]["template"]) if self.stateful_set else {"metadata": {}}

    @property
    def template_in_effect(self) -> bool:
        """Whether the StatefulSet controller has seen the template, and so would make pods from it."""
        live = self.stateful_set
        return live is not None and live["status"].get("observedGeneration") == live["metadata"]["generation"]


def labels_of(resource: Json) -> dict[str, str]:
    return dict(resource["metadata"].get("labels", {}))


def annotations_of(resource: Json) -> dict[str, str]:
    return dict(resource["metadata"].get("annotations", {}))


def revision_of(resource: Json) -> str | None:
    return labels_of(resource).get(REVISION_LABEL)
