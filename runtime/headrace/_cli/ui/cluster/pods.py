"""Reads one app's pods and Events, for as long as somebody looks at it."""

import threading
import time
from dataclasses import replace
from typing import Any

from headrace._cli.inspecting.client import Client
from headrace._cli.inspecting.tokens import TOKEN_VARIABLE
from headrace._cli.kubectl import Forwards, NoAnswerError, http_ports
from headrace._cli.ui.cluster.api import Api, ProxiedClient
from headrace._cli.ui.cluster.resources import App, Event, Listing, Secret, Token
from headrace._cli.ui.reading.answers import QUERIES_OFF, Answer, ask
from headrace._cli.ui.reading.repeating import at_once, repeat
from headrace._cli.ui.reading.watch import READ_EVERY_S, Watch
from headrace._cli.ui.views import Notice
from headrace.model.app import GROUP

_EVENTS_EVERY_S = 5.0
_RETRY_S = 20
"""Between tries of a Secret or a forward that did not work."""


class PodReader:
    def __init__(self, api: Api, context: str, app: App, token: str | None) -> None:
        """A token that is given takes the place of the app's Secret."""
        self.app = app
        self.watch = Watch()
        self.events: list[Event] = []
        self.notices: list[Notice] = []
        self.looked_at = time.monotonic()
        self._api = api
        self._namespace = app.metadata.namespace
        self._forwards = Forwards(self._namespace, context)
        self._given_token = token
        self._token: str | None = None
        self._no_token = QUERIES_OFF
        self._token_read: tuple[Token | None, float] = None, 0
        self._forward_at = 0.0
        """When to try again, after a forward was forbidden."""
        self._stopped = threading.Event()

    def start(self) -> None:
        repeat(self._read_pods, READ_EVERY_S, self._stopped)
        repeat(self._read_events, _EVENTS_EVERY_S, self._stopped)

    def stop(self) -> None:
        self._stopped.set()
        self._forwards.close()

    def _read_pods(self) -> None:
        selector = {"labelSelector": f"{GROUP}/app={self.app.metadata.name}"}
        try:
            listing = self._get("pods", Listing[dict[str, Any]], "list pods", selector)
        except NoAnswerError as error:
            self.watch.fail(sentence(error))
            return
        pods = http_ports(listing.items)
        self._renew_token()
        answers = at_once(lambda each: self._ask(*each), pods)
        self.watch.add(answers)
        # A forward to a pod that has gone would fail its first request to the next pod of that name.
        is_wanted = self._token and not self._stopped.is_set()
        self._forwards.keep([each.name for each in answers if each.report and is_wanted])

    def _read_events(self) -> None:
        selector = {"fieldSelector": f"involvedObject.uid={self.app.metadata.uid}"}
        try:
            self.events, self.notices = self._get("events", Listing[Event], "list events", selector).items, []
        except NoAnswerError as error:
            self.notices = [
                Notice(level="info", text=f"Events and earlier scaling decisions may be missing: {error}.")
            ]

    def _get(self, path: str, kind: Any, right: str, selector: dict[str, str] | None = None) -> Any:
        where = f"/api/v1/namespaces/{self._namespace}/{path}"
        return self._api.get(where, kind, f"{right} in the namespace {self._namespace}", selector)

    def _renew_token(self) -> None:
        """The Secret is read once, and again only while the pods do not take what it held."""
        reference = self.app.spec.queries.token if self.app.spec.queries else None
        known, retry_at = self._token_read
        works = self._token and not any(each.locked for each in self.watch.answers)
        if reference == known and (works or time.monotonic() < retry_at):
            return
        self._token_read = reference, time.monotonic() + _RETRY_S
        try:
            self._token = self._read_token(reference) if reference else None
        except NoAnswerError as error:
            command = f"headrace ui {self.app.metadata.name} --namespace {self._namespace}"
            self._token = None
            self._no_token = (
                f"Code, keys, records and tracebacks need the app's token, and {error}. "
                f"You can also set {TOKEN_VARIABLE}, and run `{command}`."
            )

    def _read_token(self, reference: Token) -> str:
        if self._given_token:
            return self._given_token
        if not (name := reference.secret):
            raise NoAnswerError("it is not in a Secret")
        secret: Secret = self._get(f"secrets/{name}", Secret, f"get the Secret {name}")
        token = secret.data.get(reference.key, b"").decode(errors="replace").strip()
        if not token or not token.isprintable():
            raise NoAnswerError(f"the Secret {name} has no line of text under the key {reference.key}")
        return token

    def _ask(self, pod: Any, port: int) -> Answer:
        name = pod["metadata"]["name"]
        statuses = pod.get("status", {}).get("containerStatuses", ())
        container: Any = next((each for each in statuses if each["name"] == "headrace"), {})
        if "running" in (state := container.get("state", {})):
            answer = self._ask_running(name, port)
        else:
            reason = next((each.get("reason") for each in state.values()), None)
            answer = Answer(name, why=f"it is not running ({reason or 'Pending'})")
        return replace(
            answer,
            node=pod["spec"].get("nodeName"),
            revision=pod["metadata"].get("labels", {}).get(f"{GROUP}/revision"),
            container_restarts=container.get("restartCount", 0),
        )

    def _ask_running(self, name: str, port: int) -> Answer:
        no_token = self._no_token
        if token := self._token:
            no_token = (
                "Code, keys, records and tracebacks need a port-forward, which was forbidden. It takes the "
                f"rights to get pods and to create pods/portforward in the namespace {self._namespace}."
            )
            if time.monotonic() >= self._forward_at:
                answer = ask(name, lambda: Client(self._forwards.url(name, port), token), no_token)
                if answer.report:
                    return answer
                if "forbidden" in answer.why:
                    self._forward_at = time.monotonic() + _RETRY_S
                else:
                    no_token = f"The port-forward that takes the token to {name} has failed: {answer.why}"
        path = f"/api/v1/namespaces/{self._namespace}/pods/{name}:{port}/proxy"
        right = f"get pods/proxy in the namespace {self._namespace}"
        return ask(name, lambda: ProxiedClient(path, api=self._api, right=right), no_token)


def sentence(error: Exception) -> str:
    text = str(error).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."
