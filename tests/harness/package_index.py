"""A simple package index, which serves wheels that it builds from text."""

import base64
import contextlib
import io
import ssl
import threading
import zipfile
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class PackageIndex:
    def __init__(self, login: str | None) -> None:
        self.url = ""
        self.login = login
        """The `user:password` that it asks for."""
        self.requests: list[str] = []
        self._wheels: dict[str, bytes] = {}

    def publish(self, name: str, version: str, *requires: str, code: str = "") -> None:
        """The package is one module of its name, which has VERSION and the code."""
        info = f"{name}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
        files = {
            f"{name}.py": f"VERSION = {version!r}\n{code}",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
        with zipfile.ZipFile(content := io.BytesIO(), "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
        self._wheels[f"{name}-{version}-py3-none-any.whl"] = content.getvalue()

    def answer(self, path: str, login: str | None) -> tuple[int, bytes]:
        self.requests.append(path)
        if self.login not in (None, login):
            return 401, b""
        name = path.strip("/").rpartition("/")[2]
        if name in self._wheels:
            return 200, self._wheels[name]
        links = [f'<a href="/files/{it}">{it}</a>' for it in self._wheels if it.startswith(f"{name}-")]
        return (200, f"<!DOCTYPE html>{''.join(links)}".encode()) if links else (404, b"")


@contextlib.contextmanager
def package_index(
    login: str | None = None, host: str = "127.0.0.1", tls: ssl.SSLContext | None = None
) -> Iterator[PackageIndex]:
    index = PackageIndex(login)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            status, content = index.answer(self.path, given or None)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        index.url = f"{'https' if tls else 'http'}://{host}:{server.server_port}/simple"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield index
        finally:
            server.shutdown()
