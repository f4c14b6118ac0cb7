"""The HTTP side of queries: who may ask, how many at once, and the shape of the answers."""

import contextlib
import io
import threading
from collections.abc import Iterator
from email.message import Message
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from headrace._instance.queries.messages import Answer, Read, RefusedError, bad_query
from headrace._instance.queries.parameters import cursor, parse_query
from headrace._instance.queries.peers import SIGNATURE_HEADER
from headrace._instance.queries.router import Router
from headrace._instance.queries.token import Token

_AT_ONCE = 32
_MAX_READ_BYTES = 256 << 10


class Reply(NamedTuple):
    status: HTTPStatus
    content_type: str
    body: bytes
    headers: tuple[tuple[str, str], ...] = ()


_HEADERS = {
    HTTPStatus.UNAUTHORIZED: (("WWW-Authenticate", "Bearer"),),
    HTTPStatus.TOO_MANY_REQUESTS: (("Retry-After", "1"),),
    HTTPStatus.SERVICE_UNAVAILABLE: (("Retry-After", "1"),),
}


def refusal_reply(error: RefusedError) -> Reply:
    status, reason, message = msgspec.structs.astuple(error.refusal)
    body = msgspec.json.encode({"reason": reason, "message": message}) + b"\n"
    return Reply(HTTPStatus(status), "application/json", body, _HEADERS.get(status, ()))


def queries_off() -> RefusedError:
    return RefusedError(HTTPStatus.NOT_FOUND, "QueriesOff", "set spec.queries to turn them on")


class QueryEndpoint:
    def __init__(self, token: Token, router: Router) -> None:
        self._token = token
        self._router = router
        self._places = threading.Semaphore(_AT_ONCE)

    def get(self, path: str, parameters: str, headers: Message) -> Reply:
        try:
            self._token.check_bearer(headers.get("Authorization", ""))
            with self._place():
                return Reply(HTTPStatus.OK, "application/json", self._answer(path, parameters) + b"\n")
        except RefusedError as error:
            return refusal_reply(error)

    def read_for_peer(self, headers: Message, stream: io.BufferedIOBase) -> Reply:
        try:
            length = headers.get("Content-Length", "")
            if not (length.isdecimal() and len(length) < 10 and int(length) <= _MAX_READ_BYTES):
                raise bad_query(f"the request must have a Content-Length of at most {_MAX_READ_BYTES}")
            body = stream.read(int(length))
            self._token.check_signature(headers.get(SIGNATURE_HEADER, ""), body)
        except RefusedError as error:
            return refusal_reply(error)
        answer: Answer
        try:
            answer = self._router.read_here(msgspec.msgpack.decode(body, type=Read))
        except RefusedError as error:
            answer = error.refusal
        return Reply(HTTPStatus.OK, "application/msgpack", msgspec.msgpack.encode(answer))

    def _answer(self, path: str, parameters: str) -> bytes:
        if not (store := unquote(path.removeprefix("/stores").strip("/"))):
            return msgspec.json.encode({"stores": self._router.stores().stores})
        page = self._router.page(parse_query(store, parameters))
        rows = [msgspec.Raw(row) for _, row in page.rows]
        return msgspec.json.encode({"rows": rows, "next": page.stopped_at and cursor(page.stopped_at)})

    @contextlib.contextmanager
    def _place(self) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            message = f"this instance is answering {_AT_ONCE} queries already"
            raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "TooManyQueries", message)
        try:
            yield
        finally:
            self._places.release()
