"""A StreamApp on the test cluster, driven with kubectl."""

import json
import os
import re
import subprocess

from tests.harness.addresses import with_port
from tests.harness.cluster import Cluster
from tests.harness.processes import run
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE

COPY = [{"stream": {"topic": "in"}}, {"to": {"topic": "out"}}]
_POD_STEPS = (
    "AddingPod",
    "Draining",
    "ThreadsChanged",
    "ReplacingPod",
    "RemovingPod",
    "SurgeGivenUp",
    "Halting",
)


def manifest(name: str, **spec: object) -> dict:
    """A valid StreamApp whose broker is its own pod, where nothing listens. None removes a field."""
    spec = {"kafka": {"bootstrapServers": "127.0.0.1:9092"}, "topology": COPY, **spec}
    return {
        "apiVersion": "headrace.dev/v1alpha1",
        "kind": "StreamApp",
        "metadata": {"name": name},
        "spec": {field: value for field, value in spec.items() if value is not None},
    }


class App:
    def __init__(self, cluster: Cluster, namespace: str, name: str) -> None:
        self.cluster = cluster
        self.namespace = namespace
        self.name = name
        self.resource = f"streamapp/{name}"

    def kubectl(self, *arguments: str, input: str | None = None) -> str:
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments, input=input).stdout

    def get(self, *arguments: str) -> dict:
        return self.cluster.get(f"--namespace={self.namespace}", *arguments)

    def apply(self, **spec: object) -> None:
        self.kubectl("apply", "--filename=-", input=json.dumps(manifest(self.name, **spec)))

    def edit(self, **spec: object) -> None:
        self.kubectl("patch", self.resource, "--type=merge", f"--patch={json.dumps({'spec': spec})}")

    def delete(self) -> None:
        self.kubectl("delete", self.resource, "--ignore-not-found")

    def status(self) -> dict:
        return self.get(self.resource)["status"]

    def condition(self, name: str) -> dict:
        return next(each for each in self.status()["conditions"] if each["type"] == name)

    def wait_until_ready(self) -> None:
        self.kubectl("wait", self.resource, "--for=condition=Ready", "--timeout=90s")

    def wait_for_reason(self, reason: str, timeout: float = 60) -> str:
        """Wait until Ready gives this reason for the current spec, and return its message."""

        def message() -> str:
            app = self.get(self.resource)
            ready = next(each for each in app["status"]["conditions"] if each["type"] == "Ready")
            assert (ready["reason"], ready["observedGeneration"]) == (
                reason,
                app["metadata"]["generation"],
            ), ready
            return ready["message"]

        return wait_for(f"{self.name} to be {reason}", message, timeout)

    def rollouts(self) -> list[dict]:
        return self.status()["rollouts"]

    def revisions(self) -> list[str]:
        """Of its pods."""
        return [pod["metadata"]["labels"]["headrace.dev/revision"] for pod in self.children("pods")]

    def headrace(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        env = {"PATH": f"{self.cluster.kubectl_script.parent}:{os.environ['PATH']}"}
        with self.cluster.network():
            return run(HEADRACE, *arguments, f"--namespace={self.namespace}", env=env, check=check)

    def children(self, kinds: str) -> list[dict]:
        return self.get(kinds, f"--selector=headrace.dev/app={self.name}")["items"]

    def containers(self) -> dict[str, str | None]:
        """By pod, an id that changes when the pod is replaced or its container restarts."""
        return {
            pod["metadata"]["name"]: pod["status"].get("containerStatuses", [{}])[0].get("containerID")
            for pod in self.children("pods")
        }

    def http_get(self, ordinal: int, path: str) -> str:
        address = self.get(f"pod/{self.name}-{ordinal}")["status"]["podIP"]
        return self.cluster.http_get(f"http://{with_port(address, 8080)}{path}")

    def report(self, ordinal: int) -> dict:
        return json.loads(self.http_get(ordinal, "/status"))

    def evict(self, ordinal: int) -> None:
        """As `kubectl drain` does."""
        name = f"{self.name}-{ordinal}"
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{name}/eviction"
        self.kubectl("create", f"--raw={path}", "--filename=-", input=json.dumps(eviction))

    def pod_steps(self) -> list[str]:
        """What the operator has done to pods, in order, such as `Draining 1`."""
        selector = f"involvedObject.kind=StreamApp,involvedObject.name={self.name}"
        events = self.get("events", f"--field-selector={selector}")["items"]
        return [
            f"{event['reason']} {re.search(rf'{self.name}-([0-9]+)', event['message'])[1]}"
            for event in sorted(events, key=lambda event: event["metadata"]["name"])
            if event["reason"] in _POD_STEPS
        ]

    def events(self, reason: str) -> list[dict]:
        selector = f"involvedObject.kind=StreamApp,involvedObject.name={self.name},reason={reason}"
        return self.get("events", f"--field-selector={selector}")["items"]
