"""Installs the operator as a user would: the project's image, with the Helm chart."""

import contextlib
import json
from collections.abc import Iterator

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.cluster import Cluster
from tests.harness.image import PROJECT, headrace_image
from tests.harness.waiting import wait_for

CHART = PROJECT / "charts/headrace"
NAMESPACE = "headrace-system"
NAME = "headrace-operator"


def create_namespace(cluster: Cluster, name: str) -> str:
    """Make a namespace that admits only pods which meet the restricted Pod Security Standard."""
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    cluster.kubectl("create", "--filename=-", input=json.dumps(namespace))
    return name


class Operator:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.image = cluster.import_image(headrace_image())
        create_namespace(cluster, NAMESPACE)

    def install(self, *values: str) -> None:
        repository, tag = self.image.split(":")
        settings = (f"image.repository={repository}", f"image.tag={tag}", "image.pullPolicy=Never", *values)
        self._cluster.helm(
            *(
                "upgrade",
                "--install",
                "headrace",
                CHART,
                f"--namespace={NAMESPACE}",
                "--wait",
                "--timeout=60s",
            ),
            *(f"--set={setting}" for setting in settings),
        )

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.kubectl("scale", f"deployment/{NAME}", "--replicas=0")
        try:
            wait_for("the operator's pod to go", lambda: not self.pods())
            yield
        finally:
            self.kubectl("scale", f"deployment/{NAME}", "--replicas=1")
            self.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=60s")

    def kubectl(self, *arguments: str) -> str:
        return self._cluster.kubectl(f"--namespace={NAMESPACE}", *arguments).stdout

    def pods(self) -> list[dict]:
        return self._cluster.get("pods", f"--namespace={NAMESPACE}")["items"]

    def may(self, verb: str, resource: str, namespace: str) -> bool:
        account = f"--as=system:serviceaccount:{NAMESPACE}:{NAME}"
        answer = self._cluster.kubectl("auth", "can-i", verb, resource, "-n", namespace, account, check=False)
        return {"yes": True, "no": False}[answer.stdout.strip()]

    def count(self, metric: str, **labels: str) -> float:
        """Add up the metric's samples that have these labels."""
        [pod] = self.pods()
        families = text_string_to_metric_families(
            self._cluster.http_get(f"http://{pod['status']['podIP']}:8080/metrics")
        )
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"headrace_operator_{metric}" and sample.labels.items() >= labels.items()
        )

    def writes(self) -> float:
        return self.count("api_requests_total") - self.count("api_requests_total", method="GET")
