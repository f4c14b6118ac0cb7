"""The app's token. It is read for each request, so that a new one needs no restart."""

import hmac
import logging
from http import HTTPStatus

from headrace._errors import CredentialMissingError
from headrace._instance.queries.messages import RefusedError
from headrace.model.app import StreamApp
from headrace.model.credentials import Credential

_SHORTEST = 16

log = logging.getLogger(__name__)


class Token:
    """Its methods raise RefusedError. With no usable token nobody is let in."""

    def __init__(self, credential: Credential, application_id: str) -> None:
        self._credential = credential
        self._application_id = application_id

    def read(self) -> bytes:
        try:
            token = self._credential.read().strip()
            if len(token) >= _SHORTEST:
                return token.encode()
            why = f"it must have at least {_SHORTEST} characters"
        except CredentialMissingError as error:
            why = str(error)
        raise RefusedError(HTTPStatus.INTERNAL_SERVER_ERROR, "TokenUnusable", f"spec.queries.token: {why}")

    def signature(self, body: bytes) -> str:
        # Two apps may share a Secret, and must not answer for each other.
        return hmac.digest(self.read(), f"{self._application_id}\n".encode() + body, "sha256").hex()

    def check_bearer(self, authorization: str) -> None:
        scheme, _, given = authorization.partition(" ")
        _check(given.strip() if scheme.lower() == "bearer" else "", self.read())

    def check_signature(self, signature: str, body: bytes) -> None:
        _check(signature, self.signature(body).encode())


def token_of(app: StreamApp) -> Token | None:
    """None while queries are off."""
    if app.spec.queries is None:
        return None
    token = Token(app.spec.queries.token, app.application_id)
    try:
        token.read()
    except RefusedError as error:
        log.warning("Queries are refused until this is put right: %s", error)
    return token


def _check(header: str, expected: bytes) -> None:
    if not hmac.compare_digest(header.encode("latin-1", "replace"), expected):
        message = "the request needs the app's token, as `Authorization: Bearer TOKEN`"
        if header:
            message = "this is not the app's token, which spec.queries.token names"
        raise RefusedError(HTTPStatus.UNAUTHORIZED, "Unauthorized", message)
