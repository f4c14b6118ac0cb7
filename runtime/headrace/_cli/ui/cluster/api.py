"""The API server, through one `kubectl proxy` that only reads, and that only this user can reach."""

import contextlib
import http.client
import re
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from threading import Lock
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from headrace._cli.inspecting.client import Client, Parameters
from headrace._cli.kubectl import Listener, NoAnswerError, options_for

_Body = TypeVar("_Body")
_TIMEOUT_S = 15


class ForbiddenError(NoAnswerError):
    """The user lacks a right."""


class MissingError(NoAnswerError):
    """There is no such object, or no such kind."""


class _Status(msgspec.Struct):
    message: str


class _Connection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class Api:
    def __init__(self, path: str, context: str) -> None:
        self._path = path
        self._arguments = [
            "proxy",
            *options_for(None, context),
            f"--unix-socket={path}",
            "--reject-methods=^(POST|PUT|PATCH|DELETE|CONNECT)$",
        ]
        self._lock = Lock()
        self._proxy: Listener | None = self._start()

    def get(self, path: str, kind: type[_Body], right: str, parameters: Parameters | None = None) -> _Body:
        """`right` is what it takes, such as `list pods in the namespace shop`."""
        status, body = self.request(path, parameters, right)
        try:
            if status == HTTPStatus.OK:
                return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError as error:
            raise NoAnswerError(f"cannot {right}, since the answer cannot be read: {error}") from None
        failure = MissingError if status == HTTPStatus.NOT_FOUND else NoAnswerError
        raise failure(f"cannot {right}: {_message_in(body) or f'the cluster answered {status}'}")

    def request(
        self, path: str, parameters: Parameters | None, right: str, timeout: float = _TIMEOUT_S
    ) -> tuple[int, bytes]:
        given = {name: value for name, value in (parameters or {}).items() if value is not None}
        self._await_proxy()
        try:
            with contextlib.closing(_Connection(self._path, timeout)) as connection:
                connection.request("GET", f"{path}?{urlencode(given)}")
                response = connection.getresponse()
                status, body = response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            raise NoAnswerError(f"no answer through kubectl: {error}") from None
        if status == HTTPStatus.FORBIDDEN:
            raise ForbiddenError(f"you lack the right to {right}")
        return status, body

    def close(self) -> None:
        with self._lock:
            if self._proxy:
                self._proxy.close()
            self._proxy = None

    def _start(self) -> Listener:
        return Listener(self._arguments, f"serve on ({re.escape(self._path)})")

    def _await_proxy(self) -> None:
        with self._lock:
            if not self._proxy:
                raise NoAnswerError("the console has stopped")
            if self._proxy.has_ended():
                self._proxy.close()
                self._proxy = self._start()
            proxy = self._proxy
        proxy.address()


@dataclass(frozen=True)
class ProxiedClient(Client):
    """For a pod's open routes. Its `url` is a path at the API server, which passes no token on."""

    api: Api = field(kw_only=True)
    right: str = field(kw_only=True)

    def request(self, path: str, parameters: Parameters | None = None) -> tuple[int, bytes]:
        status, body = self.api.request(self.url + path, parameters, self.right, self.timeout)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise NoAnswerError(_message_in(body) or f"the API server cannot reach it, and answered {status}")
        return status, body


@contextlib.contextmanager
def connected(context: str) -> Iterator[Api]:
    # The directory is the user's alone, which a port on loopback would not be.
    with (
        tempfile.TemporaryDirectory(prefix="headrace-") as directory,
        contextlib.closing(Api(f"{directory}/api", context)) as api,
    ):
        yield api


def _message_in(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Status).message
    except msgspec.DecodeError:
        return body[:300].decode(errors="replace").strip()
