"""Requests to one instance's HTTP port."""

import contextlib
import http.client
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from headrace._cli.kubectl import TIMEOUT_S, NoAnswerError
from headrace._errors import HeadraceError
from headrace.model.inspection import Inspection, Profile, Tail
from headrace.model.report import InstanceReport

_MAX_BYTES = 128 << 20

_Answer = TypeVar("_Answer")
Parameters = Mapping[str, str | None]
"""Those that are None are left out."""


class RefusedError(HeadraceError):
    """An instance answered with an error."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(f"{reason or status}: {message}")
        self.status, self._reason, self.message = status, reason, message

    @property
    def reason(self) -> str:
        return self._reason


class OlderReleaseError(RefusedError):
    """An instance has /status and /metrics, but not the route that was asked for."""

    def __init__(self, report: InstanceReport) -> None:
        message = "it runs an older release of Headrace, which does not show its steps: upgrade its image"
        super().__init__(HTTPStatus.NOT_FOUND, "OlderRelease", message)
        self.report = report


class _Refusal(msgspec.Struct):
    reason: str
    message: str = ""


@dataclass(frozen=True)
class Client:
    """Each request raises NoAnswerError or RefusedError if it fails. Threads may share a client."""

    url: str
    token: str | None = field(default=None, repr=False)
    timeout: float = TIMEOUT_S

    def __post_init__(self) -> None:
        if self.token and not self.token.strip().isprintable():
            raise HeadraceError("the token must be one line of text")

    def inspect(self) -> Inspection:
        return self.get("/inspect", {}, Inspection)

    def status(self) -> InstanceReport:
        return self.get("/status", {}, InstanceReport)

    def tail(
        self,
        listener: str,
        step: str | None = None,
        key: str | None = None,
        key_type: str | None = None,
        rate: int | None = None,
    ) -> Tail:
        chosen = {"step": step, "key": key, "keyType": key_type, "rate": str(rate) if rate else None}
        return self.get("/tail", {"listener": listener, **chosen}, Tail)

    def profile(self, seconds: float) -> Profile:
        patient = Client(self.url, self.token, self.timeout + seconds)
        return patient.get("/profile", {"seconds": f"{seconds:g}"}, Profile)

    def get(self, path: str, parameters: Parameters, kind: type[_Answer]) -> _Answer:
        status, body = self.request(path, parameters)
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            if status == HTTPStatus.OK:
                return msgspec.json.decode(body, type=kind)
            refusal = msgspec.json.decode(body, type=_Refusal)
            raise RefusedError(status, refusal.reason, refusal.message)
        if status == HTTPStatus.NOT_FOUND and path in ("/inspect", "/tail", "/profile"):
            raise OlderReleaseError(self.status())
        raise NoAnswerError(f"{self.url} is no Headrace instance: it answered {status}")

    def request(self, path: str, parameters: Parameters | None = None) -> tuple[int, bytes]:
        """The status and the body, whatever they are."""
        given = {name: value for name, value in (parameters or {}).items() if value is not None}
        target = f"{path}?{urlencode(given, errors='surrogateescape')}" if given else path
        headers = {"Authorization": f"Bearer {self.token.strip()}".encode()} if self.token else {}
        # Not urllib, which would take the token to a proxy, or wherever a redirect points.
        try:
            url = urlsplit(self.url)
            kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
            with contextlib.closing(kind(url.netloc, timeout=self.timeout)) as connection:
                connection.request("GET", url.path.rstrip("/") + target, headers=headers)
                response = connection.getresponse()
                body = response.read(_MAX_BYTES)
                if len(body) == _MAX_BYTES:
                    raise ValueError(f"it sent more than {_MAX_BYTES >> 20} MiB")
                if response.length:
                    raise ValueError("it stopped halfway")
                return response.status, body
        except (OSError, ValueError, http.client.HTTPException) as error:
            why = getattr(error, "strerror", None) or error
            raise NoAnswerError(f"no answer from {self.url}: {why}") from error
