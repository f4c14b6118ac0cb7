"""The console's HTTP port: the page's files, and the views under /api."""

import contextlib
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from headrace._cli.ui import guards
from headrace._cli.ui.reading.source import Source
from headrace._cli.ui.refusals import Refused
from headrace._cli.ui.routes import answer
from headrace._cli.ui.views import Refusal
from headrace._errors import HeadraceError
from headrace._instance.logs import command_log

_STATIC = Path(__file__).with_name("static")
_JSON = "application/json"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class ConsoleServer(ThreadingHTTPServer):
    # A browser asks for all of the page's modules at once.
    request_queue_size = 128

    def __init__(self, source: Source, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise HeadraceError(f"cannot listen on port {port}: {error.strerror}") from None
        self.source = source
        self.keys = guards.Keys(self.server_port)

    def address(self, key: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/?key={key}"


class _Handler(BaseHTTPRequestHandler):
    server: ConsoleServer
    timeout = 30

    def handle(self) -> None:
        # The page drops its requests when the user goes to another view.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        try:
            guards.check_request(self.command, path, self.headers)
            self._route(path, dict(parse_qsl(query, keep_blank_values=True)))
        except Refused as error:
            self._refuse(error)
        except (ConnectionError, TimeoutError):
            raise
        except Exception:
            command_log.exception("The console could not answer %s", path)
            self._refuse(Refused(500, "ConsoleFailed", "The console failed. Its terminal has the cause."))

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def _route(self, path: str, parameters: dict[str, str]) -> None:
        if path.startswith("/api/"):
            self.server.keys.check(self.headers)
            view = answer(self.server.source, path.removeprefix("/api/"), parameters)
            self._reply(200, _JSON, msgspec.json.encode(view))
        elif path == "/" and "key" in parameters:
            # The key leaves the address, so that links to views can be passed on.
            cookie = self.server.keys.cookie_for(parameters["key"])
            self._reply(
                303, "text/plain", b"", {"Location": "/"} | ({"Set-Cookie": cookie} if cookie else {})
            )
        elif file := _files().get("/static/index.html" if path == "/" else path):
            self._reply(200, _TYPES[file.suffix], file.read_bytes())
        else:
            raise Refused(404, "NotFound", "The console has no such page.")

    def _refuse(self, error: Refused) -> None:
        self._reply(
            error.status, _JSON, msgspec.json.encode(Refusal(reason=error.reason, message=error.message))
        )

    def _reply(self, status: int, kind: str, body: bytes, headers: Mapping[str, str] = {}) -> None:
        content = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        self.send_response(status)
        for header in {**guards.HEADERS, **content, **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _files() -> dict[str, Path]:
    """A request only picks from these, so its path never reaches the file system."""
    files = (file for file in _STATIC.rglob("*") if file.suffix in _TYPES)
    return {f"/{file.relative_to(_STATIC.parent).as_posix()}": file for file in files}
