"""`headrace query`: a running app's stores, as JSON lines."""

import contextlib
import http.client
import os
import sys
import time
from collections.abc import Iterator
from http import HTTPStatus
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from headrace._cli.kubectl import ClusterApp, NoAnswerError, are_urls
from headrace._errors import HeadraceError
from headrace._instance.logs import printable
from headrace._instance.queries.parameters import MAX_LIMIT

TOKEN_VARIABLE = "HEADRACE_QUERY_TOKEN"
_TIMEOUT_S = 30
_RETRY_S = 0.5
_WORTH_RETRYING = (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS)


class _Answer(msgspec.Struct):
    rows: list[msgspec.Raw] = []
    stores: list[msgspec.Raw] = []
    next: str | None = None
    reason: str = ""
    message: str = ""


class Client:
    def __init__(self, url: str, token: str, wait: float) -> None:
        self._url = url
        self._token = token.strip()
        self._wait = wait
        if not self._token.isprintable():
            raise HeadraceError("the token must be one line of text")

    def get(self, path: str, parameters: dict[str, str]) -> _Answer:
        give_up_at, told = time.monotonic() + self._wait, None
        while True:
            status, answer = self._get_once(f"{path}?{urlencode(parameters, errors='surrogateescape')}")
            if status == HTTPStatus.OK:
                return answer
            if status not in _WORTH_RETRYING or time.monotonic() >= give_up_at:
                raise HeadraceError(f"{answer.reason or status}: {answer.message}")
            if told != answer.reason:
                told = answer.reason
                print(f"waiting: {printable(answer.message)}", file=sys.stderr)
            time.sleep(_RETRY_S)

    def _get_once(self, target: str) -> tuple[int, _Answer]:
        # Not urllib, which would take the token to a proxy, or wherever a redirect points.
        try:
            url = urlsplit(self._url)
            kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
            with contextlib.closing(kind(url.netloc, timeout=_TIMEOUT_S)) as connection:
                headers = {"Authorization": f"Bearer {self._token}".encode()}
                connection.request("GET", url.path.rstrip("/") + target, headers=headers)
                response = connection.getresponse()
                return response.status, msgspec.json.decode(response.read(), type=_Answer)
        except msgspec.DecodeError:
            raise NoAnswerError(
                f"{self._url} is no Headrace instance: it answered {response.status}"
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NoAnswerError(f"no answer from {self._url}: {error}") from None


@contextlib.contextmanager
def connect(target: str, namespace: str | None, context: str | None, wait: float) -> Iterator[Client]:
    token = os.environ.get(TOKEN_VARIABLE)
    if are_urls([target], namespace, context):
        yield Client(target, token or _no_token(), wait)
        return
    app = ClusterApp(target, namespace, context)
    if "queries" not in app.spec:
        raise HeadraceError(f"queries are off for {app.namespace}/{app.name}: set spec.queries")
    reference = app.spec["queries"]["token"]
    if not token and "secret" in reference:
        token = app.secret(reference["secret"], reference.get("key", "token"))
    token = token or _no_token()
    with app.forwarded_url() as url:
        yield Client(url, token, wait)


def print_stores(client: Client) -> None:
    _print(client.get("/stores", {}).stores)


def print_rows(client: Client, store: str, filters: dict[str, str | None], limit: int | None) -> None:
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


def _no_token() -> str:
    raise HeadraceError(f"set {TOKEN_VARIABLE} to the token that spec.queries.token names")
