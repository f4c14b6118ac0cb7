"""A real single-node Kubernetes, with kubelet and containerd, in private namespaces. Needs Linux and root."""

import contextlib
import json
import shlex
import socket
import subprocess
import tempfile
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from tests.harness import components
from tests.harness.addresses import IPV4, Addresses
from tests.harness.components import NODE_NAME
from tests.harness.image import Image, pause_image
from tests.harness.kafka import KafkaCluster
from tests.harness.memory_limits import memory_cgroup
from tests.harness.namespaces import Namespaces
from tests.harness.processes import Server, run, tail
from tests.harness.tools import (
    container_tools_environment,
    helm_program,
    kubernetes_programs,
    why_cluster_cannot_run,
)
from tests.harness.volumes import create_volume_pool
from tests.harness.waiting import wait_for

Result = subprocess.CompletedProcess[str]


class Cluster:
    """While it is open, `kubectl_script` and `helm_script` reach it from any root shell on the machine."""

    def __init__(self, addresses: Addresses = IPV4) -> None:
        self.addresses = addresses

    def __enter__(self) -> Self:
        if reason := why_cluster_cannot_run():
            raise RuntimeError(f"Cannot start: {reason}")
        self._env = {**container_tools_environment(), "NO_PROXY": "*", "no_proxy": "*"}
        self._servers: list[Server] = []
        with contextlib.ExitStack() as self._cleanup:
            scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="headrace-cluster-"))
            self.directory = Path(scratch)
            self.logs = self.directory / "logs"
            self.logs.mkdir()
            self.memory_cgroup = self._cleanup.enter_context(memory_cgroup())
            """None where the machine cannot enforce containers' memory limits."""
            self._cleanup.callback(self._release_servers)
            node = f"{self.addresses.node}/{self.addresses.pods.partition('/')[2]}"
            arguments = [NODE_NAME, node, self.addresses.services, str(self.memory_cgroup or "")]
            self._namespaces = Namespaces(arguments, self.directory, self._env)
            self._cleanup.callback(self._namespaces.destroy)
            self.kubeconfig = self.directory / "kubeconfig"
            self.kubectl_script = self._write_client_script(kubernetes_programs() / "kubectl")
            self.helm_script = self._write_client_script(helm_program())
            self._start_components()
            started = self._cleanup.pop_all()
        self._cleanup = started
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def kubectl(self, *arguments: str | Path, input: str | None = None, check: bool = True) -> Result:
        return run(self.kubectl_script, *arguments, input=input, check=check)

    def helm(self, *arguments: str | Path, check: bool = True) -> Result:
        return run(self.helm_script, *arguments, check=check)

    def get(self, *arguments: str) -> dict[str, Any]:
        """Return the parsed result of `kubectl get`. A list of objects is under `items`."""
        return json.loads(self.kubectl("get", *arguments, "--output=json").stdout)

    def import_image(self, image: Image) -> str:
        """Build the image, load it into the node, and return the name that pods use for it."""
        with tempfile.TemporaryDirectory(dir=self.directory) as scratch:
            archive = Path(scratch, "image.tar")
            image.write_archive(archive)
            self.run_on_node("ctr", "--namespace=k8s.io", "images", "import", archive)
        return image.name

    def run_on_node(self, *command: str | Path, check: bool = True) -> Result:
        """Run a command that sees the node's files, network and processes, those of pods included."""
        return run(*self._namespaces.enter, *command, check=check, env=self._env)

    def network(self) -> contextlib.AbstractContextManager[None]:
        """Clients and processes that this thread creates inside the block reach pods and Services."""
        return self._namespaces.network()

    def http_get(self, url: str, timeout: float = 5) -> str:
        """Fetch from a pod's or a Service's IP address. A status of 400 or more raises HTTPError."""
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.network(), without_proxy.open(url, timeout=timeout) as response:
            return response.read().decode()

    def start_kafka(self, brokers: int = 1, overrides: Mapping[str, object] | None = None) -> KafkaCluster:
        """Start Kafka where pods reach its `bootstrap_servers`. It stops with the cluster."""
        return self._cleanup.enter_context(self.new_kafka(brokers, overrides))

    def new_kafka(self, brokers: int = 1, overrides: Mapping[str, object] | None = None) -> KafkaCluster:
        """The same, not yet started, for a `with` block that ends before the cluster does."""
        return KafkaCluster(brokers, overrides, host=self.addresses.node, network=self.network)

    def name_kafka(self, kafka: KafkaCluster, namespace: str) -> None:
        """Let pods of the namespace find it as `kafka:9092`."""
        metadata = {
            "name": "kafka",
            "namespace": namespace,
            "labels": {"kubernetes.io/service-name": "kafka"},
        }
        service = {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata,
            "spec": {"ports": [{"port": 9092}]},
        }
        endpoints = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": metadata,
            "addressType": "IPv6" if ":" in self.addresses.node else "IPv4",
            "endpoints": [{"addresses": [self.addresses.node]}],
            "ports": [{"name": "", "port": int(kafka.bootstrap_servers.rpartition(":")[2])}],
        }
        items = {"apiVersion": "v1", "kind": "List", "items": [endpoints, service]}
        self.kubectl("create", "--filename=-", input=json.dumps(items))

    def diagnostics(self) -> str:
        """Return the pods, the latest warnings and the end of each pod's log, and of each dead server's."""
        sections = {server.log.name: tail(server.log) for server in self._servers if not server.running}

        def output(*arguments: str) -> str:
            result = self.kubectl(*arguments, "--request-timeout=10s", check=False)
            return (result.stdout + result.stderr).strip()

        sections["pods"] = output("get", "pods", "--all-namespaces", "--output=wide")
        warnings = output("events", "--all-namespaces", "--types=Warning")
        sections["warnings"] = "\n".join(warnings.splitlines()[-20:])
        # From the node's files, which also hold the run before a container's last restart.
        pod_logs = self._namespaces.root / "var/log/pods"
        for log in sorted(pod_logs.glob("*/*/*.log")):
            with contextlib.suppress(FileNotFoundError):
                sections[str(log.relative_to(pod_logs))] = tail(log, 40)
        sections["kubelet.log"] = tail(self.logs / "kubelet.log", 10)
        return "\n".join(f"--- {title}\n{text}" for title, text in sections.items())

    def _start_components(self) -> None:
        pause = pause_image()
        components.write_credentials(self.directory)
        self._start("etcd", components.etcd())
        self._start("kube-apiserver", components.api_server(self.addresses))
        self._start(
            "containerd",
            components.containerd(self.directory, pause.name, self.addresses, self.memory_cgroup),
        )
        self._wait_for("containerd", lambda: self.run_on_node("ctr", "version"))
        self.import_image(pause)
        self._wait_for("the API server", lambda: self.kubectl("get", "--raw=/readyz"))

        self._start("kubelet", components.kubelet(self.directory, self.addresses))
        self._start("coredns", components.coredns(self.directory, self.addresses))
        self._start("kube-controller-manager", components.controller_manager())
        self._start("kube-scheduler", components.scheduler())
        self._start("kube-proxy", components.proxy(self.addresses))
        self.kubectl("create", "--filename=-", input=json.dumps(create_volume_pool(self._namespaces.root)))
        self._wait_for(
            "the node to accept pods", lambda: not self.get("node", NODE_NAME)["spec"].get("taints")
        )
        self._wait_for("the default service account", lambda: self.get("serviceaccount", "default"))
        self._wait_for("Services to be routed", self._api_service_accepts_connections)

    def _start(self, name: str, command: components.Command) -> None:
        self._servers.append(
            Server([*self._namespaces.enter, *command], self.logs / f"{name}.log", self._env)
        )

    def _wait_for(self, description: str, condition: Callable[[], object]) -> None:
        def check() -> object:
            for server in self._servers:
                server.ensure_running()
            return condition()

        try:
            wait_for(description, check, timeout=120)
        except AssertionError as failure:
            for server in self._servers:
                failure.add_note(f"--- {server.log.name}\n{tail(server.log, 10)}")
            raise

    def _api_service_accepts_connections(self) -> bool:
        with self.network(), socket.create_connection((self.addresses.api_service, 443), timeout=0.5):
            return True

    def _release_servers(self) -> None:
        for server in self._servers:
            server.kill()

    def _write_client_script(self, program: Path) -> Path:
        # An empty environment and a home of its own keep the user's contexts, caches and proxies out.
        settings = [f"HOME={self.directory / 'home'}", f"KUBECONFIG={self.kubeconfig}"]
        command = shlex.join([*settings, "nsenter", f"--net={self._namespaces.network_path}", str(program)])
        script = self.directory / "bin" / program.name
        script.parent.mkdir(exist_ok=True)
        script.write_text(
            f'#!/bin/sh\nexec env -i PATH="$PATH" TERM="$TERM" EDITOR="$EDITOR" {command} "$@"\n'
        )
        script.chmod(0o755)
        return script
