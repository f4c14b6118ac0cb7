"""A small HTTP service on loopback, which the example starts unless ACCOUNTS_URL names another."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ACCOUNTS = {
    "ada": {"country": "GB", "usualAmount": 40, "ageDays": 2100},
    "emile": {"country": "FR", "usualAmount": 120, "ageDays": 365},
    "grete": {"country": "DE", "usualAmount": 25, "ageDays": 3},
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        account = ACCOUNTS.get(self.path.removeprefix("/accounts/"))
        self.send_response(200 if account else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(account).encode())

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    # The default of 5 would turn away calls that start together.
    request_queue_size = 128


def start() -> str:
    """Gives its URL. It ends with the process."""
    server = _Server(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
