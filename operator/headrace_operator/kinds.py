"""The kinds of object that the operator touches, and the labels and annotations it puts on them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from headrace.model.app import GROUP, KIND, VERSION

Json = dict[str, Any]

FIELD_MANAGER = "headrace-operator"
APP_LABEL = f"{GROUP}/app"
REVISION_LABEL = f"{GROUP}/revision"
ZONE_LABEL = "topology.kubernetes.io/zone"
THREADS_ANNOTATION = f"{GROUP}/threads"
DRAINING_SINCE_ANNOTATION = f"{GROUP}/draining-since"
REMINDED_AT_ANNOTATION = f"{GROUP}/reminded-at"
ZONE_ANNOTATION = f"{GROUP}/zone"
PINS_ANNOTATION = f"{GROUP}/package-versions"
SURGE_ANNOTATION = f"{GROUP}/surge"
APPLIED_ANNOTATION = f"{GROUP}/applied"
INHERITED_ANNOTATION = f"{GROUP}/inherited-labels"
WAVE_ORDER_ANNOTATION = f"{GROUP}/wave-order"
FINALIZER = f"{GROUP}/delete-topics"


class AppKey(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def clean_up_name(self) -> str:
        """Of the Job that deletes the app's topics, and its ConfigMap."""
        return f"{self.name}-clean-up"


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    version: str
    plural: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str, name: str = "") -> str:
        """An empty namespace means all."""
        root = "apis" if self.group else "api"
        scope = f"namespaces/{namespace}" if namespace else None
        return "/" + "/".join(filter(None, (root, self.api_version, scope, self.plural, name)))


STREAM_APP = Kind(KIND, GROUP, VERSION, "streamapps")
STATEFUL_SET = Kind("StatefulSet", "apps", "v1", "statefulsets")
SERVICE = Kind("Service", "", "v1", "services")
DISRUPTION_BUDGET = Kind("PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets")
CONFIG_MAP = Kind("ConfigMap", "", "v1", "configmaps")
POD = Kind("Pod", "", "v1", "pods")
CLAIM = Kind("PersistentVolumeClaim", "", "v1", "persistentvolumeclaims")
JOB = Kind("Job", "batch", "v1", "jobs")
NETWORK_POLICY = Kind("NetworkPolicy", "networking.k8s.io", "v1", "networkpolicies")
LEASE = Kind("Lease", "coordination.k8s.io", "v1", "leases")
CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io", "v1", "customresourcedefinitions")
NODE = Kind("Node", "", "v1", "nodes")
EVENT = Kind("Event", "", "v1", "events")

WATCHED = (STREAM_APP, STATEFUL_SET, SERVICE, DISRUPTION_BUDGET, CONFIG_MAP, POD, CLAIM)
