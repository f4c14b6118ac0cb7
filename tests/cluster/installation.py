"""Installs the operator as a user would: the project's image, with the Helm chart."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.addresses import with_port
from tests.harness.cluster import Cluster
from tests.harness.image import PROJECT, headrace_image
from tests.harness.waiting import wait_for

CHART = PROJECT / "charts/headrace"
NAMESPACE = "headrace-system"
NAME = "headrace-operator"
QUICK_ROLLOUTS = {"rollout": {"soak": "1s"}}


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

    def install(self, *values: str, defaults: dict | None = None, chart: Path = CHART) -> None:
        """Without `defaults`, the chart's own hold."""
        repository, tag = self.image.split(":")
        settings = (f"image.repository={repository}", f"image.tag={tag}", "image.pullPolicy=Never", *values)
        self._cluster.helm(
            *(
                "upgrade",
                "--install",
                "headrace",
                chart,
                f"--namespace={NAMESPACE}",
                "--wait",
                "--timeout=90s",
            ),
            *(f"--set={setting}" for setting in settings),
            *([f"--set-json=appDefaults={json.dumps(defaults)}"] if defaults else []),
        )

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        replicas = len(self.pods())
        self.kubectl("scale", f"deployment/{NAME}", "--replicas=0")
        try:
            wait_for("the operator's pods to go", lambda: not self.pods())
            yield
        finally:
            self.kubectl("scale", f"deployment/{NAME}", f"--replicas={replicas}")
            self.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=60s")

    def kubectl(self, *arguments: str) -> str:
        return self._cluster.kubectl(f"--namespace={NAMESPACE}", *arguments).stdout

    def pods(self) -> list[dict]:
        return self._cluster.get(
            "pods", f"--namespace={NAMESPACE}", f"--selector=app.kubernetes.io/name={NAME}"
        )["items"]

    def leader(self) -> dict:
        def holder() -> dict:
            lease = self._cluster.get(f"lease/{NAME}", f"--namespace={NAMESPACE}")["spec"]
            [pod] = [
                pod for pod in self.pods() if lease["holderIdentity"].startswith(pod["metadata"]["name"])
            ]
            return pod

        return wait_for("a leader", holder)

    def metrics(self, pod: dict | None = None) -> str:
        address = (pod or self.leader())["status"]["podIP"]
        return self._cluster.http_get(f"http://{with_port(address, 8080)}/metrics")

    def may(self, verb: str, resource: str, namespace: str) -> bool:
        account = f"--as=system:serviceaccount:{NAMESPACE}:{NAME}"
        answer = self._cluster.kubectl("auth", "can-i", verb, resource, "-n", namespace, account, check=False)
        return {"yes": True, "no": False}[answer.stdout.strip()]

    def count(self, metric: str, pod: dict | None = None, **labels: str) -> float:
        """Add up the metric's samples that have these labels, in the leader unless a pod is given."""
        families = text_string_to_metric_families(self.metrics(pod))
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"headrace_operator_{metric}" and sample.labels.items() >= labels.items()
        )

    def writes(self, pod: dict | None = None) -> float:
        """The Lease is renewed with PUT, which nothing else uses."""
        return sum(
            self.count("api_requests_total", pod, method=method) for method in ("PATCH", "POST", "DELETE")
        )
