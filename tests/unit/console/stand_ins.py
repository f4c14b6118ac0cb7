"""Instances, an API server and a kubectl that only pretend, and a console to ask about them."""

import base64
import contextlib
import http.client
import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from headrace._cli.ui.server import ConsoleServer
from headrace.model.inspection import StepTotals
from headrace.model.report import InputReport, TaskReport, ThreadReport
from tests.unit.inspections import STEPS, inspection

TOKEN = "the-token-of-the-shop"
TIME = "2026-01-01T00:00:00Z"
_KUBECTL = """#!/bin/sh
cd "$(dirname "$0")"
echo "$$ $*" >> calls
case $1 in
config) printf 'lab\\nshop' ;;
proxy) ln -sf "$PWD/api" "${3#*=}"; echo "Starting to serve on ${3#*=}"; exec sleep 600 ;;
port-forward) cat "$5" || exit 1; grep -q Forwarding "$5" && exec sleep 600 ;;
esac
"""


@contextlib.contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _handler(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            status, content = answer(path, dict(parse_qsl(query)), self.headers.get("Authorization"))
            with contextlib.suppress(ConnectionError):
                if status:
                    self.send_response(status)
                    self.end_headers()
                    self.wfile.write(content if isinstance(content, bytes) else msgspec.json.encode(content))

        def log_message(self, *_):
            pass

    return Handler


class Instance:
    """It runs one of its app's two tasks. Each reading finds it a second on, and 100 records further."""

    def __init__(self, stack, partition, **fields):
        self.name, self.partition, self.fields = f"shop-{partition}", partition, fields
        self.token, self.seconds, self.lag = TOKEN, 0, 5
        self.is_down = self.is_older = False
        self.thread = {}
        self.routes = {}
        self.requests = []
        server = stack.enter_context(serving(ThreadingHTTPServer(("127.0.0.1", 0), _handler(self.answer))))
        self.url = f"http://127.0.0.1:{server.server_port}"

    def answer(self, path, parameters, authorization):
        self.requests.append((path, parameters, authorization))
        if self.is_down:
            return None, None
        if path == "/status":
            return 200, self._inspection(False).report
        if self.is_older:
            return 404, b"<html>Not Found</html>"
        if authorization not in (None, f"Bearer {self.token}"):
            return 401, {"reason": "Unauthorized", "message": "the token is wrong"}
        return (200, self._inspection(bool(authorization))) if path == "/inspect" else self.routes[path]

    def _inspection(self, has_token):
        self.seconds = at = self.seconds + 1
        inputs = [InputReport("orders", 100 * at, 100 * at + self.lag, 1)]
        task = TaskReport(f"0_{self.partition}", "running", self.lag, 0, inputs, 100 * at, 0.8 * at)
        own = {"tasks": [task], "total_tasks": 2, "uptime_seconds": at, "busy_seconds": 0.9 * at}
        threads = [ThreadReport(0, "running", **own | self.thread)]
        steps = [msgspec.structs.replace(step, code="value" if has_token else None) for step in STEPS]
        fields = {"steps": steps, "has_token": has_token} | self.fields
        shown = inspection(self.name, at, records=100, score=0.9, threads=threads, **fields)
        shown.totals["read"] = StepTotals(100 * at, 100 * at)
        return shown


def stream_app(name="shop", namespace="shop", *, phase="Healthy", reason="Running", spec=None, **status):
    ready = {
        "type": "Ready",
        "status": str(phase == "Healthy"),
        "reason": reason,
        "message": f"It is {reason}",
    }
    return {
        "metadata": {"name": name, "namespace": namespace, "uid": f"{namespace}-{name}", "generation": 1},
        "spec": {"queries": {"token": {"secret": "queries"}}} | (spec or {}),
        "status": {"observedGeneration": 1, "phase": phase, "conditions": [ready], **status},
    }


class Kubernetes:
    """Its kubectl is in `directory`. The instances are the pods of every app."""

    def __init__(self, stack, directory, instances):
        self.directory, self.instances = directory, instances
        self.apps, self.events, self.paths = [stream_app()], [], []
        self.refused = {}
        """By a part of a path, the status that it gets."""
        self.states = {}
        (directory / "kubectl").write_text(_KUBECTL)
        (directory / "kubectl").chmod(0o755)
        for each in instances:
            (directory / each.name).write_text(f"Forwarding from {urlsplit(each.url).netloc} -> 8080\n")
        server = socketserver.ThreadingUnixStreamServer(str(directory / "api"), _handler(self._answer))
        stack.enter_context(serving(server))

    def calls(self, verb):
        """The process id and the arguments of each."""
        lines = [line.split() for line in (self.directory / "calls").read_text().splitlines()]
        return [(int(pid), arguments) for pid, *arguments in lines if arguments[:1] == [verb]]

    def _answer(self, path, parameters, _):
        self.paths.append(path)
        if status := next((status for part, status in self.refused.items() if part in path), None):
            return status, {"message": "the cluster says no"}
        match path.split("/")[3:]:
            case [_, "streamapps"]:
                return 200, {"items": self.apps}
            case [_, "namespaces", namespace, "streamapps"]:
                return 200, {"items": [app for app in self.apps if app["metadata"]["namespace"] == namespace]}
            case ["namespaces", _, "pods"]:
                return 200, {"items": [self._pod(each.name) for each in self.instances]}
            case ["namespaces", _, "events"]:
                return 200, {"items": self.events}
            case ["namespaces", _, "secrets", "queries"]:
                return 200, {"data": {"token": base64.b64encode(f"{TOKEN}\n".encode()).decode()}}
            case ["namespaces", _, "pods", pod, "proxy", route]:
                instance = next(each for each in self.instances if pod == f"{each.name}:8080")
                return instance.answer(f"/{route}", parameters, None)
        return 404, {"message": "not found"}

    def _pod(self, name):
        container = {"name": "headrace", "restartCount": 3, "state": self.states.get(name, {"running": {}})}
        ports = [{"name": "http", "containerPort": 8080}]
        return {
            "metadata": {"name": name, "uid": name, "labels": {"headrace.dev/revision": "r1"}},
            "spec": {"nodeName": "node-a", "containers": [{"name": "headrace", "ports": ports}]},
            "status": {"containerStatuses": [container]},
        }


class Visitor:
    """Asks as the page does, after opening the printed address."""

    def __init__(self, address):
        parts = urlsplit(address)
        self.port = parts.port
        self.cookie = self.request(f"/?{parts.query}").headers["Set-Cookie"].partition(";")[0]
        self.bodies = b""

    def request(self, target, method="GET", **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, target, headers={k.replace("_", "-"): v for k, v in headers.items()})
            response = connection.getresponse()
            response.body = response.read()
            return response

    def get(self, route, status=200, **parameters):
        response = self.request(f"/api/{route}?{urlencode(parameters)}", Cookie=self.cookie)
        assert response.status == status, response.body
        self.bodies += response.body
        return json.loads(response.body)


def visit(stack, source):
    server = stack.enter_context(serving(ConsoleServer(source, 0)))
    visitor = Visitor(server.address(server.keys.printed))
    visitor.server = server
    return visitor
