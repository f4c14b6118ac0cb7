"""Where an app's instances are, and how to ask them: at their URLs, or through the user's kubectl."""

import http.client
import json
import subprocess
import urllib.request
from typing import Protocol

from headrace._errors import HeadraceError
from headrace._spec.app import GROUP

_TIMEOUT_S = 5
_MAX_BYTES = 32 << 20


class NoAnswerError(HeadraceError):
    """An instance, or the cluster, could not be asked."""


class Source(Protocol):
    title: str

    def instances(self) -> list[str]: ...

    def get(self, instance: str, path: str) -> str: ...


def source_for(targets: list[str], namespace: str | None, context: str | None) -> Source:
    if all(target.startswith(("http://", "https://")) for target in targets):
        if namespace or context:
            raise HeadraceError("--namespace and --context go with a StreamApp's name, not with URLs")
        return Urls(targets)
    if len(targets) > 1 or ":" in targets[0]:
        raise HeadraceError(
            "give one StreamApp's name, or its instances' URLs, such as http://localhost:8080"
        )
    return Pods(targets[0].removeprefix("streamapp/"), namespace, context)


class Urls:
    title = "headrace top"

    def __init__(self, urls: list[str]) -> None:
        self._urls = {url.partition("://")[2].rstrip("/"): url.rstrip("/") for url in urls}

    def instances(self) -> list[str]:
        return list(self._urls)

    def get(self, instance: str, path: str) -> str:
        try:
            with urllib.request.urlopen(self._urls[instance] + path, timeout=_TIMEOUT_S) as response:
                return str(response.read(_MAX_BYTES), errors="replace")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NoAnswerError(str(getattr(error, "reason", error))) from None


class Pods:
    """Asks through the API server's proxy, so it needs no route to the pods and opens no port."""

    def __init__(self, name: str, namespace: str | None, context: str | None) -> None:
        given = {"namespace": namespace, "context": context, "request-timeout": f"{_TIMEOUT_S}s"}
        self._options = [f"--{option}={value}" for option, value in given.items() if value]
        app = json.loads(self._kubectl("--output=json", "--", f"streamapps.{GROUP}/{name}"))["metadata"]
        self._name, self._namespace = app["name"], app["namespace"]
        self._ports: dict[str, int] = {}
        self.title = f"{self._namespace}/{self._name}"

    def instances(self) -> list[str]:
        pods = json.loads(self._kubectl("pods", f"--selector={GROUP}/app={self._name}", "--output=json"))
        self._ports = {
            pod["metadata"]["name"]: port["containerPort"]
            for pod in pods["items"]
            for container in pod["spec"]["containers"]
            for port in container.get("ports", ())
            if (container["name"], port.get("name")) == ("headrace", "http")
        }
        return sorted(self._ports, key=lambda name: (len(name), name))

    def get(self, instance: str, path: str) -> str:
        pod = f"/api/v1/namespaces/{self._namespace}/pods/{instance}:{self._ports[instance]}"
        return self._kubectl(f"--raw={pod}/proxy{path}")

    def _kubectl(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["kubectl", "get", *self._options, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise HeadraceError("kubectl is not on PATH: install it, or give the instances' URLs") from None
        if done.returncode:
            raise NoAnswerError(done.stderr.strip().rpartition("\n")[2] or "kubectl failed")
        return done.stdout
