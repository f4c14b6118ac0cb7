"""Reads between instances.

An owner's address may be stale, and belong to another pod by now. So the token is never sent there: it only
signs the one request.
"""

import contextlib
import http.client
from http import HTTPStatus

import msgspec

from headrace._instance.queries.messages import Answer, Read, Refusal, unavailable
from headrace._instance.queries.owner import Owner
from headrace._instance.queries.token import Token

PEER_PATH = "/peer/read"
SIGNATURE_HEADER = "Headrace-Signature"
_MAX_ANSWER_BYTES = 64 << 20


def ask_peer(owner: Owner, read: Read, token: Token, timeout: float) -> Answer:
    body = msgspec.msgpack.encode(read)
    where = f"{owner}, at {owner.host}:{owner.port},"
    try:
        with contextlib.closing(http.client.HTTPConnection(owner.host, owner.port, timeout)) as connection:
            connection.request("POST", PEER_PATH, body, {SIGNATURE_HEADER: token.signature(body)})
            response = connection.getresponse()
            data = response.read(_MAX_ANSWER_BYTES)
        if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.INTERNAL_SERVER_ERROR):
            raise unavailable("Unreachable", f"{where} has another token or none, or belongs to another app")
        if response.status != HTTPStatus.OK:
            raise unavailable("Unreachable", f"{where} answered with status {response.status}")
        answer: Answer = msgspec.msgpack.decode(data, type=Answer)
    except (OSError, ValueError, http.client.HTTPException, msgspec.DecodeError) as error:
        raise unavailable("Unreachable", f"{where} cannot be reached: {error}") from None
    if isinstance(answer, Refusal) and answer.reason == "UnknownStore":
        raise unavailable("Moving", f"{owner} runs a revision without the store {read.query.store!r}")
    return answer
