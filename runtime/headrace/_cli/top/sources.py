"""Where an app's instances are, and how to ask them: at their URLs, or through the user's kubectl."""

import http.client
import urllib.request
from typing import Protocol

from headrace._cli.kubectl import TIMEOUT_S, ClusterApp, NoAnswerError, are_urls

_MAX_BYTES = 32 << 20


class Source(Protocol):
    title: str

    def instances(self) -> list[str]: ...

    def get(self, instance: str, path: str) -> str: ...


def source_for(targets: list[str], namespace: str | None, context: str | None) -> Source:
    if are_urls(targets, namespace, context):
        return Urls(targets)
    return Pods(ClusterApp(targets[0], namespace, context))


class Urls:
    title = "headrace top"

    def __init__(self, urls: list[str]) -> None:
        self._urls = {url.partition("://")[2].rstrip("/"): url.rstrip("/") for url in urls}

    def instances(self) -> list[str]:
        return list(self._urls)

    def get(self, instance: str, path: str) -> str:
        try:
            with urllib.request.urlopen(self._urls[instance] + path, timeout=TIMEOUT_S) as response:
                return str(response.read(_MAX_BYTES), errors="replace")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NoAnswerError(str(getattr(error, "reason", error))) from None


class Pods:
    def __init__(self, app: ClusterApp) -> None:
        self._app = app
        self._ports: dict[str, int] = {}
        self.title = f"{app.namespace}/{app.name}"

    def instances(self) -> list[str]:
        self._ports = self._app.pods()
        return list(self._ports)

    def get(self, instance: str, path: str) -> str:
        return self._app.get_from_pod(instance, self._ports[instance], path)
