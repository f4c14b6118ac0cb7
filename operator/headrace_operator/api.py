"""The operator's requests to the API server, in plain JSON. Safe to share between tasks of one loop."""

import math
from collections.abc import Callable

import msgspec
from kubernetes.aio.client import ApiClient

from headrace_operator import metrics
from headrace_operator.kinds import FIELD_MANAGER, Json, Kind

_TIMEOUT_SECONDS = 30
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether the request itself is at fault. An apply that breaks the schema is answered with 500."""
        return self.status in (400, 403, 413, 422) or "failed to create typed patch object" in str(self)

    @property
    def is_namespace_terminating(self) -> bool:
        return self.status == 403 and "because it is being terminated" in str(self)

    @property
    def is_race(self) -> bool:
        """Whether the object changed or went away after it was read."""
        return self.status in (404, 409)


class DeposedError(Exception):
    """Another operator may be acting, so nothing was written."""


class Api:
    """Writes must begin and end within `seconds_left`."""

    def __init__(self, client: ApiClient, seconds_left: Callable[[], float] = lambda: math.inf) -> None:
        self._client = client
        self._seconds_left = seconds_left

    async def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        try:
            return await self._request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def find(
        self, kind: Kind, namespace: str, query: dict[str, str], *, metadata_only: bool = False
    ) -> list[Json]:
        accept = _METADATA_ONLY if metadata_only else "application/json"
        found = await self._request("GET", kind.path(namespace), query, accept=accept)
        return [{**item, "kind": kind.name} for item in found["items"] or ()]

    async def apply(self, kind: Kind, body: Json, subresource: str = "") -> None:
        path = kind.path(body["metadata"].get("namespace", ""), body["metadata"]["name"]) + subresource
        query = {"fieldManager": FIELD_MANAGER, "force": "true"}
        await self._request("PATCH", path, query, body, "application/apply-patch+yaml")

    async def patch(self, kind: Kind, namespace: str, name: str, body: Json) -> None:
        query = {"fieldManager": FIELD_MANAGER}
        await self._request("PATCH", kind.path(namespace, name), query, body, "application/merge-patch+json")

    async def create(self, kind: Kind, body: Json) -> None:
        path = kind.path(body["metadata"]["namespace"])
        await self._request("POST", path, {"fieldManager": FIELD_MANAGER}, body)

    async def replace(self, kind: Kind, body: Json) -> None:
        """It fails unless the object still has the body's resourceVersion."""
        await self._request(
            "PUT", kind.path(body["metadata"]["namespace"], body["metadata"]["name"]), body=body
        )

    async def delete(self, kind: Kind, namespace: str, name: str, uid: str) -> None:
        # By default a Job would leave its pods behind.
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        await self._request("DELETE", kind.path(namespace, name), body=options)

    async def _request(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: Json | None = None,
        content_type: str = "application/json",
        accept: str = "application/json",
    ) -> Json:
        timeout = _TIMEOUT_SECONDS if method == "GET" else min(_TIMEOUT_SECONDS, max(0, self._seconds_left()))
        if timeout < _TIMEOUT_SECONDS:
            # The API server too gives up on it then.
            query = {**(query or {}), "timeout": f"{math.ceil(timeout * 1000)}ms"}
        request = await self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Accept": accept, "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        if method != "GET" and self._seconds_left() <= 0:
            raise DeposedError
        response = await self._client.call_api(*request, _request_timeout=timeout)
        content = await response.read()  # type: ignore[no-untyped-call]
        metrics.API_REQUESTS.labels(method, response.status).inc()
        if response.status >= 400:
            raise ApiError(response.status, _error_message(content))
        return msgspec.json.decode(content, type=Json)


def _error_message(content: bytes) -> str:
    try:
        return str(msgspec.json.decode(content, type=Json)["message"])
    except (msgspec.DecodeError, KeyError):
        # A proxy in front of the API server does not answer with a Status.
        return content.decode(errors="replace")
