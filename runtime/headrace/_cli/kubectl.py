"""A StreamApp in a cluster, reached through the user's kubectl, and so with the user's rights."""

import base64
import contextlib
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from headrace._errors import HeadraceError
from headrace.model.app import GROUP

TIMEOUT_S = 5


class NoAnswerError(HeadraceError):
    """An instance, or the cluster, could not be asked."""


def are_urls(targets: list[str], namespace: str | None, context: str | None) -> bool:
    """Otherwise there is one target, which is a StreamApp's name."""
    if all(target.startswith(("http://", "https://")) for target in targets):
        if namespace or context:
            raise HeadraceError("--namespace and --context go with a StreamApp's name, not with URLs")
        return True
    if len(targets) > 1 or ":" in targets[0]:
        raise HeadraceError("give one StreamApp's name, or URLs such as http://localhost:8080")
    return False


class ClusterApp:
    def __init__(self, name: str, namespace: str | None, context: str | None) -> None:
        given = {"namespace": namespace, "context": context}
        self._options = [f"--{option}={value}" for option, value in given.items() if value]
        self._resource = f"streamapps.{GROUP}/{name.removeprefix('streamapp/')}"
        self.refresh()
        self.name, self.namespace = self.metadata["name"], self.metadata["namespace"]

    def refresh(self) -> None:
        app = self._get_json("--", self._resource)
        self.metadata: dict[str, Any] = app["metadata"]
        self.spec: dict[str, Any] = app["spec"]
        self.status: dict[str, Any] = app.get("status", {})

    def config_map(self, revision: str) -> dict[str, Any] | None:
        found = self._get("--output=json", "--ignore-not-found", "--", f"configmaps/{self.name}-{revision}")
        return dict(json.loads(found)) if found.strip() else None

    def patch(self, operations: list[dict[str, Any]]) -> None:
        """A JSON patch. It goes in a file, since a spec may be longer than an argument can be."""
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(operations, file)
            file.flush()
            self._run("patch", "--type=json", f"--patch-file={file.name}", "--", self._resource)

    def pods(self) -> dict[str, int]:
        """By ordinal, each with its HTTP port."""
        return {pod["metadata"]["name"]: port for pod, port in self._pods()}

    def secret(self, name: str, key: str) -> str:
        if (value := self._get_json("--", f"secrets/{name}").get("data", {}).get(key)) is None:
            raise HeadraceError(f"the Secret {name} has no key {key}")
        return base64.b64decode(value).decode(errors="replace")

    def get_from_pod(self, pod: str, port: int, path: str) -> str:
        """Through the API server's proxy, which needs no local port but drops an Authorization header."""
        return self._get(f"--raw=/api/v1/namespaces/{self.namespace}/pods/{pod}:{port}/proxy{path}")

    @contextlib.contextmanager
    def forwarded_url(self) -> Iterator[str]:
        """Of a pod that is ready, if there is one."""
        if not (pods := sorted(self._pods(), key=lambda each: not _is_ready(each[0]))):
            raise NoAnswerError(f"{self.namespace}/{self.name} has no pods")
        pod, port = pods[0][0]["metadata"]["name"], pods[0][1]
        # It writes a line for each connection, which would fill a pipe that nobody reads.
        with tempfile.NamedTemporaryFile("r") as output, open(output.name, "w") as writing:
            command = self._command("port-forward", "--address=127.0.0.1", pod, f":{port}")
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=writing, stderr=writing)
            try:
                said = ""
                while not (found := re.search(r"(127\.0\.0\.1:\d+) -> ", said)):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.02)
                        raise _failure(said + output.read())
                    said += output.read()
                yield f"http://{found[1]}"
            finally:
                process.kill()
                process.wait()

    def run_in_pod(self, arguments: list[str]) -> int:
        """Run the command where the app's brokers, credentials and code are. Returns its exit code."""
        running = [pod for pod, _ in self._pods() if _is_running(pod)]
        if not running:
            raise NoAnswerError(f"{self.namespace}/{self.name} has no running pod to do this in: start one")
        pod = max(running, key=_is_ready)["metadata"]["name"]
        command = self._command("exec", "--container=headrace", pod, "--", "headrace", *arguments)
        return subprocess.run(command, stdin=subprocess.DEVNULL).returncode

    def _pods(self) -> list[tuple[Any, int]]:
        pods = self._get_json("pods", f"--selector={GROUP}/app={self.name}")["items"]
        return [
            (pod, port["containerPort"])
            for pod in sorted(pods, key=lambda pod: (len(pod["metadata"]["name"]), pod["metadata"]["name"]))
            for container in pod["spec"]["containers"]
            for port in container.get("ports", ())
            if (container["name"], port.get("name")) == ("headrace", "http")
        ]

    def _command(self, verb: str, *arguments: str) -> list[str]:
        return ["kubectl", verb, *self._options, *arguments]

    def _get_json(self, *arguments: str) -> Any:
        return json.loads(self._get("--output=json", *arguments))

    def _get(self, *arguments: str) -> str:
        return self._run("get", *arguments)

    def _run(self, verb: str, *arguments: str) -> str:
        try:
            done = subprocess.run(
                self._command(verb, f"--request-timeout={TIMEOUT_S}s", *arguments),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise HeadraceError("kubectl is not on PATH: install it, or give a URL") from None
        if done.returncode:
            raise _failure(done.stderr)
        return done.stdout


def _is_running(pod: Any) -> bool:
    containers = pod["status"].get("containerStatuses", ())
    return any(each["name"] == "headrace" and "running" in each.get("state", {}) for each in containers)


def _is_ready(pod: Any) -> bool:
    conditions = pod["status"].get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _failure(output: str) -> NoAnswerError:
    return NoAnswerError(output.strip().rpartition("\n")[2] or "kubectl failed")
