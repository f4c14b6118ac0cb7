"""Where an app's instances are, and how to ask them: at their URLs, or through the user's kubectl."""

import contextlib
from collections.abc import Iterator
from http import HTTPStatus
from typing import Protocol

from headrace._cli.inspecting.client import Client
from headrace._cli.kubectl import ClusterApp, Forwards, NoAnswerError, are_urls


class Source(Protocol):
    title: str
    app: ClusterApp | None

    def instances(self) -> list[str]: ...

    def get(self, instance: str, path: str) -> str:
        """For what needs no token, and so no local port."""

    def client(self, instance: str, token: str | None) -> Client:
        """Ask for one before each request, since a pod that restarts is reached on another port."""


@contextlib.contextmanager
def source_for(targets: list[str], namespace: str | None, context: str | None) -> Iterator[Source]:
    if are_urls(targets, namespace, context):
        yield Urls(targets)
        return
    app = ClusterApp(targets[0], namespace, context)
    with app.forwards() as forwards:
        yield Pods(app, forwards)


class Urls:
    title = "headrace top"
    app: ClusterApp | None = None

    def __init__(self, urls: list[str]) -> None:
        self._urls = {url.partition("://")[2].rstrip("/"): url.rstrip("/") for url in urls}

    def instances(self) -> list[str]:
        return list(self._urls)

    def get(self, instance: str, path: str) -> str:
        try:
            status, body = self.client(instance, None).request(path)
        except NoAnswerError as error:
            raise NoAnswerError(str(error.__cause__)) from None
        if status != HTTPStatus.OK:
            raise NoAnswerError(f"status {status} for {path}")
        return str(body, errors="replace")

    def client(self, instance: str, token: str | None) -> Client:
        return Client(self._urls[instance], token)


class Pods:
    def __init__(self, app: ClusterApp, forwards: Forwards) -> None:
        self._app, self._forwards = app, forwards
        self._ports: dict[str, int] = {}
        self.app: ClusterApp | None = app
        self.title = f"{app.namespace}/{app.name}"

    def instances(self) -> list[str]:
        pods = self._app.pods()
        # A request for a pod that has just gone may still be on its way.
        self._ports |= pods
        self._forwards.keep(pods)
        return list(pods)

    def get(self, instance: str, path: str) -> str:
        return self._app.get_from_pod(instance, self._ports[instance], path)

    def client(self, instance: str, token: str | None) -> Client:
        return Client(self._forwards.url(instance, self._ports[instance]), token)
