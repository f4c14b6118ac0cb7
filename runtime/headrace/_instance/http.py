"""The instance's HTTP port: probes, metrics, the report that the operator reads, queries and inspection."""

import socket
import threading
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from headrace._errors import HeadraceError
from headrace._instance.inspecting.endpoint import PATHS, InspectionEndpoint
from headrace._instance.metrics import InstanceCollector
from headrace._instance.queries.endpoint import QueryEndpoint, queries_off, refusal_reply
from headrace._instance.queries.peers import PEER_PATH
from headrace._instance.queries.router import Router
from headrace._instance.queries.token import Token
from headrace._instance.snapshot import Snapshot
from headrace.model.app import StreamApp

# Liveness is about the supervisor alone. It replaces threads itself, and a restart cures no broker.
_STUCK_AFTER_S = 30


class _Server(ThreadingHTTPServer):
    # With the default of 5, a burst of queries would make a probe's connection wait for a second.
    request_queue_size = 128

    def __init__(self, host: str, port: int, handler: type[BaseHTTPRequestHandler]) -> None:
        """An empty host, like `::`, means every address of both families."""
        is_dual = host in ("", "::") and socket.has_dualstack_ipv6()
        super().__init__((host, port), handler, bind_and_activate=False)
        self.socket.close()
        self.socket = socket.create_server(
            (host, port),
            family=socket.AF_INET6 if is_dual or ":" in host else socket.AF_INET,
            backlog=self.request_queue_size,
            dualstack_ipv6=is_dual,
        )


def serve(
    host: str,
    port: int,
    app: StreamApp,
    token: Token | None,
    snapshot: Callable[[], Snapshot],
    expect_successor: Callable[[], None],
) -> ThreadingHTTPServer:
    """`token` is None while queries are off."""
    router = token and Router(snapshot().report.name, lambda: snapshot().query_lines, token)
    queries = QueryEndpoint(token, router) if token and router else None
    inspection = InspectionEndpoint(app, token, snapshot)
    registry = CollectorRegistry()
    registry.register(InstanceCollector(snapshot))

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, _, parameters = self.path.partition("?")
            match path:
                case "/healthz":
                    self._probe(time.monotonic() - snapshot().taken_at < _STUCK_AFTER_S)
                case "/readyz":
                    self._probe(snapshot().report.ready)
                case "/status":
                    self._reply(
                        HTTPStatus.OK, "application/json", msgspec.json.encode(snapshot().full_report())
                    )
                case "/metrics":
                    self._reply(HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(registry))
                case _ if f"{path}/".startswith("/stores/"):
                    reply = queries and queries.get(path, parameters, self.headers)
                    self._reply(*(reply or refusal_reply(queries_off())))
                case _ if path in PATHS:
                    self._reply(*inspection.get(path, parameters, self.headers))
                case _:
                    self.send_error(HTTPStatus.NOT_FOUND)

        def do_POST(self) -> None:
            if queries and self.path == PEER_PATH:
                self._reply(*queries.read_for_peer(self.headers, self.rfile))
            elif self.path == "/successor":
                # It needs no token: all it can do is keep an instance at work within its deadline.
                expect_successor()
                self._reply(HTTPStatus.NO_CONTENT, "text/plain", b"")
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _probe(self, passes: bool) -> None:
            status = HTTPStatus.OK if passes else HTTPStatus.SERVICE_UNAVAILABLE
            self._reply(status, "text/plain", f"{status.phrase}\n".encode())

        def _reply(
            self, status: HTTPStatus, content_type: str, body: bytes, headers: Iterable[tuple[str, str]] = ()
        ) -> None:
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    try:
        server = _Server(host.strip("[]"), port, Handler)
    except OSError as error:
        raise HeadraceError(f"cannot listen on port {port}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
