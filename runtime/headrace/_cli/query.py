"""`headrace query`: a running app's stores, as JSON lines."""

import contextlib
import sys
import time
from collections.abc import Iterator
from http import HTTPStatus
from urllib.parse import quote

import msgspec

from headrace._cli.inspecting.client import Client, RefusedError
from headrace._cli.inspecting.tokens import find_token
from headrace._cli.kubectl import ClusterApp, are_urls
from headrace._errors import HeadraceError
from headrace._instance.logs import printable
from headrace._instance.queries.parameters import MAX_LIMIT

_TIMEOUT_S = 30
_RETRY_S = 0.5
_WORTH_RETRYING = (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS)


class _Answer(msgspec.Struct):
    rows: list[msgspec.Raw] = []
    stores: list[msgspec.Raw] = []
    next: str | None = None


class PatientClient:
    """Waits for a task that moves or restores."""

    def __init__(self, url: str, token: str, wait: float) -> None:
        self._client = Client(url, token, _TIMEOUT_S)
        self._wait = wait

    def get(self, path: str, parameters: dict[str, str]) -> _Answer:
        give_up_at, told = time.monotonic() + self._wait, None
        while True:
            try:
                return self._client.get(path, parameters, _Answer)
            except RefusedError as error:
                if error.status not in _WORTH_RETRYING or time.monotonic() >= give_up_at:
                    raise
                if told != error.reason:
                    told = error.reason
                    print(f"waiting: {printable(error.message)}", file=sys.stderr)
            time.sleep(_RETRY_S)


@contextlib.contextmanager
def connect(target: str, namespace: str | None, context: str | None, wait: float) -> Iterator[PatientClient]:
    if are_urls([target], namespace, context):
        yield PatientClient(target, find_token(None), wait)
        return
    app = ClusterApp(target, namespace, context)
    token = find_token(app)
    with app.forwarded_url() as url:
        yield PatientClient(url, token, wait)


def print_stores(client: PatientClient) -> None:
    _print(client.get("/stores", {}).stores)


def print_rows(client: PatientClient, store: str, filters: dict[str, str | None], limit: int | None) -> None:
    parameters = {name: value for name, value in filters.items() if value is not None}
    printed = 0
    while printed != limit:
        size = MAX_LIMIT if limit is None else min(MAX_LIMIT, limit - printed)
        answer = client.get(
            f"/stores/{quote(store, '', errors='replace')}", parameters | {"limit": str(size)}
        )
        _print(answer.rows)
        printed += len(answer.rows)
        if answer.next is None:
            break
        parameters["after"] = answer.next
    if not printed and (key := filters["key"]) is not None:
        hint = "" if filters["keyType"] else "; for a key that is not text, use --key-type json"
        raise HeadraceError(f"the store {store!r} has no row for the key {key!r}{hint}")


def _print(rows: list[msgspec.Raw]) -> None:
    sys.stdout.buffer.writelines(bytes(row) + b"\n" for row in rows)
    sys.stdout.buffer.flush()
