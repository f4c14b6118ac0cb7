"""A StreamApp in a cluster, reached through the user's kubectl, and so with the user's rights."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from typing import Any, Self

from headrace._errors import HeadraceError
from headrace.model.app import GROUP

TIMEOUT_S = 5
_START_TIMEOUT_S = 30
_NO_KUBECTL = "kubectl is not on PATH: install it, or give a URL"
# The shell becomes kubectl. Its child ends their process group once nobody holds the other end of its input.
_UNTIL_INPUT_ENDS = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'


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
        self._context = context
        self._options = options_for(namespace, context)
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
        with self.forwards() as forwards:
            yield forwards.url(pod, port)

    def forwards(self) -> "Forwards":
        return Forwards(self.namespace, self._context)

    def run_in_pod(self, arguments: list[str]) -> int:
        """Run the command where the app's brokers, credentials and code are. Returns its exit code."""
        running = [pod for pod, _ in self._pods() if _is_running(pod)]
        if not running:
            raise NoAnswerError(f"{self.namespace}/{self.name} has no running pod to do this in: start one")
        pod = max(running, key=_is_ready)["metadata"]["name"]
        command = self._command("exec", "--container=headrace", pod, "--", "headrace", *arguments)
        return subprocess.run(command, stdin=subprocess.DEVNULL).returncode

    def _pods(self) -> list[tuple[Any, int]]:
        return http_ports(self._get_json("pods", f"--selector={GROUP}/app={self.name}")["items"])

    def _command(self, verb: str, *arguments: str) -> list[str]:
        return ["kubectl", verb, *self._options, *arguments]

    def _get_json(self, *arguments: str) -> Any:
        return json.loads(self._get("--output=json", *arguments))

    def _get(self, *arguments: str) -> str:
        return self._run("get", *arguments)

    def _run(self, verb: str, *arguments: str) -> str:
        return run_kubectl(verb, *self._options, f"--request-timeout={TIMEOUT_S}s", *arguments)


class Forwards:
    """Local ports that lead to pods. Unlike the API server's proxy, they pass an Authorization header on."""

    def __init__(self, namespace: str | None, context: str | None) -> None:
        self._options = options_for(namespace, context)
        self._running: dict[str, Listener] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def url(self, pod: str, port: int) -> str:
        """Ask before each use: a forward ends with its pod, and is then started again on another port."""
        with self._lock:
            listener = self._running.get(pod)
            if listener is None or listener.has_ended():
                if listener:
                    listener.close()
                arguments = ["port-forward", *self._options, "--address=127.0.0.1", pod, f":{port}"]
                listener = self._running[pod] = Listener(arguments, r"(127\.0\.0\.1:\d+) -> ")
        return f"http://{listener.address()}"

    def keep(self, pods: Collection[str]) -> None:
        """Ends those to any other pod."""
        with self._lock:
            for pod in self._running.keys() - pods:
                self._running.pop(pod).close()

    def close(self) -> None:
        self.keep(())


class Listener:
    """A kubectl that serves until it is closed, or until this process ends in any way."""

    def __init__(self, arguments: list[str], announcement: str) -> None:
        if not shutil.which("kubectl"):
            raise HeadraceError(_NO_KUBECTL)
        self._announcement = announcement
        self._address: str | None = None
        self._give_up_at = time.monotonic() + _START_TIMEOUT_S
        self._lock = threading.Lock()
        # It writes a line for each connection, which would fill a pipe that nobody reads.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _UNTIL_INPUT_ENDS, "sh", "kubectl", *arguments],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._output,
            process_group=0,
        )

    def address(self) -> str:
        """Waits until it has announced one."""
        while self._address is None:
            has_ended = self.has_ended()
            with self._lock:
                said = b"" if self._output.closed else os.pread(self._output.fileno(), 1 << 16, 0)
            if found := re.search(self._announcement, text := said.decode(errors="replace")):
                self._address = found[1]
            elif has_ended:
                raise _failure(text)
            elif time.monotonic() > self._give_up_at:
                self.close()
                raise NoAnswerError(f"kubectl was not ready after {_START_TIMEOUT_S} s")
            else:
                time.sleep(0.02)
        return self._address

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> None:
        with self._lock:
            if not self._output.closed:
                self._process.communicate()
                self._output.close()


def options_for(namespace: str | None, context: str | None) -> list[str]:
    given = {"namespace": namespace, "context": context}
    return [f"--{option}={value}" for option, value in given.items() if value]


def run_kubectl(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["kubectl", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise HeadraceError(_NO_KUBECTL) from None
    if done.returncode:
        raise _failure(done.stderr)
    return done.stdout


def http_ports(pods: list[Any]) -> list[tuple[Any, int]]:
    """An app's pods by ordinal, each with its HTTP port."""
    return [
        (pod, port["containerPort"])
        for pod in sorted(pods, key=lambda pod: (len(pod["metadata"]["name"]), pod["metadata"]["name"]))
        for container in pod["spec"]["containers"]
        for port in container.get("ports", ())
        if (container["name"], port.get("name")) == ("headrace", "http")
    ]


def _is_running(pod: Any) -> bool:
    containers = pod["status"].get("containerStatuses", ())
    return any(each["name"] == "headrace" and "running" in each.get("state", {}) for each in containers)


def _is_ready(pod: Any) -> bool:
    conditions = pod["status"].get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _failure(output: str) -> NoAnswerError:
    return NoAnswerError(output.strip().rpartition("\n")[2] or "kubectl failed")
