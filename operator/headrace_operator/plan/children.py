"""The objects that a StreamApp should own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from headrace.model.app import StreamApp
from headrace.model.revisions import MADE_FROM_ANNOTATION, MANIFEST_FILE
from headrace.model.workload import PodMetadata
from headrace_operator.kinds import (
    APP_LABEL,
    APPLIED_ANNOTATION,
    CONFIG_MAP,
    DISRUPTION_BUDGET,
    FIELD_MANAGER,
    INHERITED_ANNOTATION,
    NETWORK_POLICY,
    PINS_ANNOTATION,
    REVISION_LABEL,
    SERVICE,
    STATEFUL_SET,
    STREAM_APP,
    SURGE_ANNOTATION,
    THREADS_ANNOTATION,
    Json,
    Kind,
)
from headrace_operator.observed import CONTAINER_NAME, container_in
from headrace_operator.plan.labels import inheritance
from headrace_operator.plan.pod_spec import HTTP_PORT, STATE_VOLUME, instance_spec
from headrace_operator.plan.revision import Revision, digest
from headrace_operator.surge import Surge


@dataclass(frozen=True)
class Children:
    owner: Json
    """The StreamApp, as the API server holds it."""
    revision: Revision
    pins: str | None = None
    """The versions of its requirements, once a pod has found them."""

    @property
    def app(self) -> StreamApp:
        return self.revision.app

    @property
    def config_map_name(self) -> str:
        return f"{self._name}-{self.revision.id}"

    @property
    def image(self) -> str | None:
        return container_in(self._pod_spec).get("image")

    def config_map(self) -> Json:
        # One for each revision: a container that restarts in an old pod must find the old spec.
        content = {"immutable": True, "data": {MANIFEST_FILE: self.revision.manifest}}
        origin = {MADE_FROM_ANNOTATION: msgspec.json.encode(self.revision.made_from, order="sorted").decode()}
        return self._child(
            CONFIG_MAP, self.config_map_name, content, {REVISION_LABEL: self.revision.id}, origin
        )

    def service(self) -> Json:
        spec = {
            "clusterIP": "None",
            "selector": self._selector,
            # A pod's metrics matter most while it is not ready.
            "publishNotReadyAddresses": True,
            "ports": [{"name": "http", "port": HTTP_PORT, "targetPort": HTTP_PORT, "protocol": "TCP"}],
        }
        return self._child(SERVICE, self._name, {"spec": spec})

    def disruption_budget(self) -> Json:
        spec = {
            "selector": {"matchLabels": self._selector},
            "maxUnavailable": 1,
            # A broken app must not block a node drain.
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        }
        return self._child(DISRUPTION_BUDGET, self._name, {"spec": spec})

    def network_policy(self, peers: Sequence[Json]) -> Json:
        """The app's own pods are let in too, since they answer queries for each other."""
        pods = {"matchLabels": self._selector}
        rule = {"from": [{"podSelector": pods}, *peers], "ports": [{"port": HTTP_PORT, "protocol": "TCP"}]}
        spec = {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": [rule]}
        return self._child(NETWORK_POLICY, self._name, {"spec": spec})

    def stateful_set(
        self, replicas: int, threads: int, claim_size: str | None, surge: Surge | None, discard_claim: bool
    ) -> Json:
        spec: Json = {
            "serviceName": self._name,
            "replicas": replicas,
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": self._selector},
            "template": self._pod_template(threads),
        }
        if storage := self.app.spec.storage:
            requests = {"storage": claim_size or storage.size}
            claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": requests}}
            claim_class = storage.model_dump(by_alias=True, exclude_none=True, include={"storage_class_name"})
            spec["volumeClaimTemplates"] = [
                {
                    "apiVersion": "v1",
                    "kind": "PersistentVolumeClaim",
                    "metadata": {"name": STATE_VOLUME},
                    "spec": claim | claim_class,
                }
            ]
            spec |= _claim_retention(discard_claim)
        annotations = {SURGE_ANNOTATION: surge.encode()} if surge else None
        return self._child(STATEFUL_SET, self._name, {"spec": spec}, annotations=annotations)

    def _pod_template(self, threads: int) -> Json:
        template = self.app.spec.pod_template
        extra = (template and template.metadata) or PodMetadata()
        own = {**self._labels, **(extra.labels or {}), **self._selector, REVISION_LABEL: self.revision.id}
        inherited = inheritance(self.owner, own.keys())
        return {
            "metadata": {
                "labels": inherited | own,
                "annotations": {
                    "kubectl.kubernetes.io/default-container": CONTAINER_NAME,
                    **(extra.annotations or {}),
                    **({INHERITED_ANNOTATION: ",".join(inherited)} if inherited else {}),
                    **({PINS_ANNOTATION: self.pins} if self.pins else {}),
                    THREADS_ANNOTATION: str(threads),
                },
            },
            "spec": self._pod_spec,
        }

    @cached_property
    def _pod_spec(self) -> Json:
        return instance_spec(self.app, self.revision.made_from.defaults, self.config_map_name)

    @property
    def _name(self) -> str:
        return self.app.metadata.name

    @property
    def _selector(self) -> dict[str, str]:
        return {APP_LABEL: self._name}

    @property
    def _labels(self) -> dict[str, str]:
        return {
            **self._selector,
            "app.kubernetes.io/name": self._name,
            "app.kubernetes.io/component": "stream-app",
            "app.kubernetes.io/managed-by": FIELD_MANAGER,
        }

    def _child(
        self,
        kind: Kind,
        name: str,
        content: Json,
        labels: dict[str, str] | None = None,
        annotations: dict[str, str] | None = None,
    ) -> Json:
        owner = {
            "apiVersion": STREAM_APP.api_version,
            "kind": STREAM_APP.name,
            "name": self._name,
            "uid": self.owner["metadata"]["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
        metadata: Json = {
            "name": name,
            "namespace": self.app.metadata.namespace,
            "labels": self._labels | (labels or {}),
            "ownerReferences": [owner],
            **({"annotations": annotations} if annotations else {}),
        }
        metadata["annotations"] = {**(annotations or {}), APPLIED_ANNOTATION: digest([metadata, content])}
        return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **content}


def resized(live: Json, replicas: int, surge: Surge | None, discard_claim: bool) -> Json:
    """The StatefulSet as it is, but for its size, for while the spec cannot say what it should be."""
    metadata = {
        field: live["metadata"].get(field) for field in ("name", "namespace", "labels", "ownerReferences")
    }
    # With no hash of what was applied, the next spec that can be is applied whole.
    metadata["annotations"] = {SURGE_ANNOTATION: surge.encode()} if surge else {}
    spec = {**live["spec"], "replicas": replicas}
    if spec.get("volumeClaimTemplates"):
        spec |= _claim_retention(discard_claim)
    return {
        "apiVersion": STATEFUL_SET.api_version,
        "kind": STATEFUL_SET.name,
        "metadata": metadata,
        "spec": spec,
    }


def _claim_retention(discard_claim: bool) -> Json:
    # Kafka holds the state, so a volume only saves a restore, and is of no use without its app.
    policy = {"whenDeleted": "Delete", "whenScaled": "Delete" if discard_claim else "Retain"}
    return {"persistentVolumeClaimRetentionPolicy": policy}
